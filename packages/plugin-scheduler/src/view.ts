import { existsSync, statSync } from "node:fs"
import { type Env, messageOf } from "@agent-perks/system"
import { tryExec } from "./backends/backend.ts"
import { backends, daemonIsRunning } from "./backends/index.ts"
import { describeSchedule, nextSlots, parseSchedule, type Schedule } from "./cron.ts"
import { recentTicks, spentToday } from "./history.ts"
import { type Job, type Tick, titleOf } from "./job.ts"
import { launcherFile } from "./launcher.ts"
import { tailLog } from "./log.ts"
import { isID, logFile, workFile } from "./paths.ts"
import { locateJob, readJob, readJobs } from "./store.ts"
import { claimedUpTo, GRACE_MS } from "./tick/claim.ts"
import { isSwitchedOff } from "./tick/execute.ts"
import { countIfKilled } from "./tick/tick.ts"
import { localTime } from "./zone.ts"

/**
 * `overdue`: a slot has passed and no tick has claimed it. `stranded`: the next slot cannot run.
 * `paused`: the job's policy stopped it after repeated failures. `disabled`: a person stopped it.
 */
export type Status = "scheduled" | "running" | "failing" | "overdue" | "stranded" | "paused" | "disabled"

export interface JobRow extends Pick<Job, "id" | "kind" | "cron" | "timezone" | "directory"> {
  name: string
  status: Status
  next?: string
  /** Says when it was due, if it is overdue. */
  missed?: string
  /** The newest tick that was not skipped, so that idle ticks cannot hide a failure. */
  last?: Pick<Tick, "at" | "outcome">
}

export interface JobView extends Omit<Job, "state">, Pick<Job["state"], "notes"> {
  last?: Tick
  /** The newest ticks that were not skipped, newest first. */
  recent: Tick[]
  meaning: string
  next: string[]
  status: Status
  /** Whether anything on this machine will start the job. */
  can_fire: boolean
  /** Why it will not fire, or why its runs will fail. */
  problems: string[]
  caveats: string[]
  last_woken?: string
  spent_today: number
  log: string
}

function statusOf({ enabled, state }: Job, due: number, now: number, stranded: boolean): Status {
  if (state.tick) return "running"
  if (!enabled) return state.paused ? "paused" : "disabled"
  if (due < now - GRACE_MS) return "overdue"
  return state.failures + state.gateFailures > 0 ? "failing" : stranded ? "stranded" : "scheduled"
}

const describeMiss = ({ timezone }: Job, due: number): string =>
  `It was due at ${localTime(timezone, due)}, and nothing has started it.`

export async function launcherProblem(env: Env): Promise<string | undefined> {
  const { error } = await tryExec(env, "/bin/sh", launcherFile(env), "probe")
  return error && `The launcher does not work. It needs Bun, or OpenCode's command-line program. ${error}`
}

/** Explains why the job's project would keep it from running even when its timer fires. */
async function projectProblem(env: Env, job: Job): Promise<string | undefined> {
  if (!existsSync(job.directory)) return `The project folder ${job.directory} no longer exists.`
  return (await isSwitchedOff(env, job).catch(() => false))
    ? "perks.scheduler is false here, so its ticks are skipped."
    : undefined
}

/** Explains why an enabled job cannot fire. It returns nothing if the job can. */
export async function whyCannotFire(env: Env, job: Job): Promise<string | undefined> {
  const { id, backend } = job
  const inProject = await projectProblem(env, job)
  if (inProject) return inProject
  // A running daemon fires the jobs of every backend, so their timers do not matter then.
  const blocker = daemonIsRunning(env) ? undefined : await backends[backend].findProblem(env, id).catch(messageOf)
  const remedy = backend === "daemon" ? "Start" : `Fix that and run "perks scheduler update ${id}", or start`
  return blocker && `Nothing will fire this job. ${blocker} ${remedy} "perks scheduler daemon" and keep it running.`
}

