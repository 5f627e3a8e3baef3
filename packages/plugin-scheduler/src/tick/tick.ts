import { writeFileSync } from "node:fs"
import { dirname } from "node:path"
import { newRunID, recordOutcome } from "@agent-perks/ledger"
import { type Env, makePrivateFolder, messageOf } from "@agent-perks/system"
import { jobEnvironment } from "../environment.ts"
import type { Job } from "../job.ts"
import { tailLog, writeLog } from "../log.ts"
import { workFile } from "../paths.ts"
import { changeJob, eraseJob, JobNotFoundError, locateJob, readJob } from "../store.ts"
import { MINUTE } from "../zone.ts"
import { claimSlots, isDue, takeRunLock } from "./claim.ts"
import { executeTick, type Trigger } from "./execute.ts"
import { openCursor } from "./gate.ts"
import {
  countFailures,
  type RecordedTick,
  recordCost,
  recordTick,
  spentToday,
  succeeded,
  type TickResult,
} from "./record.ts"

interface TickOptions {
  trigger?: Trigger
  /** Ends a run as interrupted. */
  signal?: AbortSignal
  clock?(): number
}

/** A run that ends with one of these codes, and with no session, has found nothing wrong with the one to reuse. */
const SESSION_UNTRIED = ["session-busy", "stopped", "interrupted", "daily-limit", "ledger-failed"]

/** Sends one alert, and says how that went on each channel. An idle tick sends none, so the code is imported only here. */
async function alertOn({ record, result }: RecordedTick, env: Env): Promise<string> {
  const { alertEnding } = await import("@agent-perks/runs/finish")
  const results = await alertEnding(record, { env, masked: result.masked, always: result.forceAlert })
  return results.map(({ channel, error }) => `${channel} ${error ? `failed (${error})` : "sent"}`).join("; ")
}

/** Sends the alerts, and stores each one's status. The alert for a pause replaces that of the failure that caused it. */
async function sendAlerts(env: Env, job: Job, recorded: RecordedTick[]): Promise<void> {
  const pauses = recorded.filter(({ result }) => result.forceAlert)
  for (const { record, result } of pauses.length > 0 ? pauses : recorded) {
    if (record.outcome === "skipped" || record.outcome === "quiet") continue
    // `record.name` may be the start of the prompt, which VibeGuard has not masked.
    const alert = await alertOn(
      { result, record: { ...record, name: job.name ?? job.id } },
      jobEnvironment(env, job.id),
    )
    if (!alert) continue
    writeLog(env, job.id, "alert", alert)
    await changeIfExists(env, job.id, ({ state }) => {
      const tick = state.recent.find(({ outcome }) => outcome === record.outcome)
      for (const copy of [tick, state.last]) if (copy && copy.at === tick?.at) copy.alert = alert
    })
  }
}

function changeIfExists<Result>(
  env: Env,
  id: string,
  change: (job: Job) => Promise<Result> | Result,
): Promise<Result | undefined> {
  return changeJob(env, id, change).catch((error) => {
    if (!(error instanceof JobNotFoundError)) throw error
    return undefined
  })
}

/** This must come last in a tick, because launchd kills the tick's process when its agent is unloaded. */
async function removeTimer(env: Env, { id, backend }: Job): Promise<void> {
  const { backends } = await import("../backends/index.ts")
  await backends[backend]
    .remove(env, id)
    .catch((error) => writeLog(env, id, "warning", `Its timer could not be removed: ${messageOf(error)}`))
}

/** If the process of the job's run has died, records the run as interrupted. Returns the job's current state. */
export async function recordIfKilled(env: Env, job: Job): Promise<Job> {
  if (!job.state.running) return job
  const recorded: RecordedTick[] = []
  const current = await changeIfExists(env, job.id, (stored) => {
    takeRunLock(env, stored, recorded)?.()
    return stored
  })
  await sendAlerts(env, job, recorded)
  if (job.enabled && current?.state.paused) await removeTimer(env, job)
  return current ?? job
}

