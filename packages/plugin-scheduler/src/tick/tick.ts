import { writeFileSync } from "node:fs"
import { dirname } from "node:path"
import { newRunID, openLedger, readRow, withRow } from "@agent-perks/ledger"
import { finishRun } from "@agent-perks/runs/finish"
import { type Env, makePrivateFolder, messageOf } from "@agent-perks/system"
import { jobEnvironment } from "../environment.ts"
import { dayOf } from "../history.ts"
import type { Job } from "../job.ts"
import { tailLog, writeLog } from "../log.ts"
import { workFile } from "../paths.ts"
import { changeJob, eraseJob, JobNotFoundError, locateJob, readJob } from "../store.ts"
import { MINUTE } from "../zone.ts"
import { claimSlots, isDue, takeRunLock } from "./claim.ts"
import { executeTick, type Trigger } from "./execute.ts"
import { openCursor } from "./gate.ts"
import { countFailures, finishTicks, noteTick, succeeded, type TickResult } from "./record.ts"

interface TickOptions {
  trigger?: Trigger
  /** Ends a run as interrupted. */
  signal?: AbortSignal
  clock?(): number
}

/** A run that ends with one of these codes, and with no session, has found nothing wrong with the one to reuse. */
const SESSION_UNTRIED = ["session-busy", "stopped", "interrupted", "daily-limit", "ledger-failed"]

/** Alerts are sent with the variables that the job was saved with, since its settings may name them. */
function alertEnv(env: Env, id: string): Env {
  return { ...env, ...jobEnvironment(env, id) }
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

/** Counts a result in the job's state, and returns the endings to finish. */
async function countTick(env: Env, job: Job, result: TickResult, trigger: Trigger, now: number): Promise<TickResult[]> {
  const { state } = job
  const began = Date.parse(state.tick?.since ?? "") || now
  state.tick = undefined
  // A test sends no alert, so it leaves `told` unset and the next real run reports the cap.
  if (result.capped && trigger !== "test") state.day = { ...dayOf(job, began), told: true }
  const endings: TickResult[] = []
  const agentRan = result.durationMs !== undefined
  // systemd and launchd start no tick during a run. Slots that passed meanwhile are skipped here, or they would count as missed.
  if ((agentRan || now - began > MINUTE) && !isDue(job, began)) claimSlots(env, job, now, true, endings)
  endings.push(...noteTick(env, job, result))
  if (trigger === "test") return endings

  // `result.sessionID` is unset if the session to reuse could not be opened, so the next run starts a new one.
  if (agentRan && (result.sessionID || !SESSION_UNTRIED.includes(result.code ?? ""))) state.sessionID = result.sessionID
  if (succeeded(result)) {
    state.notes = result.notes ?? state.notes
    await openCursor(env, job.id).update((cursor) => Object.assign(cursor, result.cursor))
  }
  // A one-off job is deleted only after its alert. Disabling it keeps it from running again if this process dies first.
  if (job.once && result.outcome === "done") job.enabled = false
  return result.capped ? endings : [...endings, ...countFailures(env, job, result)]
}

/** How the tick ended whose process has died. If it came as far as a run, the ledger knows. */
async function resultOfKilled(env: Env, { since, run }: NonNullable<Job["state"]["tick"]>): Promise<TickResult> {
  const ledger = openLedger(env)
  await (await import("@agent-perks/runs/recover")).recoverRuns(env, { killedOnly: true })
  // Another process may be finishing the run just now.
  const record = await withRow(ledger, run, () => readRow(ledger, run)?.record)
  const reason = `The tick that began at ${since} was killed, or the machine went down.`
  const { outcome, code, sessionID, cost } = record ?? { outcome: "interrupted" }
  return { run, outcome, code, sessionID, cost, reason: record?.reason ?? reason, masked: outcome === "interrupted" }
}

/** If the process of the job's tick has died, counts its result. Returns the job's current state. */
export async function countIfKilled(env: Env, job: Job): Promise<Job> {
  const { id, state } = job
  if (!state.tick) return job
  const isDead = await changeIfExists(env, id, () => {
    const release = takeRunLock(env, id)
    release?.()
    return release !== undefined
  })
  if (!isDead) return job
  const result = await resultOfKilled(alertEnv(env, id), state.tick)
  const after = await changeIfExists(env, id, async (stored) => {
    const { tick } = stored.state
    // The time of its start is given for now, so that the slots since then count as missed and not as skipped.
    const endings =
      tick?.run === result.run && tick ? await countTick(env, stored, result, "slot", Date.parse(tick.since)) : []
    return { stored, endings }
  })
  await finishTicks(alertEnv(env, id), job, after?.endings ?? [])
  if (job.enabled && after?.stored.state.paused) await removeTimer(env, job)
  return after?.stored ?? job
}

/** Records and alerts that a job cannot be read, unless its log already says so, and then rethrows `error`. */
async function reportUnreadable(env: Env, id: string, error: unknown): Promise<never> {
  const file = locateJob(env, id)
  const reason = messageOf(error)
  if (file && !tailLog(env, id, 20).includes(reason)) {
    writeLog(env, id, "failed", reason)
    const subject = { kind: "job", id, name: id, directory: dirname(file) } as const
    await finishRun(subject, { outcome: "failed", reason }, { env, always: true })
  }
  throw error
}

async function checkDue(env: Env, id: string, now: number): Promise<boolean> {
  const job = await countIfKilled(env, readJob(env, id))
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

  if (trigger !== "slot") await countIfKilled(env, readJob(env, id))

  const before: TickResult[] = []
  const runLock: { release?(): void } = {}
  try {
    const { job, shouldRun } = await changeJob(env, id, (job) => {
      // A tick that has died only just now is counted by the next one.
      runLock.release = job.state.tick ? undefined : takeRunLock(env, id)
      if (trigger !== "slot" && !runLock.release) throw new Error(`Job ${id} is already running.`)
      const shouldRun = trigger !== "slot" || claimSlots(env, job, clock(), !runLock.release, before)
      if (shouldRun) job.state.tick = { since: new Date(clock()).toISOString(), run: newRunID() }
      else runLock.release?.()
      return { job, shouldRun }
    })
    const forAlerts = alertEnv(env, id)
    const [, result] = await Promise.all([
      finishTicks(forAlerts, job, before),
      shouldRun ? executeTick(env, job, trigger, clock(), signal) : undefined,
    ])
    if (!result) return before.at(-1)

    const after = await changeIfExists(env, id, async (stored) => {
      const endings = await countTick(env, stored, result, trigger, clock())
      runLock.release?.()
      return { endings, paused: stored.state.paused }
    })
    // A job that was deleted during its run gets no alert, but its outcome and cost are still recorded.
    await finishTicks(forAlerts, job, after?.endings ?? noteTick(env, job, result), !after || trigger === "test")
    const finished = job.once && result.outcome === "done" && trigger !== "test"
    if (finished) await eraseJob(env, id)
    if (finished || after?.paused) await removeTimer(env, job)
    return result
  } finally {
    runLock.release?.()
  }
}
