import { openLedger, updateDetails } from "@agent-perks/ledger"
import type { Ending } from "@agent-perks/runs"
import { finishRun } from "@agent-perks/runs/finish"
import { clip, type Env } from "@agent-perks/system"
import { type Job, type Tick, titleOf } from "../job.ts"
import { writeLog } from "../log.ts"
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

const SKIP_RECORD_INTERVAL_MS = 3_600_000

/**
 * Writes a result to the job's log, and returns it if it has to be finished too. Call it inside `changeJob`. A job may be
 * skipped every minute, so the ledger gets one such tick an hour, with their count.
 */
export function noteTick(env: Env, { id, state }: Job, result: TickResult): TickResult[] {
  const { outcome, reason, gate, sessionID, cost } = result
  const details = [sessionID && `session ${sessionID}`, cost !== undefined && `$${cost}`].filter(Boolean).join(", ")
  writeLog(env, id, outcome, details ? `${reason} (${details})` : reason)
  if (outcome !== "skipped") {
    delete state.skips?.last
    return [result]
  }
  const last = { at: new Date().toISOString(), outcome, reason: clip(reason, 500), gate }
  const { count = 0, recorded = 0 } = state.skips ?? {}
  const throttled = Math.abs(Date.now() - recorded) < SKIP_RECORD_INTERVAL_MS
  state.skips = throttled ? { count: count + 1, recorded, last } : { count: 0, recorded: Date.now(), last }
  const more = count > 0 ? ` ${count} more were skipped since the last such record.` : ""
  return throttled ? [] : [{ ...result, reason: reason + more }]
}

/** Records each result and sends its alert. The alert for a pause replaces that of the failure that caused it. */
export async function finishTicks(env: Env, job: Job, results: TickResult[], silent = false): Promise<void> {
  const { id, directory } = job
  const hasPause = results.some(({ forceAlert }) => forceAlert)
  for (const result of results) {
    const { run, gate, forceAlert: always } = result
    // A job with no name is recorded under the start of its prompt, which does not belong in an alert.
    const subject = { kind: "job", id, run, name: titleOf(job), alertName: job.name ?? id, directory } as const
    const { record, alert, problems } = await finishRun(subject, result, {
      env,
      always,
      silent: silent || (hasPause && !always),
    })
    if (alert) writeLog(env, id, "alert", alert)
    else for (const problem of problems) writeLog(env, id, "warning", problem)
    if (record?.run && gate) updateDetails(openLedger(env), record.run, { gate })
  }
}

export const succeeded = ({ outcome }: TickResult): boolean => outcome === "done" || outcome === "quiet"

/** Counts failures in a row, and pauses the job at the policy's limit. It returns the ending that tells of a pause. */
export function countFailures(env: Env, job: Job, result: TickResult): TickResult[] {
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
  return noteTick(env, job, { outcome: "needs-you", reason, masked: result.masked, forceAlert: true })
}
