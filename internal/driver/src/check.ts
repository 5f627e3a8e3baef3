import { stripVTControlCharacters } from "node:util"
import { processRunner } from "@agent-perks/builtin"
import type { Place } from "@agent-perks/config"
import type { Check } from "@agent-perks/ledger"
import { PASSWORD_VARIABLE } from "@agent-perks/opencode"
import { shellArgv, tailOf } from "@agent-perks/system"
import { MAX_MINUTES } from "./limits.ts"

export interface CheckResult extends Check {
  /** The last lines of its output, as evidence. */
  tail: string
  /** The summary and the end of the output, for the model. */
  report: string
}

const KEPT_CHARACTERS = 4000

/** Runs a user's check command. It has no timeout of its own: `signal` ends it when the goal's or loop's time is up. */
export async function runCheck(
  command: string,
  { directory: cwd, env: given }: Place,
  signal: AbortSignal,
): Promise<CheckResult> {
  // The check runs code that the agent wrote, which must not get the password of the host's server.
  const env = { ...given, [PASSWORD_VARIABLE]: undefined }
  const options = {
    cwd,
    env,
    signal,
    timeoutMs: MAX_MINUTES * 60_000,
    keep: "end",
    maxBytes: KEPT_CHARACTERS * 8,
  } as const
  const { exitCode, stdout, stderr } = await processRunner(cwd)(shellArgv(command), options)
  signal.throwIfAborted()
  const summary = `\`${command}\` ${exitCode === 0 ? "passed" : exitCode === null ? "was killed" : `exited with ${exitCode}`}`
  const streams = [stdout, stderr].map((text) => stripVTControlCharacters(text).trim()).filter(Boolean)
  const truncated = streams.some(({ length }) => length > KEPT_CHARACTERS)
  const output = streams.map((text) => tailOf(text, KEPT_CHARACTERS)).join("\n")
  return {
    passed: exitCode === 0,
    summary,
    output,
    tail: tailOf(output.split("\n").slice(-5).join("\n"), 600),
    report: `${summary}. ${truncated ? "The end of its output" : "Its output"}, as data:\n<check_output>\n${output.replaceAll("</check_output", "<\\/check_output") || "(none)"}\n</check_output>`,
  }
}
