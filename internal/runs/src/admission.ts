// Whether a run may start: the day's budget, and a free slot.

import { setTimeout as sleep } from "node:timers/promises"
import type { PerksConfig } from "@agent-perks/config"
import {
  claimDailyAlert,
  closeAbandoned,
  dailyRefusal,
  hasFreeSlot,
  type Ledger,
  openLedger,
  type Refusal,
  readRow,
  takeSlot,
} from "@agent-perks/ledger"
import type { Env } from "@agent-perks/system"
import { uncollectedRuns } from "@agent-perks/workspace/start"
import { dailyLimits, readLimits } from "./limits.ts"

const POLL_MS = 100
/** Looking for killed runs takes a lock for each row, so a waiting run does it only at every so many polls. */
const POLLS_PER_SWEEP = 15

/** Alerts load zod and several channels, and most calls here send none. */
const alerts = (): Promise<typeof import("./finish.ts")> => import("./finish.ts")

/** Records each run whose process has gone as interrupted, which frees its slot, saves its work, and sends its one alert. */
export async function recordKilledRuns(env: Env): Promise<void> {
  const ledger = openLedger(env)
  const killed = closeAbandoned(ledger)
  if (!ledger.mark("workspaces recovered") || uncollectedRuns(ledger).length > 0)
    await (await import("./place.ts")).collectAbandoned(ledger)
  const sending = killed.map(async ({ row, record }) => {
    const { change } = readRow(ledger, row.id)?.details ?? {}
    // A job's name in the record may be the start of its prompt, which no redactor has seen.
    const name = record.kind === "run" ? record.name : (row.details.starter?.name ?? "")
    await (await alerts()).alertEnding({ ...record, name, change }, { env, masked: true })
  })
  await Promise.all(sending)
}

/** Sends the day's one alert about the daily limit, unless that has been done. */
export async function alertDailyLimit(
  { directory, env }: { directory: string; env: Env },
  reason: string,
): Promise<void> {
  if (!claimDailyAlert(openLedger(env))) return
  const what = `${reason} Runs end, jobs are skipped and deliveries wait until tomorrow.`
  const record = {
    at: new Date().toISOString(),
    kind: "run",
    name: "",
    directory,
    outcome: "budget",
    reason: what,
  } as const
  await (await alerts()).alertEnding(record, { env, masked: true, always: true })
}

/** Why the day's budget lets no run start in this project, if it does not. The first such refusal of a day alerts. */
export async function checkDailyBudget(config: PerksConfig): Promise<Refusal | undefined> {
  const refusal = dailyRefusal(openLedger(config.env), dailyLimits((await readLimits(config)).limits))
  if (refusal) await alertDailyLimit(config, refusal.reason)
  return refusal
}

/** Whether a run that came now would get a slot at once, with `ahead` more that are about to come. */
export async function isSlotFree(config: PerksConfig, ahead = 0): Promise<boolean> {
  await recordKilledRuns(config.env)
  return hasFreeSlot(openLedger(config.env), (await readLimits(config)).limits.max_parallel - ahead)
}

/** Waits until a row is first in line and a slot is free. `onWait` is called once if that is not so at first. */
export async function waitForSlot(
  ledger: Ledger,
  id: string,
  { slots, signal, onWait }: { slots: number; signal: AbortSignal; onWait(): void },
): Promise<void> {
  for (let poll = 0; ; poll++) {
    if (poll % POLLS_PER_SWEEP === 0) await recordKilledRuns(ledger.env)
    signal.throwIfAborted()
    if (takeSlot(ledger, id, slots)) return
    if (poll === 0) onWait()
    await sleep(POLL_MS, undefined, { signal })
  }
}
