import { type OutcomeRecord, recordOnce } from "@agent-perks/ledger"
import type { Ending } from "@agent-perks/runs"
import { clip, type Env } from "@agent-perks/system"
import { type Job, type Tick, titleOf } from "../job.ts"
import { writeLog } from "../log.ts"
import { localTime } from "../zone.ts"
import type { Cursor } from "./gate.ts"

export interface TickResult extends Ending {
  gate?: Tick["gate"]
  /** Whether to alert even if Notifications was never switched on. */
  forceAlert?: boolean
  /** `cursor` and `notes` are saved only if the run succeeded. */
  cursor?: Cursor
  notes?: string
  /** Whether the daily cap stopped the run. That does not count as a failure. */
  capped?: boolean
}

export interface RecordedTick {
  record: OutcomeRecord
  result: TickResult
}

const SKIP_RECORD_INTERVAL_MS = 3_600_000
const MAX_RECENT_TICKS = 10

/**
 * Writes a result to the job's log, its state and the outcome log. Call it inside `changeJob`. The outcome log is shared
 * and limited in size, so skipped ticks go into it only once an hour, with their count; the others return an empty list.
 */
export function recordTick(env: Env, job: Job, result: TickResult): RecordedTick[] {
  const { outcome, reason, gate, sessionID, cost } = result
  const { state } = job
  const details = [sessionID && `session ${sessionID}`, cost !== undefined && `$${cost}`].filter(Boolean).join(", ")
  writeLog(env, job.id, outcome, details ? `${reason} (${details})` : reason)
  state.last = { at: new Date().toISOString(), outcome, reason: clip(reason, 500), gate, sessionID, cost }

  let skipNote = ""
  if (outcome === "skipped") {
    const { count = 0, recorded = 0 } = state.skips ?? {}
    const throttled = Math.abs(Date.now() - recorded) < SKIP_RECORD_INTERVAL_MS
    state.skips = throttled ? { count: count + 1, recorded } : { count: 0, recorded: Date.now() }
    if (throttled) return []
    if (count > 0) skipNote = ` ${count} more were skipped since the last such record.`
  } else state.recent = [state.last, ...state.recent].slice(0, MAX_RECENT_TICKS)

  const about = { kind: "job", id: job.id, name: titleOf(job), directory: job.directory } as const
  // Another process may have found that the run was killed, and has then recorded it and sent its alert.
  const record = recordOnce({ ...result, ...about, reason: reason + skipNote, handoff: result.text }, env)
  return record ? [{ result, record }] : []
}

/** What the job has spent on the day that contains `now`, in the job's time zone. */
export function spentToday({ state, timezone }: Job, now: number): NonNullable<Job["state"]["spent"]> {
  const day = localTime(timezone, now).slice(0, 10)
  return state.spent?.day === day ? state.spent : { day, cost: 0 }
}

/** Records the current run's `total` cost so far. It counts against the day on which the run began, whose cap it was given. */
export function recordCost(job: Job, total: number): void {
  const { running } = job.state
  const increase = total - (running?.cost ?? 0)
  if (!running || increase <= 0) return
  const spent = spentToday(job, Date.parse(running.since))
  job.state.spent = { ...spent, cost: Number((spent.cost + increase).toFixed(8)) }
  running.cost = Number(total.toFixed(8))
}

export const succeeded = ({ outcome }: TickResult): boolean => outcome === "done" || outcome === "quiet"

/** Counts failures in a row, and pauses the job at the policy's limit. */
export function countFailures(env: Env, job: Job, result: TickResult): RecordedTick[] {
  const { state, policy } = job
  // A gate that works again says nothing about runs that fail, so the two are counted apart.
  if (result.gate) state.gateFailures = result.gate === "failed" ? state.gateFailures + 1 : 0
  if (result.outcome === "skipped" || result.code === "daily-limit" || result.code === "stopped") return []
  if (result.gate !== "failed") state.failures = succeeded(result) ? 0 : state.failures + 1

  const failures = Math.max(state.failures, state.gateFailures)
  if (!job.enabled || policy.pause_after_failures === 0 || failures < policy.pause_after_failures) return []
  job.enabled = false
  state.paused = `Paused after ${failures} failures in a row. Resume it with: perks scheduler update ${job.id} --enable`
  const reason = `${state.paused}\nThe last one: ${result.reason}`
  return recordTick(env, job, { outcome: "needs-you", reason, masked: result.masked, forceAlert: true })
}
