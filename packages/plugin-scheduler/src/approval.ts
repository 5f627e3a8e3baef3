import { isDeepStrictEqual } from "node:util"
import type { Definition } from "./manage.ts"
import { DEFAULT_POLICY, type Settings } from "./settings.ts"

/**
 * What a person has to approve before a model's job is stored: everything that decides what will run unattended, when, as
 * whom, and at what cost. For a change to an `old` job, only what is new is listed, and an empty list needs no consent.
 */
export function detailsToApprove(next: Definition, settings: Settings, old?: Definition): string[] {
  const { gate } = next
  const cap = next.policy.max_daily_cost
  const allowed = { ...DEFAULT_POLICY, ...(old?.policy ?? settings.policy) }.max_daily_cost
  const variables = next.env.filter((name) => !old?.env.includes(name) && !settings.env.includes(name))
  const changed = (pick: (job: Definition) => unknown): boolean => !old || !isDeepStrictEqual(pick(next), pick(old))
  const removedGates = Object.keys(old?.gate ?? {}).filter((key) => !(key in gate))
  return [
    changed((job) => [job.cron, job.timezone]) && `on the schedule "${next.cron}" (${next.timezone})`,
    changed((job) => job.agent) && `as ${next.agent ? `the agent ${next.agent}` : "the default agent"}`,
    changed((job) => job.model) && (next.model ?? old) && `with ${next.model ?? "the default model"}`,
    changed((job) => job.session) && next.session.startsWith("ses_") && `in the session ${next.session}`,
    old && !old.enabled && next.enabled && "resume it",
    old?.once && !next.once && "keep repeating it",
    ...removedGates.map((key) => `run without its gate's ${key}`),
    gate.command && changed((job) => job.gate.command) && `run in a shell: ${gate.command}`,
    gate.output_of && changed((job) => job.gate.output_of) && `run in a shell: ${gate.output_of}`,
    gate.checklist_file && changed((job) => job.gate.checklist_file) && `follow the file: ${gate.checklist_file}`,
    ...variables.map((name) => `keep $${name} in a private file`),
    allowed !== null && (cap === null ? "spend with no daily cap" : cap > allowed && `spend up to $${cap} a day`),
    ...(changed((job) => job.checklist) ? next.checklist.map((item) => `check: ${item}`) : []),
    // The prompt is the model's free text, so it comes last, where it cannot be mistaken for one of the other details.
    next.prompt && changed((job) => job.prompt) && `do: ${next.prompt}`,
  ].filter((detail): detail is string => typeof detail === "string" && detail !== "")
}