/** Stores a result in the job's state, and returns the records to alert on. */
async function finishTick(
  env: Env,
  job: Job,
  result: TickResult,
  trigger: Trigger,
  now: number,
): Promise<RecordedTick[]> {
  const { state } = job
  const began = Date.parse(state.running?.since ?? "") || now
  recordCost(job, result.cost ?? 0)
  state.running = undefined
  // A test sends no alert, so it leaves `told` unset and the next real run reports the cap.
  if (result.capped && trigger !== "test") state.spent = { ...spentToday(job, began), told: true }
  const recorded: RecordedTick[] = []
  const agentRan = result.durationMs !== undefined
  // systemd and launchd start no tick during a run. Slots that passed meanwhile are skipped here, or they would count as missed.
  if ((agentRan || now - began > MINUTE) && !isDue(job, began)) claimSlots(env, job, now, true, recorded)
  recorded.push(...recordTick(env, job, result))
  if (trigger === "test") return []

  // `result.sessionID` is unset if the session to reuse could not be opened, so the next run starts a new one.
  if (agentRan && (result.sessionID || !SESSION_UNTRIED.includes(result.code ?? ""))) state.sessionID = result.sessionID
  if (succeeded(result)) {
    state.notes = result.notes ?? state.notes
    await openCursor(env, job.id).update((cursor) => Object.assign(cursor, result.cursor))
  }
  // A one-off job is deleted only after its alert. Disabling it keeps it from running again if this process dies first.
  if (job.once && result.outcome === "done") job.enabled = false
  return result.capped ? recorded : [...recorded, ...countFailures(env, job, result)]
}

/** Records and alerts that a job cannot be read, unless its log already says so, and then rethrows `error`. */
async function reportUnreadable(env: Env, id: string, error: unknown): Promise<never> {
  const file = locateJob(env, id)
  const reason = messageOf(error)
  if (file && !tailLog(env, id, 20).includes(reason)) {
    writeLog(env, id, "failed", reason)
    const result: TickResult = { outcome: "failed", reason, forceAlert: true }
    const record = recordOutcome({ ...result, kind: "job", id, name: id, directory: dirname(file) }, env)
    await alertOn({ record, result }, env)
  }
  throw error
}

async function checkDue(env: Env, id: string, now: number): Promise<boolean> {
  const job = await recordIfKilled(env, readJob(env, id))
  // `viewJob` shows this file's modification time as `last_woken`.
  makePrivateFolder(workFile(env, id))
  writeFileSync(workFile(env, id, "woken"), "")
  return isDue(job, now)
}

/**
 * Runs a job if a slot is due, or at once for another trigger. Any number of processes may call it at any time: each
 * slot is claimed once, under the job's lock, before anything runs. Returns nothing if no slot was due.
 */
export async function tick(env: Env, id: string, options: TickOptions = {}): Promise<TickResult | undefined> {
  const { trigger = "slot", signal = new AbortController().signal, clock = Date.now } = options
  if (trigger === "slot" && !(await checkDue(env, id, clock()).catch((error) => reportUnreadable(env, id, error))))
    return undefined

  const before: RecordedTick[] = []
  const runLock: { release?(): void } = {}
  try {
    const { job, shouldRun } = await changeJob(env, id, (job) => {
      runLock.release = takeRunLock(env, job, before)
      if (trigger !== "slot" && !runLock.release) throw new Error(`Job ${id} is already running.`)
      const shouldRun = trigger !== "slot" || claimSlots(env, job, clock(), !runLock.release, before)
      if (shouldRun) job.state.running = { since: new Date(clock()).toISOString(), run: newRunID() }
      else runLock.release?.()
      return { job, shouldRun }
    })
    const [result] = await Promise.all([
      shouldRun ? executeTick(env, job, trigger, clock(), signal) : undefined,
      sendAlerts(env, job, before),
    ])
    if (!result) return before.at(-1)?.result

    const after = await changeIfExists(env, id, async (stored) => {
      const recorded = await finishTick(env, stored, result, trigger, clock())
      runLock.release?.()
      return { recorded, paused: stored.state.paused }
    })
    // A job that was deleted during its run gets no alert, but its outcome and cost are still recorded.
    if (after) await sendAlerts(env, job, after.recorded)
    else recordTick(env, job, result)
    const finished = job.once && result.outcome === "done" && trigger !== "test"
    if (finished) await eraseJob(env, id)
    if (finished || after?.paused) await removeTimer(env, job)
    return result
  } finally {
    runLock.release?.()
  }
}
