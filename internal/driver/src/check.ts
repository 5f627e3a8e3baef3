import { stripVTControlCharacters } from "node:util"
import { runProcess, shellArgv, tailOf } from "@agent-perks/system"
import { MAX_MINUTES } from "./limits.ts"

export interface CheckResult {
  passed: boolean
  /** "`npm test` exited with 1" */
  verdict: string
  /** The last lines of its output, as evidence. */
  tail: string
  /** The verdict and the end of the output, for the model. */
  report: string
}

const KEPT = 4000

/** Runs a user's check command. It has no timeout of its own: `signal` ends it when the goal's or loop's time is up. */
export async function runCheck(command: string, cwd: string, signal: AbortSignal): Promise<CheckResult> {
  const { OPENCODE_SERVER_PASSWORD: _password, ...env } = process.env
  const options = { cwd, env, signal, timeoutMs: MAX_MINUTES * 60_000, keep: "end", maxBytes: KEPT * 8 } as const
  const { exitCode, stdout, stderr } = await runProcess(shellArgv(command), options)
  signal.throwIfAborted()
  const verdict = `\`${command}\` ${exitCode === 0 ? "passed" : exitCode === null ? "was killed" : `exited with ${exitCode}`}`
  const streams = [stdout, stderr].map((text) => stripVTControlCharacters(text).trim()).filter(Boolean)
  const truncated = streams.some(({ length }) => length > KEPT)
  const output = streams.map((text) => tailOf(text, KEPT)).join("\n")
  return {
    passed: exitCode === 0,
    verdict,
    tail: tailOf(output.split("\n").slice(-5).join("\n"), 600),
    report: `${verdict}. ${truncated ? "The end of its output" : "Its output"}, as data:\n<check_output>\n${output.replaceAll("</check_output", "<\\/check_output") || "(none)"}\n</check_output>`,
  }
}
