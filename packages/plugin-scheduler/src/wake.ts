import { plain } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { type Ending, succeeded } from "./tick/ledger.ts"
import { tick } from "./tick/tick.ts"
import type { Trigger } from "./tick/work.ts"

/** Aborts on the first signal to end. A second ends us at once, which ends the host too. */
export function stopSignal(): AbortSignal {
  const control = new AbortController()
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(name, () => control.abort())
  return control.signal
}

/** The `tick` and `run` commands. */
export async function wake(id: string, trigger: Trigger, json?: boolean): Promise<void> {
  if (process.env.PERKS_UNATTENDED === "1") throw new Error("Jobs cannot be started from an unattended run.")
  const ending: Ending | undefined = await tick(id, { trigger, signal: stopSignal() })
  const { outcome = null, reason = "Nothing to run now.", gate, sessionID, cost, text } = ending ?? {}
  print({ id, outcome, reason, gate, sessionID, cost, text }, json, () =>
    plain(outcome ? `${outcome}: ${reason}` : reason),
  )
  if (ending && !succeeded(ending) && outcome !== "skipped" && outcome !== "missed") process.exitCode = 1
}
