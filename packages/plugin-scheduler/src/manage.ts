import { isDeepStrictEqual } from "node:util"
import { isUnattended } from "@agent-perks/builtin"
import { parseSettings } from "@agent-perks/config"
import { messageOf, withLock } from "@agent-perks/system"
import { backends, chooseBackend } from "./backends/index.ts"
import { nextSlots, parseSchedule } from "./cron.ts"
import { requireVariables, saveEnvironment } from "./environment.ts"
import { definitionSchema, type Gate, type Job } from "./job.ts"
import { writeLauncher } from "./launcher.ts"
import { writeLog } from "./log.ts"
import { inScheduler, projectOf } from "./paths.ts"
import { preflight } from "./preflight.ts"
import { DEFAULT_POLICY, type Policy, type Settings } from "./settings.ts"
import { changeJob, eraseJob, readJob, readJobs, saveNewJob } from "./store.ts"
import { claimedUpTo } from "./tick/claim.ts"
import { withinActiveHours } from "./tick/gate.ts"
import { spentToday } from "./tick/ledger.ts"
import { type JobView, viewJob } from "./view.ts"
import { zoneName } from "./zone.ts"

export type Definition = Omit<Job, "id" | "directory" | "created" | "backend" | "state">
type Clearable<Fields> = { [Key in keyof Fields]?: Fields[Key] | null }
/** What is left out stays as it is, and `null` takes a value away. */
export type Changes = Clearable<Omit<Definition, "gate" | "policy">> & {
  gate?: Clearable<Gate>
  policy?: Partial<Policy>
}

export interface Project {
  directory: string
  settings: Settings
}

export function refuseUnattended(directory: string, sessionID?: string): void {
  if (isUnattended(directory, sessionID))
    throw new Error("Jobs cannot be changed or started from an unattended run. Do not retry; say what is needed.")
}

const given = (values: object = {}): object =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined))
const withoutNull = (values: object): object =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null))

