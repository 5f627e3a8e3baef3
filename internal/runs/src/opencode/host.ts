import { type LoadProblem, unattendedEnv } from "@agent-perks/builtin"
import { earlierHubs, hubListing, type Listing, REPLACE_EARLIER_HUB } from "@agent-perks/config"
import type { Event } from "@agent-perks/core"
import type { PrivateHost } from "@agent-perks/opencode"
import { type Release, startPrivateHost, TESTED_VERSIONS } from "@agent-perks/opencode/process"
import { entryUrl } from "@agent-perks/system"
import type { Assignment } from "../backend.ts"
import { RunError } from "../errors.ts"
import { confinedEnvOf } from "../prepare.ts"
import { type ChosenPlugins, choosePlugins } from "./plugins.ts"
import type { RunnerCalls } from "./runner-plugin.ts"

/** A private host, with the calls that its runner plugin answers. */
export type RunHost = PrivateHost &
  RunnerCalls & {
    chosen: ChosenPlugins
    /** The user's own listing of the hub. */
    hub?: Listing
    /** Whether the runner plugin is there to answer. */
    loaded?: boolean
  }

/** Starts a private host with the user's guards and plugins. It has loaded none of them yet: `loadAndVerify` does that. */
export async function startRunHost(
  { request, task, config, allowance, onProgress }: Assignment,
  signal: AbortSignal,
): Promise<RunHost> {
  const { directory, listings } = config
  const env = { ...confinedEnvOf(request), ...unattendedEnv(request.starter, allowance) }
  const chosen = choosePlugins(config, task.kind)
  const errors = [...earlierHubs(config).map((problem) => `${problem} ${REPLACE_EARLIER_HUB}`), ...chosen.errors]
  if (errors.length > 0) throw new RunError("load-failed", errors.join("\n"))

  const plugins = [...chosen.urls, ...(request.plugins ?? []), entryUrl(import.meta.url, "./runner-entry.ts").href]
  const afterKill = entryUrl(import.meta.url, "./after-kill.ts").href
  async function approve(release: Release): Promise<void> {
    if (request.isTrial || TESTED_VERSIONS.includes(release.version ?? "")) return
    await (await import("./proven.ts")).requireProven(release, config, { signal, onProgress })
  }
  const host = await startPrivateHost({ directory, env, plugins, listings, afterKill, signal }, approve)
  const remote = <Name extends keyof RunnerCalls>(name: Name): RunnerCalls[Name] =>
    ((input: unknown) => host.call(name, input)) as RunnerCalls[Name]
  return {
    ...host,
    chosen,
    hub: hubListing(config),
    status: remote("status"),
    settle: remote("settle"),
    outlast: remote("outlast"),
    news: remote("news"),
    goesOn: remote("goesOn"),
    secrets: remote("secrets"),
  }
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
  const { source, spec, kind } = host.hub ?? {}
  const hint =
    kind === "npm" ? ` ${source} lists ${spec}, which may be an earlier copy of the hub. ${REPLACE_EARLIER_HUB}` : ""
  if (errors.length === 0)
    errors.push(...missing.map(({ perk }) => `${perk} is on, but OpenCode did not load it.${hint}`))
  if (errors.length > 0) throw new RunError("load-failed", [...new Set(errors)].join("\n"))
  return [...new Set([...host.chosen.warnings, ...messages("warn")])]
}
