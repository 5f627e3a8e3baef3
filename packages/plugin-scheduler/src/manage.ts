import { isDeepStrictEqual } from "node:util"
import { runContext } from "@agent-perks/builtin"
import { type PerksConfig, parseSettings } from "@agent-perks/config"
import { type Env, messageOf, withLock } from "@agent-perks/system"
import { backends, chooseBackend } from "./backends/index.ts"
import { nextSlots, parseSchedule, type Schedule } from "./cron.ts"
import { requireVariables, saveEnvironment } from "./environment.ts"
import { dayOf } from "./history.ts"
import { definitionSchema, type Gate, type Job } from "./job.ts"
import { writeLauncher } from "./launcher.ts"
import { writeLog } from "./log.ts"
import { realProjectPath, schedulerPath } from "./paths.ts"
import { preflight } from "./preflight.ts"
import { DEFAULT_POLICY, type Policy, type Settings } from "./settings.ts"
import { changeJob, eraseJob, readJob, readJobs, saveNewJob } from "./store.ts"
import { claimedUpTo } from "./tick/claim.ts"
import { withinActiveHours } from "./tick/gate.ts"
import { timeoutFor } from "./timeout.ts"
import { type JobView, viewJob } from "./view.ts"
import { DAY, localTime, zoneName } from "./zone.ts"

export type Definition = Omit<Job, "id" | "directory" | "created" | "backend" | "state">
type Clearable<Fields> = { [Key in keyof Fields]?: Fields[Key] | null }
/** An omitted field is unchanged, and `null` clears a field. */
export type Changes = Clearable<Omit<Definition, "gate" | "policy">> & {
  gate?: Clearable<Gate>
  policy?: Partial<Policy>
}

export interface Project {
  directory: string
  settings: Settings
  /** Where a goal or loop in a prompt gets its time limit from. */
  config?: PerksConfig
  /** The environment of whoever manages the jobs. It decides where they are stored, and is saved in part with each. */
  env: Env
}

export function refuseUnattended(env: Env): void {
  if (runContext(env).unattended)
    throw new Error("Jobs cannot be changed or started from an unattended run. Do not retry; say what is needed.")
}

const SLOT_WAIT_SECONDS = 86_400

const DEFAULTS = { kind: "job", once: false, enabled: true, session: "fresh", checklist: [] }

const withoutUndefined = (values: object = {}): object =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined))
const withoutNull = (values: object): object =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null))

const definitionOf = ({ id, directory, created, backend, state, ...definition }: Job): Definition => definition

/** A cron expression has no year, so a date that has just passed would be taken for next month's or next year's. */
function refusePastDate(schedule: Schedule, zone: string, now = Date.now()): void {
  const next = schedule.next(now)
  // A date with a month comes once a year, so a mistake is more likely than a plan for longer after it has passed.
  const recent = schedule.next(now - (next - now > 300 * DAY ? 31 : 1) * DAY)
  if (recent <= now && next - now > 26 * DAY)
    throw new Error(
      `${localTime(zone, recent)} has passed: it is ${localTime(zone, now)} in ${zone}. The job would not run until ${localTime(zone, next)}. Give a later time.`,
    )
}

/** Applies `changes` to `old`, or to the defaults, and validates the result. Nothing is stored. */
export function buildDefinition({ settings, env, config }: Project, changes: Changes, old?: Job): Definition {
  const gate = withoutNull({ ...old?.gate, ...withoutUndefined(changes.gate) })
  const gated = Object.keys(gate).length > 0 || Boolean((changes.checklist ?? old?.checklist)?.length)
  const variables = old?.env ?? settings.env.filter((name) => env[name])
  const merged = {
    ...DEFAULTS,
    ...withoutNull({ ...(old && definitionOf(old)), ...(gated && { kind: "routine" }), ...withoutUndefined(changes) }),
    gate,
    // Items that were ticked in a clone would stay open in the checkout, where the gate looks.
    in_place: changes.in_place ?? old?.in_place ?? "checklist_file" in gate,
    timeout: changes.timeout ?? timeoutFor(config, changes.prompt, old),
    env: changes.env === null ? [] : [...new Set([...variables, ...(changes.env ?? [])])],
    timezone: zoneName(changes.timezone ?? old?.timezone),
    policy: { ...DEFAULT_POLICY, ...(old?.policy ?? settings.policy), ...withoutUndefined(changes.policy) },
  }
  const definition = parseSettings(definitionSchema, merged, () => "The job")
  const { kind, prompt, checklist } = definition
  if (kind === "job" && gated) throw new Error('Only a routine has a gate or a checklist. Set its kind to "routine".')
  if (!old?.checklist.length && !prompt && checklist.length === 0 && !definition.gate.checklist_file)
    throw new Error("Say what to do: give a prompt, or for a routine a checklist.")
  const schedule = parseSchedule(definition)
  if (
    definition.gate.active_hours &&
    !nextSlots(schedule, Date.now(), 1500).some((slot) => withinActiveHours(definition, slot))
  )
    throw new Error(`"${definition.cron}" never falls within the active hours, ${definition.gate.active_hours}.`)
  const isNewTime = !old?.once || old.cron !== definition.cron || old.timezone !== definition.timezone
  if (definition.once && isNewTime) refusePastDate(schedule, definition.timezone)
  requireVariables(env, definition.env, old?.id)
  return definition
}

