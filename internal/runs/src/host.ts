import { statSync } from "node:fs"
import { resolve } from "node:path"
import { type Allowance, type LoadProblem, unattendedEnv } from "@agent-perks/builtin"
import { loadConfig, type PerksConfig } from "@agent-perks/config"
import type { Event } from "@agent-perks/core"
import type { PrivateHost } from "@agent-perks/opencode"
import { startPrivateHost } from "@agent-perks/opencode/process"
import { entryUrl, untilAborted } from "@agent-perks/system"
import { failAs, RunError } from "./errors.ts"
import { type ChosenPlugins, choosePlugins } from "./plugins.ts"
import type { RunnerCalls } from "./runner-plugin.ts"
import type { RunRequest } from "./types.ts"

/** A private host, with the calls that its runner plugin answers. */
export type RunHost = PrivateHost &
  RunnerCalls & {
    chosen: ChosenPlugins
    /** Whether the runner plugin is there to answer. */
    loaded?: boolean
  }

type HostOptions = Pick<RunRequest, "directory" | "env" | "starter" | "plugins" | "confinedEnv"> & { prompt?: string }

const MASK_TIMEOUT_MS = 60_000

/** The settings of a run's project. */
export async function loadRunConfig({ directory: given, env, starter }: HostOptions): Promise<PerksConfig> {
  const directory = resolve(given)
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory())
    throw new RunError("invalid-input", `${directory} is not a folder`)
  return loadConfig({ directory, env: { ...env, ...unattendedEnv(starter) } }).catch(failAs("invalid-config"))
}

/** Starts a private host with the user's guards and plugins. It has loaded none of them yet: `loadAndVerify` does that. */
export async function startRunHost(
  options: HostOptions,
  config: PerksConfig,
  allowance: Allowance,
  signal: AbortSignal,
): Promise<RunHost> {
  const { directory, listings } = config
  const confined = Object.entries(options.confinedEnv ?? {}).map(([name, value]) => [name, value ?? undefined])
  const env = { ...options.env, ...Object.fromEntries(confined), ...unattendedEnv(options.starter, allowance) }
  const chosen = choosePlugins(config, options.prompt)
  if (chosen.errors.length > 0) throw new RunError("load-failed", chosen.errors.join("\n"))

  const plugins = [...chosen.urls, ...(options.plugins ?? []), entryUrl(import.meta.url, "./runner-plugin.ts").href]
  const afterKill = allowance.account && entryUrl(import.meta.url, "./after-kill.ts").href
  const host = await startPrivateHost({ directory, env, plugins, listings, afterKill, signal })
  const remote = <Name extends keyof RunnerCalls>(name: Name): RunnerCalls[Name] =>
    ((input: unknown) => host.call(name, input)) as RunnerCalls[Name]
  return { ...host, chosen, status: remote("status"), settle: remote("settle"), mask: remote("mask") }
}

/** Loads the project's plugins, and throws unless all of them are running. It returns the warnings. */
export async function loadAndVerify(host: RunHost, onEvent: (event: Event) => void): Promise<string[]> {
  const failures = await host.load(onEvent)
  host.loaded = true
  const { running, problems } = await host.status(null)
  const messages = (level: LoadProblem["level"]): string[] =>
    problems.filter((problem) => problem.level === level).map(({ message }) => message)
  const errors = [...failures, ...messages("error")]
  // A builtin that failed has been named already, with its cause. This catches one that is missing with no word.
  const missing = host.chosen.required.filter(({ perk }) => !running.includes(perk))
  if (errors.length === 0) errors.push(...missing.map(({ perk }) => `${perk} is on, but OpenCode did not load it.`))
  if (errors.length > 0) throw new RunError("load-failed", [...new Set(errors)].join("\n"))
  return [...new Set([...host.chosen.warnings, ...messages("warn")])]
}

/** Has a project's redactor mask texts, in a private host that makes no model call. */
export async function maskInHost(
  texts: string[],
  options: HostOptions & { sessionID?: string },
): Promise<{ texts: string[]; masked: boolean }> {
  const signal = AbortSignal.timeout(MASK_TIMEOUT_MS)
  const host = await startRunHost(options, await loadRunConfig(options), {}, signal)
  try {
    const masking = loadAndVerify(host, () => {}).then(() => host.mask({ sessionID: options.sessionID, texts }))
    const safe = await untilAborted(Promise.race([masking, host.exited]), signal)
    if (safe.texts.length < texts.length) throw new Error("Masking failed.")
    return safe
  } finally {
    await host.stop()
  }
}
