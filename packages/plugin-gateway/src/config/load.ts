import { statSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import {
  builtinWithRole,
  type Layer,
  loadConfig,
  type PerksConfig,
  projectFolders,
  resolvePath,
} from "@agent-perks/config"
import { dig, folders, type KeyPath, messageOf } from "@agent-perks/system"
import { SANDBOX, whyItNeedsSandbox } from "../confine/rules.ts"
import { declaration } from "../declaration.ts"
import { digest } from "../delivery.ts"
import { type RouteSettings, type Settings, settingsSchema } from "../settings.ts"
import { postsComments } from "../work/forge.ts"
import { filterProblem, secretProblem, targetProblem, tokenOf } from "./problems.ts"

const REDACTOR = builtinWithRole("redactor")
/** The 12 hours for which SQS can hide a message, less ten minutes to start the run and post its reply. */
const MAX_SQS_SECONDS = 42_600

export interface Route extends RouteSettings {
  name: string
  secret: string
  /** The folder that relative paths in the route's settings are resolved against. */
  base: string
  /** Why the route cannot accept events (`intake`), and why it cannot process them (`work`). */
  problems: { intake?: string; work?: string }
}

export interface Setup {
  config: PerksConfig
  settings: Settings
  routes: Map<string, Route>
  /** The project whose config declares the routes. Missing if all are global. */
  project?: string
  /** The folder that holds the database and the lock files. */
  folder: string
}

export interface Roles {
  intake: boolean
  work: boolean
}

/** Why a route does not start in a process with these roles. */
export function problemOf({ problems }: Route, roles: Roles = { intake: true, work: true }): string | undefined {
  return (roles.intake && problems.intake) || (roles.work && problems.work) || undefined
}

function projectOf(config: PerksConfig, layer: Layer | undefined): string | undefined {
  // With no layer, an embedding host has passed the options itself.
  if (!layer || layer.level === "inline") return config.directory
  if (layer.level !== "project" && layer.level !== "directory") return undefined
  const folder = /^\.(tfcode|opencode)$/.test(basename(layer.base)) ? dirname(layer.base) : layer.base
  return folder !== folders(config.env).home && projectFolders(config).includes(folder) ? folder : undefined
}

/** The config layers that set `path` in the gateway's settings, lowest priority first. */
function layersDeclaring(config: PerksConfig, path: KeyPath): Layer[] {
  const { listings } = config.builtin(declaration.perk)
  return config.layers.filter(({ data, source }) => {
    const listed = listings.findLast((listing) => listing.source === source)
    return [data.gateway, listed?.options].some((section) => dig(section, path) !== undefined)
  })
}

type ConfigIn = (directory: string) => Promise<PerksConfig>

/** Most routes share a folder, so its settings are read once. */
function configReader({ env }: PerksConfig): ConfigIn {
  const known = new Map<string, Promise<PerksConfig>>()
  return function configIn(directory) {
    const config = known.get(directory) ?? loadConfig({ directory, env })
    known.set(directory, config)
    return config
  }
}

async function loadRoute(
  config: PerksConfig,
  all: Settings,
  name: string,
  given: RouteSettings,
  configIn: ConfigIn,
): Promise<Route> {
  const baseOf = (layer: Layer | undefined): string => projectOf(config, layer) ?? (layer as Layer).base
  const [firstLayer] = layersDeclaring(config, ["routes", name])
  const directory = given.directory
    ? resolvePath(given.directory, baseOf(layersDeclaring(config, ["routes", name, "directory"]).at(-1)), config.env)
    : projectOf(config, firstLayer)
  const route: Route = {
    ...given,
    name,
    directory,
    base: baseOf(firstLayer),
    // `??` keeps the empty secret from an unset variable, so the route does not fall back to the shared secret.
    secret: given.secret ?? all.secret ?? "",
    deliver_extra: { ...given.deliver_extra, token: tokenOf(given, config.env) },
    problems: {},
  }

  async function workProblem(): Promise<string | undefined> {
    if (!directory && !route.deliver_only) return 'it is declared outside any project, so it needs a "directory"'
    if (all.queue && !route.deliver_only && route.timeout_seconds + all.queue.visibility_seconds > MAX_SQS_SECONDS)
      return `SQS gives a message to another worker after 12 hours, so timeout_seconds and queue.visibility_seconds may add up to ${MAX_SQS_SECONDS} at most`
    const folder = directory ?? route.base
    if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return `${folder} is not a folder`
    const project = await configIn(folder)
    if (postsComments(route) && !project.builtin(REDACTOR.perk).inRuns)
      return `posting replies to a forge needs VibeGuard; switch on perks.${REDACTOR.perk} for ${folder}`
    const risk = !route.deliver_only && whyItNeedsSandbox(route, project)
    if (risk && !project.builtin(SANDBOX.perk).inRuns)
      return `${risk} needs the sandbox; switch on perks.${SANDBOX.perk} for ${folder}, with "sandbox": { "mode": "container" } if a container already is one`
    return targetProblem(route)
  }
  route.problems = {
    intake: secretProblem(route) ?? filterProblem(route, route.base, config.env),
    work: await workProblem().catch(messageOf),
  }
  return route
}

/** Loads the settings, and resolves and checks each route. A problem in one route never stops the others. */
export async function loadSetup(config: PerksConfig, options?: object): Promise<Setup> {
  const settings = config.section("gateway", settingsSchema, options)
  const configIn = configReader(config)
  const routes = await Promise.all(
    Object.entries(settings.routes).map(([name, route]) => loadRoute(config, settings, name, route, configIn)),
  )
  const sources = layersDeclaring(config, ["routes"])
  const project =
    sources.length > 0 ? sources.map((layer) => projectOf(config, layer)).findLast(Boolean) : config.directory
  return {
    config,
    settings,
    project,
    routes: new Map(routes.map((route) => [route.name, route])),
    folder: join(folders(config.env).state, "gateway", project ? digest(project).slice(0, 16) : "global"),
  }
}