/** The whole definition after some changes, checked. Nothing is stored. */
export function define(settings: Settings, changes: Changes, old?: Job): Definition {
  const { id, directory, created, backend, state, ...kept } = old ?? ({} as Partial<Job>)
  const gate = withoutNull({ ...old?.gate, ...given(changes.gate) })
  const gated = Object.keys(gate).length > 0 || Boolean((changes.checklist ?? old?.checklist)?.length)
  const merged = {
    ...{ kind: "job", timeout: 300, once: false, enabled: true, session: "fresh", checklist: [] },
    ...withoutNull({ ...kept, ...(gated && { kind: "routine" }), ...given(changes) }),
    gate,
    env: [
      ...new Set(
        changes.env === null
          ? []
          : [...(old?.env ?? settings.env.filter((name) => process.env[name])), ...(changes.env ?? [])],
      ),
    ],
    timezone: zoneName(changes.timezone ?? old?.timezone),
    policy: { ...DEFAULT_POLICY, ...(old?.policy ?? settings.policy), ...given(changes.policy) },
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
  requireVariables(definition.env, id)
  return definition
}

/** Makes the system's entries match the job, and answers with whether it will really run. */
async function activate(job: Job): Promise<JobView> {
  const { id, backend, timeout } = job
  writeLauncher()
  // Two gate commands and the run may each take the whole timeout.
  const alarm = { id, minutes: parseSchedule(job).wakeMinutes, limitSeconds: Math.ceil(3 * timeout) + 120 }
  const installed = job.enabled ? backends[backend].install(alarm) : backends[backend].remove(id)
  const problems = await Promise.all([
    installed.then(
      () => [],
      (error) => [`${backend} refused: ${messageOf(error)}`],
    ),
    job.enabled ? preflight(job) : [],
  ])
  return viewJob(job, problems.flat())
}

/** Names are checked and taken under one lock. */
const naming = <Result>(work: () => Promise<Result>): Promise<Result> => withLock(inScheduler("names.lock"), work)

function requireFreeName(jobs: Job[], name?: string, id?: string): void {
  const taken = name && jobs.find((job) => job.name === name && job.id !== id)
  if (taken) throw new Error(`Job ${taken.id} is already called "${name}". Update that one, or choose another name.`)
}

/** Creates a job. Asked again for the very same one, as a model that retries will, it answers with the first. */
export async function createJob({ directory, settings }: Project, definition: Definition): Promise<JobView> {
  if (process.platform === "win32") throw new Error("The scheduler needs Linux, macOS or WSL.")
  const backend = await chooseBackend(settings.backend)
  const job = await naming(async () => {
    const { jobs } = readJobs(directory)
    const twin = jobs.find(({ id, directory, created, backend, state, ...rest }) => isDeepStrictEqual(rest, definition))
    if (twin) return twin
    requireFreeName(jobs, definition.name)
    const id = crypto.randomUUID().replaceAll("-", "").slice(0, 10)
    const created = new Date().toISOString()
    const state = { claimed: created, failures: 0, gateFailures: 0, recent: [] }
    const fresh: Job = { id, ...definition, directory: projectOf(directory), created, backend, state }
    await saveEnvironment(id, definition.env)
    await saveNewJob(fresh)
    writeLog(id, "created", `${definition.cron} (${definition.timezone}), woken by ${backend}.`)
    return fresh
  })
  return activate(job)
}

/** Applies changes, saves this process's environment afresh, and installs the job again with the backend now chosen. */
export async function updateJob({ settings }: Project, id: string, changes: Changes): Promise<JobView> {
  const [backend, old] = [await chooseBackend(settings.backend), readJob(id)]
  const job = await naming(() =>
    changeJob(id, async (stored) => {
      const definition = define(settings, changes, stored)
      if (changes.name) requireFreeName(readJobs(stored.directory).jobs, definition.name, id)
      const [{ state }, now] = [stored, Date.now()]
      const resumed = definition.enabled && !stored.enabled
      // Slots from before a new schedule, or during a pause, were not missed.
      if (resumed || definition.cron !== stored.cron || definition.timezone !== stored.timezone)
        state.claimed = new Date(Math.max(now, claimedUpTo(stored, now))).toISOString()
      if (resumed) Object.assign(state, { failures: 0, gateFailures: 0, paused: undefined })
      // Another zone may be in another day, which must not bring a new allowance.
      if (definition.timezone !== stored.timezone)
        state.spent = { ...spentToday(stored, now), day: spentToday({ ...stored, ...definition }, now).day }
      if (state.spent && changes.policy?.max_daily_cost !== undefined) state.spent.told = false
      await saveEnvironment(id, definition.env)
      const cleared = { prompt: undefined, name: undefined, agent: undefined, model: undefined }
      return Object.assign(stored, cleared, definition, { backend })
    }),
  )
  writeLog(id, "updated", `${job.cron} (${job.timezone}), ${job.enabled ? `woken by ${backend}` : "disabled"}.`)
  if (old.backend !== backend)
    await backends[old.backend].remove(id).catch((error) => writeLog(id, "warning", messageOf(error)))
  return activate(job)
}

/** Removes a job and its entries, and ends its run. Its log stays. */
export async function deleteJob({ settings }: Project, id: string): Promise<void> {
  // An unreadable job can be deleted too.
  const backend = await Promise.resolve(id)
    .then(readJob)
    .then(
      (job) => job.backend,
      () => chooseBackend(settings.backend),
    )
  // First, so that a system that refuses us cannot keep the job running.
  await eraseJob(id)
  writeLog(id, "deleted", "The job is removed.")
  await backends[backend].remove(id).catch((error) => {
    const remedy = `It can start nothing. Mend that and run: perks scheduler remove ${id}`
    throw new Error(`Job ${id} is deleted, but its timer may be left (${messageOf(error)}). ${remedy}`)
  })
}
