import { isDeepStrictEqual } from "node:util"
import { parseCommand } from "@agent-perks/builtin"
import { clip } from "@agent-perks/system"
import type { Definition } from "./manage.ts"
import { DEFAULT_POLICY, type Settings } from "./settings.ts"

/** One prompt holds 1,500 characters. */
const PROMPT_CHARACTERS = 1200

/** A goal's check is a shell command. Any spelling that Goal could read as the flag counts. */
const hasCheck = (prompt = ""): boolean => Boolean(parseCommand(prompt)) && /[-–—]check\b/i.test(prompt)

/**
 * What a person has to approve before a model's job is stored, as the texts of one or more prompts: a routine's checklist,
 * a higher spending cap, and all that would later run or be read outside the host's own permissions.
 * What has not changed is not asked again.
 */
export function approvalsFor(next: Definition, settings: Settings, old?: Definition, confirm = false): string[] {
  const { gate, prompt, checklist } = next
  const cap = next.policy.max_daily_cost
  const allowed = { ...DEFAULT_POLICY, ...(old?.policy ?? settings.policy) }.max_daily_cost
  const variables = next.env.filter((name) => !old?.env.includes(name) && !settings.env.includes(name))
  const isNew = (pick: (definition: Definition) => unknown): boolean =>
    !old || !isDeepStrictEqual(pick(next), pick(old))
  const lines = [
    ...(isNew((job) => job.checklist) ? checklist.map((item) => `check: ${item}`) : []),
    prompt &&
      (confirm || hasCheck(prompt)) &&
      isNew((job) => job.prompt) &&
      `do: ${hasCheck(prompt) ? prompt : clip(prompt, 1000)}`,
    gate.command && isNew((job) => job.gate.command) && `run in a shell: ${gate.command}`,
    gate.output_of && isNew((job) => job.gate.output_of) && `run in a shell: ${gate.output_of}`,
    gate.checklist_file && isNew((job) => job.gate.checklist_file) && `follow the file: ${gate.checklist_file}`,
    ...variables.map((name) => `keep $${name} in a private file`),
    allowed !== null && (cap === null ? "spend with no daily cap" : cap > allowed && `spend up to $${cap} a day`),
  ].filter((line): line is string => Boolean(line))
  if (confirm && lines.length === 0) lines.push("wake the agent")

  const prompts: string[] = []
  for (const line of lines) {
    const last = prompts.at(-1)
    if (last && last.length + line.length < PROMPT_CHARACTERS) prompts[prompts.length - 1] = `${last} | ${line}`
    else prompts.push(`${next.kind} on "${next.cron}" | ${line}`)
  }
  return prompts
}
