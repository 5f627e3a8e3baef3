import { tryLock } from "@agent-perks/system"
import { MOST_COUNTED, parseSchedule, slotsBetween } from "../cron.ts"
import type { Job } from "../job.ts"
import { workFile } from "../paths.ts"
import { DAY, localTime, MINUTE } from "../zone.ts"
import { countFailures, type Ending, type Entered, enter } from "./ledger.ts"

/** A slot that is older than this when we wake was missed. */
export const GRACE_MS = 2 * MINUTE

/** The instant after which slots are still to run. A claim far ahead was made by a wrong clock, and does not count. */
export function claimedUpTo({ state }: Job, now: number): number {
  const claimed = Date.parse(state.claimed)
  return claimed > now + DAY ? now - MINUTE : claimed
}

/** Whether a slot has come, or the claim lies so far ahead that the clock must have been wrong. */
export function isDue(job: Job, now: number): boolean {
  const claimed = claimedUpTo(job, now)
  return job.enabled && (claimed !== Date.parse(job.state.claimed) || parseSchedule(job).next(claimed) <= now)
}

/**
 * Takes the lock that a run holds, if it is free. Call it while changing the job, so that a mere look cannot be taken for
 * a run. A free lock on a job that is marked as running means that its process died.
 */
export function takeRunLock(job: Job, entered: Entered[]): (() => void) | undefined {
  const release = tryLock(workFile(job.id, "run.lock"))
  const { running } = job.state
  if (!release || !running) return release
  job.state.running = undefined
  const reason = `The run that began at ${running.since} was killed, or the machine went down. A model call then under way is not in its cost.`
  const ending: Ending = {
    outcome: "interrupted",
    reason,
    sessionID: running.sessionID,
    cost: running.cost,
    masked: true,
  }
  entered.push(...enter(job, ending), ...countFailures(job, ending))
  return release
}

const slots = (count: number): string =>
  count >= MOST_COUNTED - 1 ? `${count} or more slots` : count === 1 ? "1 slot" : `${count} slots`

/**
 * Claims every slot up to `now`, so that none can run again, and enters those that will not run at all. Gives the one to
 * run, if any.
 */
export function claimSlots(job: Job, now: number, busy: boolean, entered: Entered[]): number | undefined {
  const { state, policy, timezone } = job
  if (!job.enabled) return undefined
  state.claimed = new Date(claimedUpTo(job, now)).toISOString()
  const schedule = parseSchedule(job)
  const { latest, count } = slotsBetween(schedule, Date.parse(state.claimed), now)
  if (count === 0) return undefined
  const from = localTime(timezone, schedule.next(Date.parse(state.claimed)))
  state.claimed = new Date(latest).toISOString()

  if (busy) {
    const reason = `The previous run was still going (${slots(count)}, from ${from}).`
    entered.push(...enter(job, { outcome: "skipped", reason }))
    return undefined
  }
  const runs = now - latest <= GRACE_MS || policy.missed === "catch-up"
  const missed = runs ? count - 1 : count
  if (missed > 0) {
    const reason = `Nothing woke the job for ${slots(missed)}, from ${from}. ${runs ? "It runs once now." : "It waits for the next."}`
    entered.push(...enter(job, { outcome: "missed", reason, masked: true }))
  }
  return runs ? latest : undefined
}
