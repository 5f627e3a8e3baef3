import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"
import {
  BUILTINS,
  type Checks,
  earlierHubs,
  type Finding,
  HUB_PACKAGE,
  hubListing,
  isHub,
  isSwitchOff,
  loadConfig,
  type PerksConfig,
  pluginFolders,
  REPLACE_EARLIER_HUB,
} from "@agent-perks/config"
import { createDispatcher } from "@agent-perks/core/dispatcher"
import { matchesWildcard } from "@agent-perks/opencode"
import { isSkippedByOpenCode2, recordedGaps, TRIAL_ADOPTION } from "@agent-perks/opencode/hub"
import { findHostBinary, inspectInstallation, isVersion2, TESTED_VERSIONS } from "@agent-perks/opencode/process"
import { proveGuards } from "@agent-perks/runs/trial"
import { messageOf } from "@agent-perks/system"
import { checkLimits } from "./doctor-runs.ts"
import { pluginInput } from "./input.ts"
import type { Failure, Stage } from "./loader/failure.ts"
import { loadPlugins, START_TIMEOUT_MS } from "./loader/load.ts"
import { dispatchOrder } from "./loader/order.ts"
import { type Plan, planPlugins } from "./loader/plan.ts"

const FIXES: Record<Stage, string> = {
  config: "Correct or remove that entry",
  install: "Check the package's name and version, and that the registry can be reached",
  import: "Fix the plugin, add what it imports to .tfcode/package.json, or remove it",
  start: "Fix the plugin, or remove it",
}

const ok = (message: string): Finding => ({ level: "ok", message })
const warning = (message: string, fix?: string): Finding => ({ level: "warning", message, fix })
const error = (message: string, fix?: string): Finding => ({ level: "error", message, fix })
const fromFailure = ({ message, stage, source }: Failure): Finding => error(message, `${FIXES[stage]} (${source}).`)

async function checkHost(): Promise<{ finding: Finding; binary?: string; version?: string }> {
  const fix = "Install it with `npm i -g @opencode/cli`, or set PERKS_HOST_BIN to its path."
  const binary = findHostBinary(process.env)
  if (!binary) return { finding: error("OpenCode is not on the PATH", fix) }
  const version = await inspectInstallation(binary, process.cwd(), process.env)
    .version()
    .catch(() => undefined)
  if (!version) return { finding: error(`${binary} does not run, or prints no version`, fix) }
  const untested = warning(
    `Perks has not been tested with OpenCode ${version}`,
    `Unattended work starts on it only once a trial run has passed. The tested versions are ${TESTED_VERSIONS.join(", ")}.`,
  )
  return { binary, version, finding: TESTED_VERSIONS.includes(version) ? ok(`OpenCode ${version}`) : untested }
}

function checkOpenCodeListings(config: PerksConfig, { outer, plugins }: Plan): Finding[] {
  const earlier = earlierHubs(config).map((message) => error(message, REPLACE_EARLIER_HUB))
  const hub = outer.find(isHub)
  const alone = plugins.length === 0 && BUILTINS.some((builtin) => outer.some(({ name }) => name === builtin.module))
  const missing = outer.filter((listing) => listing.kind === "path" && !existsSync(listing.path))
  return [
    ...(hub && earlier.length === 0 ? [ok(`The hub is listed in ${hub.source}`)] : earlier),
    ...(hub || alone
      ? []
      : [error("OpenCode does not load the hub here, so it ignores tfcode.json and .tfcode/", "Run: perks init")]),
    ...missing.map(({ spec, source }) =>
      error(`${source} lists ${spec}, which does not exist`, "Correct or remove that entry."),
    ),
  ]
}

/** What only OpenCode 2 does to a guard, with no word to the user. */
function checkVersion2(config: PerksConfig): Finding[] {
  const hub = hubListing(config)
  const ids = [HUB_PACKAGE, ...BUILTINS.filter(({ guard }) => guard).map(({ module }) => module)]
  const switchedOff = config.layers.flatMap(({ source, data }) =>
    [data.plugin, data.plugins]
      .flat()
      .filter(isSwitchOff)
      .filter((entry) => ids.some((id) => matchesWildcard(id, entry.slice(1))))
      .map((entry) => error(`${source} switches off a guard with "${entry}"`, "Remove that entry.")),
  )
  const skipped = hub && !isSkippedByOpenCode2(hub) ? [] : config.listings.filter(isSkippedByOpenCode2)
  return [
    ...switchedOff,
    ...recordedGaps(config.env, config.listings).map(({ message, stops }) =>
      stops ? error(message, "Remove the plugin, or use OpenCode 1.") : warning(message),
    ),
    ...skipped.map(({ spec, source }) =>
      error(`${source} lists the file ${spec}, which OpenCode 2 skips`, "Run: perks init"),
    ),
    ...BUILTINS.flatMap(({ perk, notice }) => (notice && config.builtin(perk).on ? ok(notice) : [])),
  ]
}

