import { existsSync } from "node:fs"
import { dirname, join } from "node:path"
import {
  ConfigError,
  type Document,
  locate,
  merge,
  type PerksConfig,
  parseSettings,
  readDocument,
  resolvePath,
  valueAt,
} from "@agent-perks/config"
import { ancestors, folders } from "@agent-perks/system"
import { z } from "zod"
import { projectRoots } from "./project/roots.ts"
import { type Settings, settingsSchema } from "./settings.ts"

const FILE = "vibeguard.config.json"

function findFile({ directory, worktree, env }: PerksConfig): string | undefined {
  if (env.OPENCODE_VIBEGUARD_CONFIG) {
    const named = resolvePath(env.OPENCODE_VIBEGUARD_CONFIG, directory, env)
    if (!existsSync(named)) throw new ConfigError(`OPENCODE_VIBEGUARD_CONFIG names ${named}, which does not exist`)
    return named
  }
  const [root, ...others] = projectRoots({ directory, worktree, env })
  const project = [...ancestors(directory, root).reverse(), ...others]
  const user = (["opencode", "tfcode"] as const).flatMap((app) => [
    folders(env, app).config,
    join(folders(env).home, ".config", app),
  ])
  return [...project.flatMap((folder) => [folder, join(folder, ".opencode")]), ...user]
    .map((folder) => join(folder, FILE))
    .find((file) => existsSync(file))
}

/** Reads the first config file found. The `vibeguard` section of `tfcode.json`, and then `options`, override it. */
export function loadSettings(config: PerksConfig, options?: object): { settings: Settings; file?: string } {
  const file = findFile(config)
  let own: unknown = {}
  if (file) {
    const document = readDocument(file) as Document
    own = valueAt({ ...document, base: dirname(file) }, [], config.env)
    // The file is validated on its own first, so that an error names this file.
    parseSettings(settingsSchema, own, (path) => locate(document, path))
  }
  const settings = config.section(
    "vibeguard",
    z.preprocess((section) => merge(own, section), settingsSchema),
    options,
  )
  settings.debug ||= !/^(?:0|false|)$/i.test(config.env.OPENCODE_VIBEGUARD_DEBUG ?? "")
  return { settings, file }
}
