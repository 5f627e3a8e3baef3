// What `perks run`, `perks reply` and `perks resume` share: their flags, their output and their exit codes.

import { describeOutcome, type Outcome, openLedger, readRow } from "@agent-perks/ledger"
import type { RunInternals, RunOptions, RunResult } from "@agent-perks/runs"
import { plain } from "@agent-perks/system"
import { print, stopSignal } from "@agent-perks/system/cli"
import { dollarsFlag, integerFlag, secondsFlag } from "@agent-perks/system/flags"
import { type Command, Option } from "commander"
import { changeLines, findingLines, replyCommand, verdictAndReason } from "../report/render.ts"
import { toEntry } from "../report/summarise.ts"
import { DEFAULT_TIMEOUT_MS, refuseIfUnattended } from "../runs/actions.ts"
import { awaitStart, startDetached } from "../runs/detach.ts"
import { renderProgress, withoutMarkers } from "../runs/render.ts"

export interface RunFlags {
  agent?: string
  model?: string
  check?: string
  timeout?: number
  maxCost?: number
  maxCalls?: number
  allow?: string[]
  detach?: boolean
  /** Set in the process that `--detach` starts. */
  detachedAs?: string
  json?: boolean
  quiet?: boolean
}

const EXIT_CODES: Partial<Record<Outcome, number>> = {
  done: 0,
  failed: 1,
  blocked: 2,
  "needs-you": 2,
  budget: 3,
  "timed-out": 4,
  stalled: 5,
  denied: 6,
  interrupted: 130,
  cancelled: 130,
}

export const exitCodeOf = ({ outcome }: { outcome: Outcome }): number => EXIT_CODES[outcome] ?? 1

export const EXIT_HELP = `Exit codes: 0 done, 1 failed, 2 blocked or needs you, 3 out of budget, 4 timed out,
5 stalled, 6 a permission was denied, 130 interrupted or stopped.`

export const say = (text: string): boolean => process.stderr.write(`${plain(text)}\n`)

export function withRunFlags(command: Command, timeout = "12h"): Command {
  const collect = (grant: string, earlier: string[] = []): string[] => [...earlier, grant]
  return command
    .option("--agent <name>", "the agent")
    .option("--model <provider/model>", "the model")
    .option("--check <command>", "verify the change with this command (default: workspace.check)")
    .option("--timeout <time>", `end the run after this long, such as 90s or 30m (default: ${timeout})`, secondsFlag)
    .option("--max-cost <dollars>", "start no model call once this much is spent", dollarsFlag)
    .option("--max-calls <count>", "start no more model requests than this (default: runs.max_calls)", integerFlag(1))
    .option(
      "--allow <pattern>",
      "approve this command when it is asked for, in this run only; may be repeated",
      collect,
    )
    .option("--detach", "run in the background, and print the run's id")
    .addOption(new Option("--detached-as <id>").hideHelp())
    .option("--json", "print the result as JSON")
    .option("--quiet", "show no progress")
}

/** Starts this same command again, in the background. */
async function detach(stdin: string | undefined, json: boolean | undefined): Promise<void> {
  const id = await startDetached(process.argv.slice(2), { stdin })
  await followStart(id, json)
}

/** Prints the id of work in the background, and how it has begun. Otherwise a mistyped flag or model would be found only in the morning. */
export async function followStart(id: string, json: boolean | undefined): Promise<void> {
  print({ id }, json, () => id)
  const ending = await awaitStart(id, (line) => say(line.type === "baseline" ? line.text : renderProgress(line)))
  if (ending) {
    process.exitCode = exitCodeOf(ending)
    say(`${describeOutcome(ending)}. ${ending.reason}`)
  } else if (!json) say(`It runs in the background. Follow it with: perks watch ${id}`)
}

type Options = Omit<RunOptions, "timeoutMs"> & RunInternals & { timeoutMs?: number }

/** Makes a run with these flags, which override `options`. Each line of its progress and warnings begins with `prefix`. */
export async function runWithFlags(
  options: Options,
  flags: RunFlags,
  signal = stopSignal(),
  prefix = "",
): Promise<RunResult> {
  const { agent = options.agent, model = options.model, maxCost = options.maxCost, maxCalls = options.maxCalls } = flags
  const warned = new Set<string>()
  // The process that detaches a run returns sooner without this code.
  const { runUnattended } = await import("@agent-perks/runs")
  const result = await runUnattended({
    ...options,
    agent,
    model,
    maxCost,
    maxCalls,
    check: flags.check?.trim(),
    id: flags.detachedAs,
    allow: [...(options.allow ?? []), ...(flags.allow ?? [])],
    timeoutMs: flags.timeout === undefined ? (options.timeoutMs ?? DEFAULT_TIMEOUT_MS) : flags.timeout * 1000,
    signal,
    onProgress(progress) {
      if (progress.type === "warning") warned.add(progress.text)
      if (!flags.quiet || progress.type === "warning") say(prefix + renderProgress(progress))
    },
  })
  for (const text of result.warnings) if (!warned.has(text)) say(prefix + renderProgress({ type: "warning", text }))
  return result
}

/** A result as `--json` prints it. */
export function jsonOf(result: RunResult): object {
  const { sessionID = null, ownText: _own, safeText: _safe, safeName: _name, masked: _masked, ...fields } = result
  return { ...fields, session: sessionID }
}

/** Makes a run as the flags say, and prints how it has ended. `stdin` is what has been read from there. */
export async function attend(options: Options, flags: RunFlags, stdin?: string): Promise<void> {
  if (flags.allow) refuseIfUnattended("grant a permission")
  if (flags.detach && !flags.detachedAs) return detach(stdin, flags.json)
  const result = await runWithFlags(options, flags)
  process.exitCode = exitCodeOf(result)
  if (flags.json || result.text)
    print(jsonOf(result), flags.json, () => (process.stdout.isTTY ? plain(withoutMarkers(result.text)) : result.text))
  if (flags.json) return
  const row = result.code === "ledger-failed" ? undefined : readRow(openLedger(process.env), result.id)
  const reply = row?.record && replyCommand(toEntry(row))
  say(`${describeOutcome({ kind: "run", ...result })}. ${verdictAndReason(result)}`)
  for (const line of findingLines(result)) say(line)
  for (const line of changeLines({ ...result, run: result.id })) say(line)
  if (reply) say(`To go on: ${reply}`)
}
