import { type Env, isUnattended, plain } from "@agent-perks/system"
import { print, stopSignal } from "@agent-perks/system/cli"
import type { Trigger } from "./tick/execute.ts"
import { succeeded } from "./tick/record.ts"
import { tick } from "./tick/tick.ts"

/** Implements the `tick` and `run` commands. */
export async function tickCommand(env: Env, id: string, trigger: Trigger, json?: boolean): Promise<void> {
  if (isUnattended(env)) throw new Error("Jobs cannot be started from an unattended run.")
  const result = await tick(env, id, { trigger, signal: stopSignal() })
  const { outcome = null, reason = "Nothing to run now.", gate, sessionID, cost, text } = result ?? {}
  print({ id, outcome, reason, gate, sessionID, cost, text }, json, () =>
    plain(outcome ? `${outcome}: ${reason}` : reason),
  )
  if (result && !succeeded(result) && outcome !== "skipped" && outcome !== "missed") process.exitCode = 1
}
