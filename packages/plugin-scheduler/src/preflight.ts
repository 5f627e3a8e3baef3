import { unattendedEnv } from "@agent-perks/builtin"
import { loadConfig, type PerksConfig } from "@agent-perks/config"
import { despiteCollision, findHostBinary } from "@agent-perks/opencode"
import { type Env, messageOf, runProcess } from "@agent-perks/system"
import { jobEnvironment } from "./environment.ts"
import type { Job } from "./job.ts"
import { readChecklist } from "./tick/gate.ts"
import { pluginsFor } from "./tick/plugins.ts"

const KEY_LIKE = /KEY|TOKEN|SECRET|CREDENTIALS|_PAT$/i

const howToSave = (job: Job, names: string[]): string =>
  `To save it privately with the job: perks scheduler update ${job.id} ${names.map((name) => `--env ${name}`).join(" ")} (or update_job with env)`

/** Runs an OpenCode command in the job's project with exactly `env`, and returns the lines that it prints. */
function queryOpenCode(job: Job, binary: string, env: Env, ...args: string[]): Promise<string[]> {
  return despiteCollision(async () => {
    const { exitCode, stdout, stderr } = await runProcess([binary, ...args], {
      cwd: job.directory,
      env: { ...env, ...unattendedEnv({ kind: "job", name: job.id }), PWD: job.directory, BUN_BE_BUN: undefined },
      timeoutMs: 60_000,
    })
    if (exitCode !== 0) throw new Error(`OpenCode fails in the job's environment: ${stderr.trim().slice(-500)}`)
    return stdout.split("\n").map((line) => line.trim())
  })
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
async function modelProblems(job: Job, binary: string, env: Env, jobEnv: Env, model?: string): Promise<string[]> {
  const keys = Object.keys(env).filter((name) => KEY_LIKE.test(name) && !jobEnv[name])
  if (keys.length === 0 && !job.model) return []
  const [jobModels, shellModels] = await Promise.all([
    queryOpenCode(job, binary, jobEnv, "models"),
    keys.length > 0 ? queryOpenCode(job, binary, env, "models") : [],
  ])
  if (model && jobModels.includes(model)) return []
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
  const lines = await queryOpenCode(job, binary, jobEnv, "agent", "list")
  return lines.some((line) => line.startsWith(`${job.agent} (`))
    ? []
    : [`OpenCode does not know the agent ${job.agent}.`]
}

/** Lists the reasons why a run would fail in the job's saved environment. It calls no model, and runs no gate command. */
export async function preflight(env: Env, job: Job): Promise<string[]> {
  const { directory } = job
  const jobEnv = jobEnvironment(env, job.id)
  const binary = findHostBinary(jobEnv)
  if (!binary) return ["OpenCode is not on the PATH. Install it, or set PERKS_HOST_BIN, and then update the job."]
  const config = await loadConfig({ directory, env })
  const model = job.model ?? (config.origin(["model"])?.data.model as string | undefined)
  const jobConfig = loadConfig({ directory, env: jobEnv })
  // `loadConfig` adds the tokens of well-known logins to `config.env`. A run gets those without their being saved.
  const available = (await jobConfig.catch(() => undefined))?.env ?? jobEnv
  const lost = referencedVariables(config, model?.split("/")[0]).filter((name) => env[name] && !available[name])
  const checks = await Promise.allSettled([
    lost.map((name) => `Your settings use ${name}, which only this shell has. ${howToSave(job, [name])}`),
    jobConfig.then((loaded) => pluginsFor(loaded, job.prompt).problems),
    modelProblems(job, binary, env, available, model?.includes("{") ? undefined : model),
    agentProblems(job, binary, jobEnv),
    Promise.resolve(job)
      .then(readChecklist)
      .then(() => []),
  ])
  return checks.flatMap((check) => (check.status === "fulfilled" ? check.value : messageOf(check.reason)))
}
