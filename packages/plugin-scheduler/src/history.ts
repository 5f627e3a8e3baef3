// What a job has run and spent. Only the ledger knows that.

import { jobSpending, KEPT_TICKS, newestTicks, type OutcomeRecord, openLedger, type Row } from "@agent-perks/ledger"
import { clip, type Env } from "@agent-perks/system"
import type { Job, Tick } from "./job.ts"
import { localTime, midnightBefore } from "./zone.ts"

function toTick({ record, cost, details: { gate, alert } }: Row): Tick {
  const { at, outcome, reason, sessionID } = record as OutcomeRecord
  return {
    at,
    outcome,
    reason: clip(reason, 500),
    gate: gate as Tick["gate"],
    alert,
    sessionID,
    cost: cost || undefined,
  }
}

/** The newest ticks that were not skipped, newest first. */
export const recentTicks = (env: Env, id: string, limit: number = KEPT_TICKS): Tick[] =>
  newestTicks(openLedger(env), id, limit).map(toTick)

/** The job's day that contains `now`, in its time zone. */
export function dayOf({ state, timezone }: Job, now: number): NonNullable<Job["state"]["day"]> {
  const date = localTime(timezone, now).slice(0, 10)
  return state.day?.date === date ? state.day : { date, began: midnightBefore(timezone, now) }
}

/** A run counts against the day on which it began, whose cap it was given. */
export const spentToday = (env: Env, job: Job, now: number): number =>
  jobSpending(openLedger(env), job.id, dayOf(job, now).began)
