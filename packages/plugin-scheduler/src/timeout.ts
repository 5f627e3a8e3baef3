import { builtinCommand, type PerksConfig, parseTask } from "@agent-perks/config"
import { dig } from "@agent-perks/system"
import type { Job } from "./job.ts"

const DEFAULT_SECONDS = 300
const MAX_SECONDS = 604_800
/** Time for OpenCode to start, so that a goal's or loop's own limit comes before the job's. */
const MARGIN_SECONDS = 60

/** The minutes that the goal or loop in a prompt may take, if it holds one. */
function minutesOf(config: PerksConfig | undefined, prompt: string): number | undefined {
  const { kind, definition = "", limits } = parseTask(prompt)
  const { builtin, minutes } = builtinCommand(kind) ?? {}
  if (!builtin || !minutes) return undefined
  // A loop's definition may have a limit of its own.
  const paths = [["definitions", definition, "max_minutes"], ["max_minutes"]]
  const set = paths.map((path) => [builtin.perk, ...path]).map((path) => dig(config?.origin(path)?.data, path))
  return [limits.max_minutes, ...set].map(Number).find((found) => found > 0) ?? minutes
}

/** The timeout of a job that is given none. It follows a goal or loop in a new prompt, and is never lowered by one. */
export function timeoutFor(config: PerksConfig | undefined, prompt: string | null | undefined, old?: Job): number {
  const minutes = prompt ? minutesOf(config, prompt) : undefined
  const needed = minutes ? Math.min(Math.ceil(minutes * 60) + MARGIN_SECONDS, MAX_SECONDS) : 0
  return Math.max(old?.timeout ?? DEFAULT_SECONDS, needed)
}
