import { type Env, tryLock } from "@agent-perks/system"
import { MAX_COUNTED_SLOTS, parseSchedule, slotsBetween } from "../cron.ts"
import type { Job } from "../job.ts"
import { workFile } from "../paths.ts"
import { localTime, MINUTE } from "../zone.ts"
import { noteTick, type TickResult } from "./record.ts"

/** A slot counts as missed if no tick claims it within this time. */
export const GRACE_MS = 2 * MINUTE

/** As in cron, a clock that goes back by more than this has been corrected. A smaller step repeats no slot. */
const CORRECTION_MS = 180 * MINUTE

/** The instant after which slots have yet to run. A claim that came from a wrong clock is ignored. */
export function claimedUpTo({ state }: Job, now: number): number {
  const claimed = Date.parse(state.claimed)
  return claimed > now + CORRECTION_MS ? now - MINUTE : claimed
}

/** Whether a slot has come, or the claim lies so far ahead that the clock must have been wrong. */
export function isDue(job: Job, now: number): boolean {
  const claimed = claimedUpTo(job, now)
  return job.enabled && (claimed !== Date.parse(job.state.claimed) || parseSchedule(job).next(claimed) <= now)
}

/**
 * Takes the job's run lock if it is free. Call it inside `changeJob`, so that another process cannot mistake a brief check
 * for a run.
 */
export const takeRunLock = (env: Env, id: string): (() => void) | undefined => tryLock(workFile(env, id, "run.lock"))

const describeCount = (count: number): string =>
  count >= MAX_COUNTED_SLOTS - 1 ? `${count} or more slots` : count === 1 ? "1 slot" : `${count} slots`

/**
 * Claims every slot up to `now`, so that none can run twice, and adds those that are skipped or missed to `endings`. Returns whether
 * the newest slot should run now.
 */
export function claimSlots(env: Env, job: Job, now: number, busy: boolean, endings: TickResult[]): boolean {
  const { state, policy, timezone } = job
  if (!job.enabled) return false
  state.claimed = new Date(claimedUpTo(job, now)).toISOString()
  const schedule = parseSchedule(job)
  const { latest, count } = slotsBetween(schedule, Date.parse(state.claimed), now)
  if (count === 0) return false
  const from = localTime(timezone, schedule.next(Date.parse(state.claimed)))
  state.claimed = new Date(latest).toISOString()

  if (busy) {
    const reason = `The previous run was still going (${describeCount(count)}, from ${from}).`
    endings.push(...noteTick(env, job, { outcome: "skipped", reason }))
    return false
  }
  const runs = now - latest <= GRACE_MS || policy.missed === "catch-up"
  const missed = runs ? count - 1 : count
  if (missed > 0) {
    const reason = `Nothing started the job for ${describeCount(missed)}, from ${from}. ${runs ? "It runs once now." : "It waits for the next slot."}`
    endings.push(...noteTick(env, job, { outcome: "missed", reason, masked: true }))
  }
  return runs
}
