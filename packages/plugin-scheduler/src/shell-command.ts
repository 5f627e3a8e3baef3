import { shellWord } from "@agent-perks/system"
import type { Changes } from "./manage.ts"

/** The fields whose flag is not simply their name. */
const FLAGS: Record<string, string> = { command: "gate", checklist: "item" }

function flagsFor([field, value]: [string, unknown]): string[] {
  const flag = `--${FLAGS[field] ?? field.replaceAll("_", "-")}`
  if (field === "enabled") return [value ? "--enable" : "--disable"]
  if (typeof value === "boolean") return value ? [flag] : []
  return [value ?? (field === "max_daily_cost" ? "none" : "")]
    .flat()
    .map((item) => `${flag}=${shellWord(String(item))}`)
}

/** The `perks scheduler` command that creates a job with these fields, or that changes the job `id`. */
export function shellCommand({ gate, policy, ...fields }: Changes, id?: string): string {
  const given = Object.entries({ ...fields, ...gate, ...policy }).filter(([, value]) => value !== undefined)
  return ["perks scheduler", id ? `update ${id}` : "add", ...given.flatMap(flagsFor)].join(" ")
}