/** Files that look like plugins, but that the loader skips. */
function checkSkippedFiles(config: PerksConfig, { plugins }: Plan): Finding[] {
  return pluginFolders(config)
    .filter(({ owner, path }) => owner === "tfcode" && existsSync(`${path}/.`))
    .flatMap(({ path }) => readdirSync(path).map((name) => join(path, name)))
    .filter(
      (path) =>
        /\.([cm][jt]s|[jt]sx|JS|TS)$/.test(path) ||
        ["index.ts", "index.js"].some((index) => existsSync(join(path, index))),
    )
    .filter((path) => !plugins.some((plugin) => plugin.kind === "path" && plugin.path.startsWith(path)))
    .map((path) =>
      warning(
        `${path} is not picked up: only top-level .ts and .js files are`,
        'Rename it, or list its path under "plugin" in tfcode.json.',
      ),
    )
}

/** Starts the user's plugins for real. Builtins are not started, since they would begin to work; they have checks instead. */
async function checkPlugins(config: PerksConfig, { outer }: Plan, version: string | undefined): Promise<Finding[]> {
  const adoption = isVersion2(version) ? TRIAL_ADOPTION : undefined
  const plan = planPlugins(config, true, adoption)
  // As in OpenCode, a call of the client gets no answer while plugins start.
  const input = await pluginInput({ onLog() {}, onCall: () => new Promise(() => {}) }, config)
  const planned = plan.plugins.filter(({ kind }) => kind !== "builtin")
  const { plugins, failures, warnings } = await loadPlugins(
    planned,
    input,
    config,
    { hostVersion: async () => version },
    {},
    adoption,
  )
  await createDispatcher(dispatchOrder(plugins, START_TIMEOUT_MS)).dispose()
  // A plugin in OpenCode's own lists may import something that only OpenCode provides.
  const isUncertain = ({ plugin, stage }: Failure): boolean =>
    stage !== "start" && outer.some(({ name }) => name === plugin)
  return [
    ...plugins.map(({ name }) => ok(`Plugin ${name} starts`)),
    ...[...plan.failures, ...failures].map((failure) =>
      isUncertain(failure) ? warning(failure.message) : fromFailure(failure),
    ),
    ...warnings.map((message) => warning(message)),
  ]
}

async function checkBuiltins(config: PerksConfig): Promise<Finding[]> {
  const findings = BUILTINS.filter(({ perk }) => config.builtin(perk).inRuns).map(async ({ perk, module }) => {
    try {
      const { checks }: { checks: Checks } = await import(`${module}/doctor`)
      return await checks(config, config.builtin(perk).options)
    } catch (cause) {
      return [error(`${perk}: ${messageOf(cause)}`, `Fix that, or set perks.${perk} to false.`)]
    }
  })
  return (await Promise.all(findings)).flat()
}

/** The logins read their settings only when used, so nothing else would show a typo in them before then. */
async function checkLogins(config: PerksConfig, { internal }: Plan): Promise<Finding[]> {
  try {
    config.section("auth", (await import("@agent-perks/plugin-auth/settings")).settingsSchema, internal[0]?.options)
    return []
  } catch (cause) {
    return [error(messageOf(cause), "Fix it. Until then, the logins of Perks fail.")]
  }
}

/** Everything that `perks doctor` reports for a project. */
export async function diagnose(directory: string, quick = false): Promise<Finding[]> {
  const host = await checkHost()
  let config: PerksConfig
  try {
    config = await loadConfig({ directory })
  } catch (cause) {
    return [host.finding, error(messageOf(cause), "Fix it. Until then, the hub stops every model request.")]
  }
  const plan = planPlugins(config, true)
  return [
    host.finding,
    ...checkOpenCodeListings(config, plan),
    ...(isVersion2(host.version) ? checkVersion2(config) : []),
    ...config.warnings.map((message) => warning(message)),
    ...checkSkippedFiles(config, plan),
    ...plan.skipped
      .filter(({ listing }) => listing.kind === "path")
      .map(({ listing, reason }) => warning(`${listing.spec} is skipped: ${reason}`)),
    ...(await checkPlugins(config, plan, host.version)),
    ...(await checkLogins(config, plan)),
    ...(await checkBuiltins(config)),
    ...(await checkLimits(config, quick ? undefined : host.binary)),
    ...(host.binary && host.version && !quick
      ? await proveGuards({ binary: host.binary, version: host.version }, config)
      : []),
  ]
}
