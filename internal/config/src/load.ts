import { resolve } from "node:path"
import type { PluginOptions } from "@agent-perks/core"
import { dig, type Env, findWorktree, isUnattended, type KeyPath, messageOf } from "@agent-perks/system"
import type { z } from "zod"
import { BUILTINS } from "./catalog.ts"
import { locate } from "./jsonc.ts"
import { type Layer, type Place, readLayers } from "./layers.ts"
import { findListings, type InvalidListing, isLoadedByOpenCode, type Listing } from "./listings.ts"
import { readPerks } from "./perks.ts"
import { filesNamedIn, merge, valueAt } from "./references.ts"
import { type Remote, readRemote, remotesFromLogins } from "./remote.ts"
import { parseSettings } from "./schema.ts"

export interface ConfigOptions {
  directory: string
  /** Default: the git work tree around `directory`. */
  worktree?: string
  /** Default: `process.env`. */
  env?: Env
  /** Base URLs that serve `/.well-known/opencode`. Default: those that the user has logged in to. */
  wellKnown?: string | readonly string[]
}

export interface BuiltinState {
  /**
   * Whether it is on in this process. Its perk decides. If no source sets that, a builtin is on when some `plugin` list names it,
   * and in an unattended run also when its guard is `inEveryRun`.
   */
  on: boolean
  /** What `on` is in an unattended run. A process that prepares, checks or reports on such work asks this. */
  inRuns: boolean
  /** What its perk is set to, if any source sets it. */
  perk?: boolean
  /** The file or variable that decides `on`. */
  source?: string
  /** From `["package", { … }]`. Pass them to `section`. */
  options?: PluginOptions
  listings: Listing[]
}

export interface PerksConfig extends Place {
  /** Weakest first. */
  layers: Layer[]
  /** Every plugin that some source asks for, weakest source first. */
  listings: Listing[]
  invalidListings: InvalidListing[]
  /** Whether a builtin is on, and with what options. Nothing else decides that. */
  builtin(perk: string): BuiltinState
  warnings: string[]
  /** Every file that some source names with `{file:…}`, whether or not it exists. */
  referencedFiles(): string[]
  /** The strongest source that has this key. */
  origin(path: KeyPath): Layer | undefined
  /** A top-level key, merged across sources and then with a plugin's `options`, and parsed. Absent, it is `{}`. */
  section<Schema extends z.ZodType>(key: string, schema: Schema, options?: object): z.output<Schema>
}

/** Fills in the defaults of where to look for settings. */
export function placeOf({ directory, worktree = findWorktree(directory), env = process.env }: ConfigOptions): Place {
  return { directory: resolve(directory), worktree, env }
}

/**
 * Reads every source of settings for a project. Throws a `ConfigError` that names file, line and cause.
 *
 * @example
 * const config = await loadConfig({ directory })
 * const { port } = config.section("gateway", z.strictObject({ port: z.int().default(8644) }))
 */
export async function loadConfig(options: ConfigOptions): Promise<PerksConfig> {
  const { env: given, ...location } = placeOf(options)
  const remotes = options.wellKnown
    ? [options.wellKnown].flat().map((url): Remote => ({ url, owner: "tfcode", env: {} }))
    : remotesFromLogins(given)
  const env: Env = remotes.length > 0 ? Object.assign({}, given, ...remotes.map((remote) => remote.env)) : given
  const place = { ...location, env }
  const warnings: string[] = []
  const remote = await Promise.all(remotes.map((one) => readRemote(one, place, (message) => warnings.push(message))))
  return readConfig(place, remote, warnings)
}

/** The config as the local files have it now. Remote sources are not fetched again. */
export function rereadConfig({ directory, worktree, env, layers }: PerksConfig): PerksConfig {
  return readConfig(
    { directory, worktree, env },
    layers.filter(({ level }) => level === "remote"),
    [],
  )
}

/** Like `rereadConfig`, but it returns the message of an error that keeps the files from being read. */
export function tryReread(loaded: PerksConfig): PerksConfig | string {
  try {
    return rereadConfig(loaded)
  } catch (error) {
    return messageOf(error)
  }
}

function readConfig(place: Place, remote: Layer[], warnings: string[]): PerksConfig {
  const layers = [...remote, ...readLayers(place)]
  const perks = readPerks(layers, place.env, (message) => warnings.push(message))
  const invalidListings: InvalidListing[] = []
  const listings = findListings({ ...place, layers }, (invalid) => invalidListings.push(invalid))
  const origin = (path: KeyPath): Layer | undefined => layers.findLast(({ data }) => dig(data, path) !== undefined)

  return {
    ...place,
    layers,
    listings,
    invalidListings,
    warnings,
    origin,
    referencedFiles: () => layers.flatMap((layer) => filesNamedIn(layer, place.env)),
    builtin(perk) {
      const setting = perks.get(perk)
      const { module, guard } = BUILTINS.find((builtin) => builtin.perk === perk) ?? {}
      const named = listings.filter(({ name }) => name === module)
      const [ours, theirs] = [
        named.findLast((listing) => !isLoadedByOpenCode(listing)),
        named.findLast(isLoadedByOpenCode),
      ]
      const chosen = setting?.on ?? named.length > 0
      const inRuns = setting?.on ?? (chosen || guard?.inEveryRun === true)
      return {
        on: isUnattended(place.env) ? inRuns : chosen,
        inRuns,
        perk: setting?.on,
        source: setting?.source ?? (ours ?? theirs)?.source,
        options: ours?.options ?? theirs?.options,
        listings: named,
      }
    },
    section(key, schema, listed) {
      // An error about a missing key names whichever source has that key's nearest parent.
      function where(path: KeyPath): string {
        const layer = origin([key, ...path])
        if (dig(listed, path) !== undefined && (path.length > 0 || !layer)) return "the plugin's options"
        if (layer) return locate(layer, [key, ...path])
        return path.length > 0 ? where(path.slice(0, -1)) : "tfcode.json"
      }
      const value = [...layers.map((layer) => valueAt(layer, [key], place.env)), listed].reduce(merge, {})
      return parseSettings(schema, value, where, [key])
    },
  }
}
