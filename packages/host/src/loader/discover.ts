import { readdirSync, statSync } from "node:fs"
import { join, parse } from "node:path"
import {
  type Layer,
  LEVELS,
  type Level,
  locate,
  type Owner,
  type PerksConfig,
  projectFolders,
  valueAt,
} from "@agent-perks/config"
import type { PluginOptions } from "@agent-perks/core"
import { folders, isObject } from "@agent-perks/system"
import { type Failure, failure } from "./failure.ts"
import { parseSpec, type Target } from "./spec.ts"

/** A plugin that some source asks for. */
export type Listing = Target & {
  level: Level
  owner: Owner
  /** The config file or the plugin folder. */
  source: string
  spec: string
  options?: PluginOptions
}

interface PluginFolder {
  level: Level
  owner: Owner
  path: string
}

export function pluginFolders(config: PerksConfig): PluginFolder[] {
  const both = (level: Level, owner: Owner, parent: string): PluginFolder[] =>
    ["plugin", "plugins"].map((name) => ({ level, owner, path: join(parent, name) }))
  const { home, config: global } = folders(config.env)
  const projects = projectFolders(config).filter((folder) => folder !== home || folder === config.directory)
  const extra = config.env.OPENCODE_CONFIG_DIR
  const all: PluginFolder[] = [
    ...both("global", "opencode", folders(config.env, "opencode").config),
    ...both("global", "tfcode", global),
    ...[home, ...projects].flatMap((folder) => both("directory", "opencode", join(folder, ".opencode"))),
    ...(extra ? both("directory", "opencode", extra) : []),
    { level: "directory", owner: "tfcode", path: join(home, ".tfcode", "plugins") },
    ...projects.flatMap((folder) => both("directory", "tfcode", join(folder, ".tfcode"))),
  ]
  return all.filter(({ path }, index) => all.findLastIndex((other) => other.path === path) === index)
}

function scan({ level, owner, path: source }: PluginFolder): Listing[] {
  if (!statSync(source, { throwIfNoEntry: false })?.isDirectory()) return []
  return readdirSync(source, { withFileTypes: true })
    .filter((entry) => !entry.isDirectory() && /^[^.].*(?<!\.d)\.[jt]s$/.test(entry.name))
    .map((entry) => entry.name)
    .sort()
    .map((file) => ({
      kind: "path",
      name: parse(file).name,
      path: join(source, file),
      spec: join(source, file),
      level,
      owner,
      source,
    }))
}

function listed(layer: Layer, config: PerksConfig, fail: (failure: Failure) => void): Listing[] {
  const { level, owner, source } = layer
  const entries = layer.data.plugin ?? []
  function refuse(name: unknown, path: (string | number)[], cause: string): [] {
    // OpenCode judges its own list, and takes specs that we do not.
    if (owner !== "opencode")
      fail(failure({ name: JSON.stringify(name), source }, "config", `${locate(layer, path)}: ${cause}`))
    return []
  }
  if (!Array.isArray(entries)) return refuse(entries, ["plugin"], '"plugin" must be a list, such as ["some-plugin"]')

  return entries.flatMap((raw: unknown, index): Listing[] => {
    try {
      const entry = valueAt(layer, ["plugin", index], config.env)
      const [spec, options, ...rest]: unknown[] = Array.isArray(entry) ? entry : [entry]
      if (typeof spec !== "string" || rest.length > 0 || !(options === undefined || isObject(options))) {
        throw new Error('expected "spec" or ["spec", { options }]')
      }
      return [{ ...parseSpec(spec.trim(), layer.base, config.env), level, owner, source, spec, options }]
    } catch (error) {
      // Options may hold secrets, so only a spec is repeated.
      const [name] = [raw].flat()
      return refuse(typeof name === "string" ? name : index + 1, ["plugin", index], (error as Error).message)
    }
  })
}

/** Of OpenCode's global files, only the last with a `plugin` list counts: it replaces the others' lists. */
export function globalPluginLayer({ layers }: PerksConfig): Layer | undefined {
  return layers.findLast((layer) => isOpenCodeGlobal(layer) && layer.data.plugin !== undefined)
}

const isOpenCodeGlobal = ({ level, owner }: Layer): boolean => level === "global" && owner === "opencode"

/** Every listing, weakest source first. Within a level, config files come before folders. */
export function discover(config: PerksConfig, fail: (failure: Failure) => void): Listing[] {
  const scanned = pluginFolders(config)
  const layers = config.layers.filter((layer) => !isOpenCodeGlobal(layer) || layer === globalPluginLayer(config))
  return LEVELS.flatMap((level) => [
    ...layers.filter((layer) => layer.level === level).flatMap((layer) => listed(layer, config, fail)),
    ...scanned
      .filter((folder) => folder.level === level)
      .flatMap((folder) => {
        try {
          return scan(folder)
        } catch (error) {
          fail(failure({ name: `folder ${folder.path}`, source: folder.path }, "import", error))
          return []
        }
      }),
  ])
}
