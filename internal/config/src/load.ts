import { resolve } from "node:path"
import { dig, type Env, findWorktree, type KeyPath } from "@agent-perks/system"
import type { z } from "zod"
import { locate } from "./jsonc.ts"
import { type Layer, type Place, readLayers } from "./layers.ts"
import { type Perk, type PerkSetting, readPerks } from "./perks.ts"
import { merge, valueAt } from "./references.ts"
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

export interface PerksConfig extends Place {
  /** Weakest first. */
  layers: Layer[]
  /** Only the perks that some source sets. */
  perks: Map<Perk, PerkSetting>
  warnings: string[]
  /** The strongest source that has this key. */
  origin(path: KeyPath): Layer | undefined
  /** A top-level key, merged across sources and then with a plugin's `options`, and parsed. Absent, it is `{}`. */
  section<Schema extends z.ZodType>(key: string, schema: Schema, options?: object): z.output<Schema>
}

/**
 * Reads every source of settings for a project. Throws a `ConfigError` that names file, line and cause.
 *
 * @example
 * const config = await loadConfig({ directory })
 * const { port } = config.section("gateway", z.strictObject({ port: z.int().default(8644) }))
 */
export async function loadConfig(options: ConfigOptions): Promise<PerksConfig> {
  const directory = resolve(options.directory)
  const given = options.env ?? process.env
  const remotes = options.wellKnown
    ? [options.wellKnown].flat().map((url): Remote => ({ url, owner: "tfcode", env: {} }))
    : remotesFromLogins(given)
  const env: Env = remotes.length > 0 ? Object.assign({}, given, ...remotes.map((remote) => remote.env)) : given
  const place = { directory, worktree: options.worktree ?? findWorktree(directory), env }

  const warnings: string[] = []
  const warn = (message: string): void => void warnings.push(message)
  const layers = [
    ...(await Promise.all(remotes.map((remote) => readRemote(remote, place, warn)))),
    ...readLayers(place),
  ]
  const origin = (path: KeyPath): Layer | undefined => layers.findLast(({ data }) => dig(data, path) !== undefined)

  return {
    ...place,
    layers,
    warnings,
    origin,
    perks: readPerks(layers, env, warn),
    section(key, schema, listed) {
      // A missing key is blamed on whichever source has its nearest parent.
      function where(path: KeyPath): string {
        const layer = origin([key, ...path])
        if (dig(listed, path) !== undefined && (path.length > 0 || !layer)) return "the plugin's options"
        if (layer) return locate(layer, [key, ...path])
        return path.length > 0 ? where(path.slice(0, -1)) : "tfcode.json"
      }
      const value = [...layers.map((layer) => valueAt(layer, [key], env)), listed].reduce(merge, {})
      return parseSettings(schema, value, where, [key])
    },
  }
}
