import type { AuthPrompt } from "@agent-perks/core"

const REGIONS = [
  { value: "au", label: "Australia", subdomain: "" },
  { value: "us", label: "United States", subdomain: "us." },
  { value: "eu", label: "Europe", subdomain: "eu." },
]

export const PROMPTS: AuthPrompt[] = [
  { type: "text", key: "key", message: "API key", placeholder: "Leave empty to use TF_API_KEY" },
  { type: "text", key: "workspaceId", message: "Workspace id", placeholder: "Leave empty to use TF_WORKSPACE_ID" },
  { type: "select", key: "region", message: "Region", options: REGIONS.map(({ value, label }) => ({ value, label })) },
]

export function inRegion(address: string, region = "au"): string {
  const found = REGIONS.find(({ value }) => value === region)
  if (!found) throw new Error(`the region must be one of ${REGIONS.map(({ value }) => value).join(", ")}`)
  return address.replaceAll("{region}", found.subdomain)
}
