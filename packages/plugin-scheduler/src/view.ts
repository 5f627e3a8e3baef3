import { existsSync, statSync } from "node:fs"
import { messageOf } from "@agent-perks/system"
import { ask } from "./backends/backend.ts"
import { backends, daemonIsRunning } from "./backends/index.ts"
import { meaningOf, nextSlots, parseSchedule, type Schedule } from "./cron.ts"
import { type Job, type Tick, titleOf } from "./job.ts"
import { launcherFile } from "./launcher.ts"
import { tailLog } from "./log.ts"
import { isID, logFile, workFile } from "./paths.ts"
import { locateJob, readJob, readJobs } from "./store.ts"
import { claimedUpTo, GRACE_MS } from "./tick/claim.ts"
import { spentToday } from "./tick/ledger.ts"
import { settle } from "./tick/tick.ts"
import { isSwitchedOff } from "./tick/work.ts"
import { localTime } from "./zone.ts"

/**
 * `overdue`: a slot has passed and nothing woke the job. `stranded`: the next one will not run. `paused`: by its policy.
 * `disabled`: by a person.
 */
export type Status = "scheduled" | "running" | "failing" | "overdue" | "stranded" | "paused" | "disabled"

export interface JobRow extends Pick<Job, "id" | "kind" | "cron" | "timezone" | "directory"> {
  name: string
  status: Status
  next?: string
  /** The newest tick that was not skipped, so that idle ticks cannot hide a failure. */
  last?: Pick<Tick, "at" | "outcome">
}

export interface JobView extends Omit<Job, "state">, Pick<Job["state"], "last" | "recent" | "notes"> {
  meaning: string
  next: string[]
  status: Status
  /** Whether anything on this machine will wake it. */
  can_fire: boolean
  /** Why it will not fire, or why its runs will fail. */
  problems: string[]
  caveats: string[]
  last_woken?: string
  spent_today: number
  log: string
}

function statusOf({ enabled, state }: Job, due: number, now: number, stranded: boolean): Status {
  if (state.running) return "running"
  if (!enabled) return state.paused ? "paused" : "disabled"
  if (due < now - GRACE_MS) return "overdue"
  return state.failures + state.gateFailures > 0 ? "failing" : stranded ? "stranded" : "scheduled"
}

export async function launcherFault(): Promise<string | undefined> {
  const { error } = await ask("/bin/sh", launcherFile(), "probe")
  return error && `The launcher does not work. It needs Bun, or OpenCode's command-line program. ${error}`
}

/** Why a job that is woken will not run, if that is so. */
async function projectObstacle(job: Job): Promise<string | undefined> {
  if (!existsSync(job.directory)) return `The project folder ${job.directory} is gone.`
  return (await isSwitchedOff(job).catch(() => false))
    ? "perks.scheduler is false here, so its ticks are skipped."
    : undefined
}

/** Why nothing will run an enabled job, if that is so. */
export async function obstacleTo(job: Job): Promise<string | undefined> {
  const { id, backend } = job
  const inProject = await projectObstacle(job)
  if (inProject) return inProject
  // The daemon wakes the jobs of every backend.
  const obstacle = daemonIsRunning() ? undefined : await backends[backend].obstacle(id).catch(messageOf)
  const remedy = backend === "daemon" ? "Start" : `Mend that and run "perks scheduler update ${id}", or start`
  return obstacle && `Nothing will fire this job. ${obstacle} ${remedy} "perks scheduler daemon" and keep it running.`
}

/** All that there is to say about one job. It asks the system, and takes nothing on trust. */
export async function viewJob(stored: Job, found: string[] = []): Promise<JobView> {
  const job = await settle(stored)
  const { id, state, ...definition } = job
  const [schedule, now] = [parseSchedule(job), Date.now()]
  const claimed = claimedUpTo(job, now)
  const due = schedule.next(claimed)
  const [meaning, obstacle, caveats = []] = await Promise.all([
    meaningOf(job),
    job.enabled ? launcherFault().then((fault) => fault ?? obstacleTo(job)) : undefined,
    job.enabled ? backends[job.backend].caveats?.(job.directory) : [],
  ])
  const status = statusOf(job, due, now, Boolean(obstacle))
  const overdue = status === "overdue" && `It was due at ${localTime(job.timezone, due)}, and nothing has woken it.`
  return {
    ...{ id, meaning, status },
    next: job.enabled
      ? nextSlots(schedule, Math.max(now, claimed), 3).map((slot) => localTime(job.timezone, slot))
      : [],
    can_fire: job.enabled && !obstacle,
    problems: [state.paused, obstacle, overdue, ...found].filter((problem) => typeof problem === "string"),
    ...{ caveats, ...definition, last: state.last, recent: state.recent, notes: state.notes },
    last_woken: statSync(workFile(id, "woken"), { throwIfNoEntry: false })?.mtime.toISOString(),
    spent_today: spentToday(job, now).cost,
    log: logFile(id),
  }
}

/** One row for each job of a project, or of all. It starts no process, so only `viewJob` notices a timer that is gone. */
export async function listJobs(
  directory?: string,
  { offset = 0, limit = Number.POSITIVE_INFINITY } = {},
): Promise<{ total: number; jobs: JobRow[]; unreadable: string[] }> {
  const { jobs, unreadable } = readJobs(directory)
  const schedules = new Map<string, Schedule>()
  const [rows, now]: [JobRow[], number] = [[], Date.now()]
  const projects = new Map<string, string | undefined>()
  const noDaemon = jobs.some(({ backend }) => backend === "daemon") && !daemonIsRunning()
  for (const stored of jobs.slice(offset, offset + limit)) {
    try {
      const job = await settle(stored)
      const { id, kind, cron, timezone, state } = job
      const schedule = schedules.get(`${cron} ${timezone}`) ?? parseSchedule(job)
      schedules.set(`${cron} ${timezone}`, schedule)
      const due = schedule.next(claimedUpTo(job, now))
      if (!projects.has(job.directory)) projects.set(job.directory, await projectObstacle(job))
      const stranded = Boolean(projects.get(job.directory)) || (noDaemon && job.backend === "daemon")
      const [last] = state.recent
      rows.push({
        ...{
          id,
          name: titleOf(job),
          kind,
          cron,
          timezone,
          directory: job.directory,
          status: statusOf(job, due, now, stranded),
        },
        next: job.enabled ? localTime(timezone, due > now ? due : schedule.next(now)) : undefined,
        last: last && { at: last.at, outcome: last.outcome },
      })
    } catch (error) {
      unreadable.push(`Job ${stored.id}: ${messageOf(error)}`)
    }
  }
  return { total: jobs.length, jobs: rows, unreadable }
}

/** The end of a job's log, with a run that died entered first. */
export async function readLog(id: string, lines: number, maxBytes?: number): Promise<string> {
  // The log matters most when the job itself is gone or unreadable.
  await Promise.resolve(id)
    .then(readJob)
    .then(settle)
    .catch(() => {})
  return tailLog(id, lines, maxBytes)
}

/** Whether this is the id of a job that is gone, and has left its log. */
export const leftLog = (id: string): boolean => isID(id) && !locateJob(id) && existsSync(logFile(id))
