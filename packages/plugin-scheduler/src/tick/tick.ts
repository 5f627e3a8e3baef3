import { writeFileSync } from "node:fs"
import { dirname } from "node:path"
import { recordOutcome } from "@agent-perks/outcomes"
import { makePrivateFolder, messageOf } from "@agent-perks/system"
import { environmentOf } from "../environment.ts"
import type { Job } from "../job.ts"
import { tailLog, writeLog } from "../log.ts"
import { workFile } from "../paths.ts"
import { changeJob, eraseJob, locateJob, NoSuchJob, readJob } from "../store.ts"
import { MINUTE } from "../zone.ts"
import { claimSlots, isDue, takeRunLock } from "./claim.ts"
import { openCursor } from "./gate.ts"
import { charge, countFailures, type Ending, type Entered, enter, spentToday, succeeded } from "./ledger.ts"
import { type Trigger, type Worked, work } from "./work.ts"

export interface TickOptions {
  trigger?: Trigger
  /** Ends a run as interrupted. */
  signal?: AbortSignal
  clock?(): number
}

/** Sends the alerts, and keeps how each went. A pause speaks for the failure that caused it. */
async function announce(job: Job, entered: Entered[]): Promise<void> {
  const pause = entered.filter(({ ending }) => ending.always)
  for (const { record, ending } of pause.length > 0 ? pause : entered) {
    if (record.outcome === "skipped" || record.outcome === "quiet") continue
    const { alertOn } = await import("./alert.ts")
    // A title that is cut from the prompt has not been past VibeGuard.
    const alert = await alertOn({ ending, record: { ...record, name: job.name ?? job.id } }, environmentOf(job.id))
    if (!alert) continue
    writeLog(job.id, "alert", alert)
    await unlessDeleted(job.id, ({ state }) => {
      const tick = state.recent.find(({ outcome }) => outcome === record.outcome)
      for (const same of [tick, state.last]) if (same && same.at === tick?.at) same.alert = alert
    })
  }
}

async function unlessDeleted<Result>(
  id: string,
  change: (job: Job) => Promise<Result> | Result,
): Promise<Result | undefined> {
  return changeJob(id, change).catch((error) => {
    if (!(error instanceof NoSuchJob)) throw error
    return undefined
  })
}

/** Comes last in a tick, since launchd ends the job that it unloads. */
async function stopWaking({ id, backend }: Job): Promise<void> {
  const { backends } = await import("../backends/index.ts")
  await backends[backend].remove(id).catch((error) => writeLog(id, "warning", `Its timer is left: ${messageOf(error)}`))
}

/** Enters a run that died as interrupted, and gives the job as it then stands. */
export async function settle(job: Job): Promise<Job> {
  if (!job.state.running) return job
  const entered: Entered[] = []
  const settled = await unlessDeleted(job.id, (stored) => {
    takeRunLock(stored, entered)?.()
    return stored
  })
  await announce(job, entered)
  if (job.enabled && settled?.state.paused) await stopWaking(job)
  return settled ?? job
}

async function conclude(job: Job, worked: Worked, trigger: Trigger, now: number): Promise<Entered[]> {
  const { state } = job
  const began = Date.parse(state.running?.since ?? "") || now
  charge(job, worked.cost ?? 0)
  state.running = undefined
  // A test sends no alert, so the next real run still has to.
  if (worked.capped && trigger !== "test") state.spent = { ...spentToday(job, began), told: true }
  // systemd and launchd do not wake a job that is running, and its next tick would take these slots for missed ones.
  const entered: Entered[] = []
  const lasted = worked.durationMs !== undefined || now - began > MINUTE
  if (lasted && !isDue(job, began)) claimSlots(job, now, true, entered)
  entered.push(...enter(job, worked))
  if (trigger === "test") return []

  // If the session to reuse could not be opened, the next run starts a new one.
  if (worked.durationMs !== undefined) state.sessionID = worked.sessionID
  if (succeeded(worked)) {
    state.notes = worked.notes ?? state.notes
    await openCursor(job.id).update((cursor) => Object.assign(cursor, worked.cursor))
  }
  // It is deleted after its alert. Should we die before then, it must not run again.
  if (job.once && worked.outcome === "done") job.enabled = false
  return worked.capped ? entered : [...entered, ...countFailures(job, worked)]
}

/** A job that cannot even be read still has to say so, once. */
async function reportUnreadable(id: string, error: unknown): Promise<never> {
  const [file, reason] = [locateJob(id), messageOf(error)]
  if (file && !tailLog(id, 20).includes(reason)) {
    writeLog(id, "failed", reason)
    const ending: Ending = { outcome: "failed", reason, always: true }
    const record = recordOutcome({ ...ending, kind: "job", id, name: id, directory: dirname(file) })
    await (await import("./alert.ts")).alertOn({ record, ending }, process.env)
  }
  throw error
}

async function isWanted(id: string, now: number): Promise<boolean> {
  const job = await settle(readJob(id))
  makePrivateFolder(workFile(id))
  writeFileSync(workFile(id, "woken"), "")
  return isDue(job, now)
}

/**
 * Runs a job if a slot has come, or at once for another trigger. Any number of processes may call it at any time: each
 * slot is claimed once, under the job's lock, before anything runs. Gives how the tick ended, or nothing if nothing was due.
 */
export async function tick(id: string, options: TickOptions = {}): Promise<Ending | undefined> {
  const { trigger = "slot", signal = new AbortController().signal, clock = Date.now } = options
  if (trigger === "slot" && !(await isWanted(id, clock()).catch((error) => reportUnreadable(id, error))))
    return undefined

  const before: Entered[] = []
  const held: { release?(): void } = {}
  try {
    const { job, go } = await changeJob(id, (job) => {
      held.release = takeRunLock(job, before)
      if (trigger !== "slot" && !held.release) throw new Error(`Job ${id} is already running.`)
      const go = trigger !== "slot" || claimSlots(job, clock(), !held.release, before) !== undefined
      if (go) job.state.running = { since: new Date(clock()).toISOString() }
      else held.release?.()
      return { job, go }
    })
    const [worked] = await Promise.all([go ? work(job, trigger, clock(), signal) : undefined, announce(job, before)])
    if (!worked) return before.at(-1)?.ending

    const after = await unlessDeleted(id, async (stored) => {
      const entered = await conclude(stored, worked, trigger, clock())
      held.release?.()
      return { entered, paused: stored.state.paused }
    })
    // Whoever deleted it in mid-run needs no alert, but what it cost still counts.
    if (after) await announce(job, after.entered)
    else enter(job, worked)
    const finished = job.once && worked.outcome === "done" && trigger !== "test"
    if (finished) await eraseJob(id)
    if (finished || after?.paused) await stopWaking(job)
    return worked
  } finally {
    held.release?.()
  }
}
