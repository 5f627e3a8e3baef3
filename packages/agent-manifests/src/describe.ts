import type { DryRun, Verdict } from "./run/dry-run.ts"
import type { Summary } from "./store/summary.ts"

const MARKS: Record<Summary["status"], string> = { enabled: "●", disabled: "○", invalid: "✗" }

export const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? "" : "s"}`

export function describeManifest({ name, status, description, tools, rules, errors, warnings }: Summary): string {
  const holds =
    status === "invalid"
      ? [rules > 0 && `still enforcing ${count(rules, "guard")} from its last valid version`]
      : [tools.length > 0 && `tools: ${tools.join(", ")}`, rules > 0 && count(rules, "rule")]
  return [
    `${MARKS[status]} ${name} (${[status, ...holds].filter(Boolean).join("; ")})${description ? `: ${description}` : ""}`,
    ...errors.map((error) => `    ${error}`),
    ...warnings.map((warning) => `    warning: ${warning}`),
  ].join("\n")
}

export function describeManifests(summaries: Summary[]): string {
  return summaries.map(describeManifest).join("\n") || "No manifests. They live in .tfcode/plugin/<name>/plugin.json."
}

function describeVerdict({ rule, matched, reasons, would, error }: Verdict): string {
  const effect = error ? `would fail: ${error}` : would ? `would ${would}` : "would not be reached"
  return `${rule} ${matched ? "matches" : "does not match"}: ${reasons.join("; ")}${matched ? `\n    ${effect}` : ""}`
}

export function describeDryRun({ hook, enabled, rules, blocked, result }: DryRun): string {
  return [
    ...(rules.length > 0 ? rules.map(describeVerdict) : [`The manifest has nothing for "${hook}".`]),
    ...(blocked === undefined ? [] : [`Blocked: ${blocked}`]),
    ...(blocked === undefined && Object.keys(result).length > 0 ? [`Result: ${JSON.stringify(result)}`] : []),
    ...(enabled ? [] : ["The manifest is disabled, so none of this happens now."]),
    "This was a dry run: no command ran and no request was sent.",
  ].join("\n")
}
