import { unattendedEnv } from "@agent-perks/builtin"
import { loadConfig, type PerksConfig } from "@agent-perks/config"
import { despiteCollision, findHostBinary } from "@agent-perks/opencode"
import { type Env, messageOf, runProcess } from "@agent-perks/system"
import { environmentOf } from "./environment.ts"
import type { Job } from "./job.ts"
import { readChecklist } from "./tick/gate.ts"
import { pluginsFor } from "./tick/plugins.ts"

const KEY_LIKE = /KEY|TOKEN|SECRET|CREDENTIALS|_PAT$/i

const howToSave = (job: Job, names: string[]): string =>
  `To save it privately with the job: perks scheduler update ${job.id} ${names.map((name) => `--env ${name}`).join(" ")} (or update_job with env)`

/** The lines that the host prints for a command, in a given environment. */
function askHost(job: Job, binary: string, env: Env, ...args: string[]): Promise<string[]> {
  return despiteCollision(() => askHostOnce(job, binary, env, args))
}

async function askHostOnce(job: Job, binary: string, env: Env, args: string[]): Promise<string[]> {
  const { directory } = job
  const { exitCode, stdout, stderr } = await runProcess([binary, ...args], {
    cwd: directory,
    env: { ...env, ...unattendedEnv({ kind: "job", name: job.id }), PWD: directory, BUN_BE_BUN: undefined },
    timeoutMs: 60_000,
  })
  if (exitCode !== 0) throw new Error(`OpenCode fails in the job's environment: ${stderr.trim().slice(-500)}`)
  return stdout.split("\n").map((line) => line.trim())
}

/** Variables that the settings name with `{env:…}`, that are set here, and that a run would not have. */
function lostReferences(config: PerksConfig, env: Env, provider?: string): string[] {
  const texts = config.layers.map(({ data }) => {
    const providers = data.provider as Record<string, unknown> | undefined
    return JSON.stringify(provider ? { ...data, provider: providers?.[provider] } : data)
  })
  const names = [...texts.join().matchAll(/\{env:(\w+)\}/g)].map(([, name]) => name as string)
  return [...new Set(names)].filter((name) => process.env[name] && !env[name])
}

/** OpenCode also finds providers by their usual variables, so ask it which models it has with and without this shell. */
async function modelProblems(job: Job, binary: string, env: Env, model?: string): Promise<string[]> {
  const keys = Object.keys(process.env).filter((name) => KEY_LIKE.test(name) && !env[name])
  if (keys.length === 0 && !job.model) return []
  const [there, here] = await Promise.all([
    askHost(job, binary, env, "models"),
    keys.length > 0 ? askHost(job, binary, process.env, "models") : [],
  ])
  if (model && there.includes(model)) return []
  const lost = here.filter((name) => !there.includes(name) && (!model || name === model))
  if (lost.length === 0) return model ? [`OpenCode does not know the model ${model}.`] : []
  const providers = [...new Set(lost.map((name) => name.split("/")[0] as string))]
  const likely = keys.filter((name) => providers.some((id) => name.toLowerCase().includes(id.split("-")[0] as string)))
  const names = likely.length > 0 ? likely : keys
  const what = model ?? `Any model of ${providers.join(", ")}`
  return [`${what} needs a key that only this shell has, probably ${names.join(" or ")}. ${howToSave(job, names)}`]
}

async function agentProblems(job: Job, binary: string, env: Env): Promise<string[]> {
  const known = job.agent ? await askHost(job, binary, env, "agent", "list") : undefined
  return !known || known.some((line) => line.startsWith(`${job.agent} (`))
    ? []
    : [`OpenCode does not know the agent ${job.agent}.`]
}

/** Why a run would fail in the environment that it will have. It calls no model, and runs no gate command. */
export async function preflight(job: Job): Promise<string[]> {
  const env = environmentOf(job.id)
  const binary = findHostBinary(env)
  if (!binary) return ["OpenCode is not on the PATH. Install it, or set PERKS_HOST_BIN, and then update the job."]
  const config = await loadConfig({ directory: job.directory })
  const model = job.model ?? (config.origin(["model"])?.data.model as string | undefined)
  const lost = lostReferences(config, env, model?.split("/")[0])
  const checks = await Promise.allSettled([
    lost.map((name) => `Your settings use ${name}, which only this shell has. ${howToSave(job, [name])}`),
    loadConfig({ directory: job.directory, env }).then((there) => pluginsFor(there, job.prompt).problems),
    modelProblems(job, binary, env, model?.includes("{") ? undefined : model),
    agentProblems(job, binary, env),
    Promise.resolve(job)
      .then(readChecklist)
      .then(() => []),
  ])
  return checks.flatMap((check) => (check.status === "fulfilled" ? check.value : messageOf(check.reason)))
}