/** Describes one job in full. It checks the launcher and the timer, and adds `knownProblems` to what it finds. */
export async function viewJob(env: Env, stored: Job, knownProblems: string[] = []): Promise<JobView> {
  const job = await countIfKilled(env, stored)
  const { id, state, ...definition } = job
  const schedule = parseSchedule(job)
  const now = Date.now()
  const claimed = claimedUpTo(job, now)
  const due = schedule.next(claimed)
  const [meaning, blocker, caveats = []] = await Promise.all([
    describeSchedule(job),
    job.enabled ? launcherProblem(env).then((error) => error ?? whyCannotFire(env, job)) : undefined,
    job.enabled ? backends[job.backend].caveats?.(env, job.directory) : [],
  ])
  const recent = recentTicks(env, id)
  const status = statusOf(job, due, now, Boolean(blocker))
  const overdue = status === "overdue" && describeMiss(job, due)
  return {
    id,
    meaning,
    status,
    next: job.enabled
      ? nextSlots(schedule, Math.max(now, claimed), 3).map((slot) => localTime(job.timezone, slot))
      : [],
    can_fire: job.enabled && !blocker,
    problems: [state.paused, blocker, overdue, ...knownProblems].filter((problem) => typeof problem === "string"),
    caveats,
    ...definition,
    last: state.skips?.last ?? recent[0],
    recent,
    notes: state.notes,
    last_woken: statSync(workFile(env, id, "woken"), { throwIfNoEntry: false })?.mtime.toISOString(),
    spent_today: spentToday(env, job, now),
    log: logFile(env, id),
  }
}

/** One row for each job of a project, or of all. It starts no process, so only `viewJob` notices a missing timer. */
export async function listJobs(
  env: Env,
  directory?: string,
  { offset = 0, limit = Number.POSITIVE_INFINITY } = {},
): Promise<{ total: number; jobs: JobRow[]; unreadable: string[] }> {
  const { jobs, unreadable } = readJobs(env, directory)
  const schedules = new Map<string, Schedule>()
  const rows: JobRow[] = []
  const now = Date.now()
  const projectProblems = new Map<string, string | undefined>()
  const noDaemon = jobs.some(({ backend }) => backend === "daemon") && !daemonIsRunning(env)
  for (const stored of jobs.slice(offset, offset + limit)) {
    try {
      const job = await countIfKilled(env, stored)
      const { id, kind, cron, timezone } = job
      const schedule = schedules.get(`${cron} ${timezone}`) ?? parseSchedule(job)
      schedules.set(`${cron} ${timezone}`, schedule)
      const due = schedule.next(claimedUpTo(job, now))
      if (!projectProblems.has(job.directory)) projectProblems.set(job.directory, await projectProblem(env, job))
      const stranded = Boolean(projectProblems.get(job.directory)) || (noDaemon && job.backend === "daemon")
      const [last] = recentTicks(env, id, 1)
      const status = statusOf(job, due, now, stranded)
      rows.push({
        id,
        name: titleOf(job),
        kind,
        cron,
        timezone,
        directory: job.directory,
        status,
        missed: status === "overdue" ? describeMiss(job, due) : undefined,
        next: job.enabled ? localTime(timezone, due > now ? due : schedule.next(now)) : undefined,
        last: last && { at: last.at, outcome: last.outcome },
      })
    } catch (error) {
      unreadable.push(`Job ${stored.id}: ${messageOf(error)}`)
    }
  }
  return { total: jobs.length, jobs: rows, unreadable }
}

/** Returns the end of a job's log. A killed run is recorded first, so that the log shows it. */
export async function readLog(env: Env, id: string, lines: number, maxBytes?: number): Promise<string> {
  try {
    await countIfKilled(env, readJob(env, id))
  } catch {
    // The log must stay readable when the job's file is deleted or unreadable.
  }
  return tailLog(env, id, lines, maxBytes)
}

/** Whether `id` belongs to a deleted job whose log still exists. */
export const hasOrphanedLog = (env: Env, id: string): boolean =>
  isID(id) && !locateJob(env, id) && existsSync(logFile(env, id))
