import { type OutcomeRecord, recordOutcome } from "@agent-perks/outcomes"
import { clip } from "@agent-perks/system"
import { type Job, type Tick, titleOf } from "../job.ts"
import { writeLog } from "../log.ts"
import { localTime } from "../zone.ts"

/** How a tick ended. */
export interface Ending
  extends Pick<
    OutcomeRecord,
    "outcome" | "reason" | "sessionID" | "turns" | "tokens" | "cost" | "durationMs" | "denied"
  > {
  gate?: Tick["gate"]
  /** The agent's last reply. */
  text?: string
  /** Whether the reason may leave the machine where VibeGuard is on. */
  masked?: boolean
  /** Alert even where Notifications was never switched on. */
  always?: boolean
}

export interface Entered {
  record: OutcomeRecord
  ending: Ending
}

const SKIPS_EVERY_MS = 3_600_000
const RECENT = 10

/**
 * Writes an ending to the job's log, its state and the outcome log. Call it while changing the job. The outcome log is
 * bounded and shared, so skipped ticks go into it once an hour, with their count.
 */
export function enter(job: Job, ending: Ending): Entered[] {
  const { outcome, reason, gate, sessionID, cost } = ending
  const { state } = job
  const details = [sessionID && `session ${sessionID}`, cost !== undefined && `$${cost}`].filter(Boolean).join(", ")
  writeLog(job.id, outcome, details ? `${reason} (${details})` : reason)
  state.last = { at: new Date().toISOString(), outcome, reason: clip(reason, 500), gate, sessionID, cost }

  let counted = ""
  if (outcome === "skipped") {
    const { count = 0, recorded = 0 } = state.skips ?? {}
    const held = Math.abs(Date.now() - recorded) < SKIPS_EVERY_MS
    state.skips = held ? { count: count + 1, recorded } : { count: 0, recorded: Date.now() }
    if (held) return []
    if (count > 0) counted = ` ${count} more were skipped since the last such record.`
  } else state.recent = [state.last, ...state.recent].slice(0, RECENT)

  const about = { kind: "job", id: job.id, name: titleOf(job), directory: job.directory } as const
  return [{ ending, record: recordOutcome({ ...ending, ...about, reason: reason + counted, handoff: ending.text }) }]
}

/** What the job has spent on the day of its own zone that `now` is in. */
export function spentToday({ state, timezone }: Job, now: number): NonNullable<Job["state"]["spent"]> {
  const day = localTime(timezone, now).slice(0, 10)
  return state.spent?.day === day ? state.spent : { day, cost: 0 }
}

/** Counts what the run under way has cost so far, against the day on which it began and whose cap it was given. */
export function charge(job: Job, total: number): void {
  const { running } = job.state
  const more = total - (running?.cost ?? 0)
  if (!running || more <= 0) return
  const spent = spentToday(job, Date.parse(running.since))
  job.state.spent = { ...spent, cost: Number((spent.cost + more).toFixed(8)) }
  running.cost = Number(total.toFixed(8))
}

export const succeeded = ({ outcome }: Ending): boolean => outcome === "done" || outcome === "quiet"

/** Counts failures in a row, and pauses the job at the policy's limit. */
export function countFailures(job: Job, ending: Ending): Entered[] {
  const { state, policy } = job
  // A gate that works again says nothing about runs that fail, so the two are counted apart.
  if (ending.gate) state.gateFailures = ending.gate === "failed" ? state.gateFailures + 1 : 0
  if (ending.outcome === "skipped") return []
  if (ending.gate !== "failed") state.failures = succeeded(ending) ? 0 : state.failures + 1

  const failures = Math.max(state.failures, state.gateFailures)
  if (!job.enabled || policy.pause_after_failures === 0 || failures < policy.pause_after_failures) return []
  job.enabled = false
  state.paused = `Paused after ${failures} failures in a row. Resume it with: perks scheduler update ${job.id} --enable`
  const reason = `${state.paused}\nThe last one: ${ending.reason}`
  return enter(job, { outcome: "needs-you", reason, masked: ending.masked, always: true })
}
