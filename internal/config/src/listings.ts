import { existsSync, readdirSync, statSync } from "node:fs"
import { join, parse } from "node:path"
import type { PluginOptions } from "@agent-perks/core"
import { folders, isObject } from "@agent-perks/system"
import { BUILTINS } from "./catalog.ts"
import { locate } from "./jsonc.ts"
import { type Layer, LEVELS, type Level, type Owner, type Place, projectFolders } from "./layers.ts"
import { parseSpec, type Target } from "./plugin-spec.ts"
import { valueAt } from "./references.ts"

export const HUB_PACKAGE = "agent-perks"

/** A plugin that some source asks for. */
export type Listing = Target & {
  level: Level
  owner: Owner
  /** The config file or the plugin folder. */
  source: string
  spec: string
  options?: PluginOptions
}

/** An entry of a `plugin` list that is written wrongly, or a plugin folder that cannot be read. */
export interface InvalidListing {
  name: string
  source: string
  cause: unknown
}

type Sources = Place & { layers: Layer[] }

interface PluginFolder {
  level: Level
  owner: Owner
  path: string
}

export function pluginFolders(config: Sources): PluginFolder[] {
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

/** In OpenCode 2, the entry `-<id>` switches off the plugin with that id. */
export const isSwitchOff = (entry: unknown): entry is string => typeof entry === "string" && entry.startsWith("-")

/** OpenCode 2 also has the key `plugins`, whose entries may be `{ package, options }`. */
function listed(
  layer: Layer,
  key: "plugin" | "plugins",
  config: Sources,
  fail: (invalid: InvalidListing) => void,
): Listing[] {
  const { level, owner, source } = layer
  const entries = layer.data[key] ?? []
  function refuse(name: unknown, path: (string | number)[], cause: string): [] {
    // OpenCode validates its own list, and accepts specs that we do not.
    if (owner !== "opencode") fail({ name: JSON.stringify(name), source, cause: `${locate(layer, path)}: ${cause}` })
    return []
  }
  if (!Array.isArray(entries)) return refuse(entries, ["plugin"], '"plugin" must be a list, such as ["some-plugin"]')

  return entries.flatMap((raw: unknown, index): Listing[] => {
    try {
      const entry = valueAt(layer, [key, index], config.env)
      const [spec, options, ...rest]: unknown[] =
        key === "plugins" && isObject(entry) ? [entry.package, entry.options] : [entry].flat()
      if (owner !== "tfcode" && isSwitchOff(spec)) return []
      if (typeof spec !== "string" || rest.length > 0 || !(options === undefined || isObject(options))) {
        throw new Error('expected "spec" or ["spec", { options }]')
      }
      return [{ ...parseSpec(spec.trim(), layer.base, config.env), level, owner, source, spec, options }]
    } catch (error) {
      // Options may hold secrets, so the message repeats only the spec.
      const [name] = [raw].flat()
      return refuse(typeof name === "string" ? name : index + 1, ["plugin", index], (error as Error).message)
    }
  })
}

/** Of OpenCode's global files, only the last with a `plugin` list counts: it replaces the others' lists. */
export function globalPluginLayer({ layers }: Sources): Layer | undefined {
  return layers.findLast((layer) => isOpenCodeGlobal(layer) && layer.data.plugin !== undefined)
}

const isOpenCodeGlobal = ({ level, owner }: Layer): boolean => level === "global" && owner === "opencode"

/** Every listing, weakest source first. Within a level, config files come before folders. */
export function findListings(config: Sources, fail: (invalid: InvalidListing) => void): Listing[] {
  const scanned = pluginFolders(config)
  const layers = config.layers.filter((layer) => !isOpenCodeGlobal(layer) || layer === globalPluginLayer(config))
  return LEVELS.flatMap((level) => [
    ...layers.filter((layer) => layer.level === level).flatMap((layer) => listed(layer, "plugin", config, fail)),
    ...config.layers
      .filter((layer) => layer.level === level && layer.owner === "opencode")
      .flatMap((layer) => listed(layer, "plugins", config, fail)),
    ...scanned
      .filter((folder) => folder.level === level)
      .flatMap((folder) => {
        try {
          return scan(folder)
        } catch (error) {
          fail({ name: `folder ${folder.path}`, source: folder.path, cause: error })
          return []
        }
      }),
  ])
}

/** Whether a listing is the hub. A git install is the whole repository, whose root package has another name. */
export function isHub(listing: Target): boolean {
  return (
    listing.name === HUB_PACKAGE || (listing.kind === "path" && existsSync(join(listing.path, "packages/host/src/hub")))
  )
}

/** Whether OpenCode loads a listing by itself. It does not read our files and folders, which the hub loads. */
export const isLoadedByOpenCode = ({ owner }: Listing): boolean => owner !== "tfcode"

/** The entry through which OpenCode loads the hub, if it does. */
export function hubListing({ listings }: { listings: Listing[] }): Listing | undefined {
  return listings.find((listing) => isHub(listing) && isLoadedByOpenCode(listing))
}

/** Whether a listing is the hub or a builtin. */
export const isOurs = (listing: Target): boolean =>
  isHub(listing) || BUILTINS.some(({ module }) => module === listing.name)
