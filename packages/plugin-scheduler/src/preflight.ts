import { runConfined, unattendedEnv } from "@agent-perks/builtin"
import { loadConfig, type PerksConfig, parseTask } from "@agent-perks/config"
import {
  findHostBinary,
  type Installation,
  inspectInstallation,
  type Model,
  NOT_INSTALLED,
} from "@agent-perks/opencode/process"
import { choosePlugins } from "@agent-perks/runs"
import { priceWarnings } from "@agent-perks/runs/limits"
import { type Env, messageOf, shellArgv, withLock } from "@agent-perks/system"
import { jobEnvironment } from "./environment.ts"
import type { Job } from "./job.ts"
import { schedulerPath } from "./paths.ts"
import { readChecklist } from "./tick/gate.ts"

const LONGEST_TURN_WAIT_MS = 3_600_000
const MODELS_KEPT_MS = 30_000
const KEY_LIKE = /KEY|TOKEN|SECRET|CREDENTIALS|_PAT$/i

const howToSave = (job: Job, names: string[]): string =>
  `To save it privately with the job: perks scheduler update ${job.id} ${names.map((name) => `--env ${name}`).join(" ")} (or update_job with env)`

function inspect(job: Job, binary: string, env: Env): Installation {
  // Marked as unattended, the plugins that OpenCode loads to answer start no listener and change no job.
  return inspectInstallation(binary, job.directory, { ...env, ...unattendedEnv({ kind: "job", name: job.id }) })
}

let lastModels: { asked: string; at: number; models: Promise<Model[]> } | undefined

/** The models in a job's environment. Jobs that one process creates within moments, with the same settings, share one look. */
function modelsOf(job: Job, binary: string, jobEnv: Env, { layers }: PerksConfig): Promise<Model[]> {
  const asked = JSON.stringify([binary, job.directory, jobEnv, layers.map(({ text }) => text)])
  if (lastModels?.asked !== asked || performance.now() - lastModels.at > MODELS_KEPT_MS)
    lastModels = { asked, at: performance.now(), models: inspect(job, binary, jobEnv).models() }
  return lastModels.models
}

/** The variables that the settings refer to with `{env:…}`. Given a `provider`, other providers' settings are ignored. */
function referencedVariables(config: PerksConfig, provider?: string): string[] {
  const texts = config.layers.map(({ data }) => {
    const providers = data.provider as Record<string, unknown> | undefined
    return JSON.stringify(provider ? { ...data, provider: providers?.[provider] } : data)
  })
  return [...new Set([...texts.join().matchAll(/\{env:(\w+)\}/g)].map(([, name]) => name as string))]
}

/** OpenCode 1.19.5 also enables a provider when its usual key variable is set, so this compares both environments' models. */
async function modelProblems(
  job: Job,
  binary: string,
  env: Env,
  jobEnv: Env,
  models: Model[],
  model?: string,
): Promise<string[]> {
  const keys = Object.keys(env).filter((name) => KEY_LIKE.test(name) && !jobEnv[name])
  const jobModels = models.map(({ name }) => name)
  if ((keys.length === 0 && !job.model) || (model && jobModels.includes(model))) return []
  const shellModels = keys.length > 0 ? (await inspect(job, binary, env).models()).map(({ name }) => name) : []
  const lost = shellModels.filter((name) => !jobModels.includes(name) && (!model || name === model))
  if (lost.length === 0) return model ? [`OpenCode does not know the model ${model}.`] : []
  const providers = [...new Set(lost.map((name) => name.split("/")[0] as string))]
  const likely = keys.filter((name) => providers.some((id) => name.toLowerCase().includes(id.split("-")[0] as string)))
  const names = likely.length > 0 ? likely : keys
  const what = model ?? `Any model of ${providers.join(", ")}`
  return [`${what} needs a key that only this shell has, probably ${names.join(" or ")}. ${howToSave(job, names)}`]
}

async function agentProblems(job: Job, binary: string, jobEnv: Env): Promise<string[]> {
  if (!job.agent) return []
  return (await inspect(job, binary, jobEnv).agents()).includes(job.agent)
    ? []
    : [`OpenCode does not know the agent ${job.agent}.`]
}

export interface Preflight {
  /** Why a run would fail in the job's saved environment. */
  problems: string[]
  notes: string[]
}

/** Each check starts an OpenCode, so jobs that are created together take turns. It calls no model, and runs no gate command. */
export function preflight(env: Env, job: Job): Promise<Preflight> {
  return withLock(schedulerPath(env, "preflight.lock"), () => check(env, job), LONGEST_TURN_WAIT_MS)
}

async function check(env: Env, job: Job): Promise<Preflight> {
  const { directory } = job
  const jobEnv = jobEnvironment(env, job.id)
  const binary = findHostBinary(jobEnv)
  if (!binary) return { problems: [`${NOT_INSTALLED} Then update the job.`], notes: [] }
  const config = await loadConfig({ directory, env })
  const model = job.model ?? (config.origin(["model"])?.data.model as string | undefined)
  const jobConfig = loadConfig({ directory, env: jobEnv })
  // `loadConfig` adds the tokens of well-known logins to `config.env`. A run gets those without their being saved.
  const available = (await jobConfig.catch(() => undefined))?.env ?? jobEnv
  const lost = referencedVariables(config, model?.split("/")[0]).filter((name) => env[name] && !available[name])
  const named = model?.includes("{") ? undefined : model
  const models = modelsOf(job, binary, available, config)
  const task = parseTask(job.prompt ?? "")
  const checks = await Promise.allSettled([
    lost.map((name) => `Your settings use ${name}, which only this shell has. ${howToSave(job, [name])}`),
    task.error ? [`Its runs would fail. ${task.error}`] : [],
    jobConfig
      .then((loaded) => choosePlugins(loaded, task.kind))
      .then(({ errors, warnings }) => [...errors, ...warnings]),
    // A sandbox that cannot start would refuse each of the job's runs.
    jobConfig
      .then((loaded) => runConfined(loaded, shellArgv("exit"), { cwd: directory, env: jobEnv, timeoutMs: 60_000 }))
      .then(() => []),
    models.then((known) => modelProblems(job, binary, env, available, known, named)),
    agentProblems(job, binary, jobEnv),
    Promise.resolve(job)
      .then(readChecklist)
      .then(() => []),
  ])
  const problems = [
    ...new Set(checks.flatMap((result) => (result.status === "fulfilled" ? result.value : messageOf(result.reason)))),
  ]
  const notes = await models.then((known) => priceWarnings(config, known, named)).catch(() => [])
  return { problems, notes }
}
