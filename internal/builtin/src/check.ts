// How a user's check command is run, by a goal, a loop, a run's verification and `perks keep` alike.

import { stripVTControlCharacters } from "node:util"
import type { PerksConfig } from "@agent-perks/config"
import type { Check } from "@agent-perks/ledger"
import { PASSWORD_VARIABLE } from "@agent-perks/opencode"
import { type runProcess, shellArgv, tailOf } from "@agent-perks/system"
import type { WorkspaceSettings } from "./workspace-settings.ts"

export const DEFAULT_CHECK_MINUTES = 30
const KEPT_CHARACTERS = 4000
/** A runner's counts of tests may stand far from the end, as in a monorepo. */
const READ_BYTES = 4 * 2 ** 20

export interface CheckResult extends Check {
  exitCode: number | null
  timedOut: boolean
  /** All that it printed, up to some megabytes. */
  wholeOutput: string
}

/** The `workspace` section. Most projects have none, and importing zod would slow every run. */
export async function workspaceSettings(config: PerksConfig): Promise<WorkspaceSettings> {
  if (!config.origin(["workspace"])) return { check_minutes: DEFAULT_CHECK_MINUTES }
  return config.section("workspace", (await import("./workspace-settings.ts")).settingsSchema)
}

/** Runs a check in `config.directory`, with no input and within its own time limit. On `signal` it returns what was printed so far. */
export async function runCheck(
  command: string,
  config: PerksConfig,
  run: typeof runProcess,
  signal: AbortSignal,
): Promise<CheckResult> {
  const { check_minutes: minutes } = await workspaceSettings(config)
  // `CI` keeps test runners out of their watch mode. The check runs the agent's code, which must not get the host's password.
  const env = { ...config.env, CI: "true", [PASSWORD_VARIABLE]: undefined }
  const how = { cwd: config.directory, env, signal, timeoutMs: minutes * 60_000, maxBytes: READ_BYTES }
  const { exitCode, stdout, stderr, timedOut } = await run(shellArgv(command), { ...how, keep: "end" })
  const ending =
    (timedOut && `did not end within ${minutes} minute${minutes === 1 ? "" : "s"} (workspace.check_minutes)`) ||
    (exitCode === 0 && "passed") ||
    (signal.aborted && "had not ended when it was stopped") ||
    (exitCode === null ? "was killed" : `exited with ${exitCode}`)
  const streams = [stdout, stderr].map((text) => stripVTControlCharacters(text).trim()).filter(Boolean)
  return {
    passed: exitCode === 0 && !timedOut,
    exitCode,
    timedOut,
    summary: `\`${command}\` ${ending}`,
    output: streams.map((text) => tailOf(text, KEPT_CHARACTERS)).join("\n"),
    wholeOutput: streams.join("\n"),
  }
}

/** A check's result for the model. */
export function reportCheck({ summary, output }: Pick<Check, "summary" | "output">): string {
  const fenced = output.replaceAll("</check_output", "<\\/check_output") || "(none)"
  return `${summary}. ${/^…/m.test(output) ? "The end of its output" : "Its output"}, as data:\n<check_output>\n${fenced}\n</check_output>`
}