/** Installs or removes the job's timer, and returns the job with every problem that would keep it from running. */
async function syncTimer(env: Env, job: Job): Promise<JobView> {
  const { id, backend, timeout } = job
  writeLauncher(env)
  // Two gate commands and the run may each take the whole timeout, and the run may first wait for a slot.
  const timer = {
    id,
    minutes: parseSchedule(job).timerMinutes,
    limitSeconds: Math.ceil(3 * timeout) + SLOT_WAIT_SECONDS,
  }
  const installed = job.enabled ? backends[backend].install(env, timer) : backends[backend].remove(env, id)
  const [timerProblems, { problems, notes }] = await Promise.all([
    installed.then(
      () => [],
      (error) => [`${backend} could not update the timer: ${messageOf(error)}`],
    ),
    job.enabled ? preflight(env, job) : { problems: [], notes: [] },
  ])
  const view = await viewJob(env, job, [...timerProblems, ...problems])
  return { ...view, caveats: [...view.caveats, ...notes] }
}

/** The lock keeps two processes from giving two jobs the same name. */
const withNamesLock = <Result>(env: Env, work: () => Promise<Result>): Promise<Result> =>
  withLock(schedulerPath(env, "names.lock"), work)

function requireFreeName(jobs: Job[], name?: string, id?: string): void {
  const taken = name && jobs.find((job) => job.name === name && job.id !== id)
  if (taken) throw new Error(`Job ${taken.id} is already called "${name}". Update that one, or choose another name.`)
}

/** Creates a job. If an identical job exists, as when a model retries the call, that job is returned instead. */
export async function createJob({ directory, settings, env }: Project, definition: Definition): Promise<JobView> {
  if (process.platform === "win32") throw new Error("The scheduler needs Linux, macOS or WSL.")
  const backend = await chooseBackend(env, settings.backend)
  const job = await withNamesLock(env, async () => {
    const { jobs } = readJobs(env, directory)
    const duplicate = jobs.find((other) => isDeepStrictEqual(definitionOf(other), definition))
    if (duplicate) return duplicate
    requireFreeName(jobs, definition.name)
    const id = crypto.randomUUID().replaceAll("-", "").slice(0, 10)
    const created = new Date().toISOString()
    const state = { claimed: created, failures: 0, gateFailures: 0 }
    const fresh: Job = { id, ...definition, directory: realProjectPath(directory), created, backend, state }
    await saveEnvironment(env, id, definition.env)
    await saveNewJob(env, fresh)
    writeLog(env, id, "created", `${definition.cron} (${definition.timezone}), using ${backend}.`)
    return fresh
  })
  return syncTimer(env, job)
}

/** Applies changes, saves the environment again, and reinstalls the timer with the backend that the settings now choose. */
export async function updateJob(
  project: Project,
  id: string,
  changes: Changes,
  { keepEnvironment = false } = {},
): Promise<JobView> {
  const { settings, env } = project
  const backend = await chooseBackend(env, settings.backend)
  const old = readJob(env, id)
  const job = await withNamesLock(env, () =>
    changeJob(env, id, async (stored) => {
      const definition = buildDefinition(project, changes, stored)
      if (changes.name) requireFreeName(readJobs(env, stored.directory).jobs, definition.name, id)
      const { state } = stored
      const now = Date.now()
      const resumed = definition.enabled && !stored.enabled
      // Slots from before a new schedule, or during a pause, must not count as missed.
      if (resumed || definition.cron !== stored.cron || definition.timezone !== stored.timezone)
        state.claimed = new Date(Math.max(now, claimedUpTo(stored, now))).toISOString()
      if (resumed) Object.assign(state, { failures: 0, gateFailures: 0, paused: undefined })
      // The date may differ in the new zone. Today's cost carries over, so that the daily cap is not reset.
      if (definition.timezone !== stored.timezone)
        state.day = { ...dayOf(stored, now), date: dayOf({ ...stored, ...definition }, now).date }
      if (state.day && changes.policy?.max_daily_cost !== undefined) state.day.told = false
      if (!keepEnvironment) await saveEnvironment(env, id, definition.env)
      const cleared = Object.fromEntries(Object.keys(definitionSchema.shape).map((key) => [key, undefined]))
      return Object.assign(stored, cleared, definition, { backend })
    }),
  )
  writeLog(env, id, "updated", `${job.cron} (${job.timezone}), ${job.enabled ? `using ${backend}` : "disabled"}.`)
  if (old.backend !== backend)
    await backends[old.backend].remove(env, id).catch((error) => writeLog(env, id, "warning", messageOf(error)))
  return syncTimer(env, job)
}

/** Reads no settings and validates nothing, so that a job can be paused whatever is wrong with it or its project. */
export async function pauseJob(env: Env, id: string): Promise<JobView> {
  refuseUnattended(env)
  const job = await changeJob(env, id, async (stored) => Object.assign(stored, { enabled: false }))
  writeLog(env, id, "updated", `${job.cron} (${job.timezone}), disabled.`)
  return syncTimer(env, job)
}

/** Removes a job and its timer, and ends its run. Its log stays. */
export async function deleteJob({ settings, env }: Project, id: string): Promise<void> {
  // An unreadable job can be deleted too. Its timer is then looked for in the backend that the settings choose.
  const job = readJobs(env).jobs.find((stored) => stored.id === id)
  const backend = job?.backend ?? (await chooseBackend(env, settings.backend))
  // The files go before the timer, so that the job stops even if the backend refuses to remove the timer.
  await eraseJob(env, id)
  writeLog(env, id, "deleted", "The job is removed.")
  await backends[backend].remove(env, id).catch((error) => {
    const remedy = `The timer cannot start the job any more. To remove it, fix that error and run: perks scheduler remove ${id}`
    throw new Error(`Job ${id} is deleted, but its timer may be left (${messageOf(error)}). ${remedy}`)
  })
}
