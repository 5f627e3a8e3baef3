// Finds and removes the entries that make OpenCode load the hub, the picker or a builtin.

import { existsSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { isOurs, parseSpec, readEditable, readPackageJson, removeItem } from "@agent-perks/config"
import { ancestors, type Env, findWorktree, folders, isObject, openStore, type Store } from "@agent-perks/system"

const FILES = ["opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc"]
/** Our packages by name, and where an install of ours was, since it may have been removed already. */
const OUR_NAME = /^(agent-perks|@agent-perks\/[\w-]+)$/
const OUR_INSTALL = /[\\/]node_modules[\\/](perks|agent-perks|@agent-perks)([\\/]|$)/

/** The projects in which `perks init` has listed the hub. */
export const initialisedProjects = (env: Env): Store<{ directories: string[] }> =>
  openStore({
    file: join(folders(env).state, "projects.json"),
    version: 1,
    empty: () => ({ directories: [] }),
    parse(stored) {
      const directories = isObject(stored) && stored.directories
      if (!Array.isArray(directories)) throw new Error("directories must be a list")
      return { directories: directories.map(String) }
    },
    report: console.error,
  })

/** OpenCode's config files: the user's, and those of these projects. */
export function configFiles(env: Env, directories: string[]): string[] {
  const { home, config } = folders(env, "opencode")
  const projects = directories.flatMap((directory) => ancestors(directory, findWorktree(directory)))
  const places = [
    config,
    join(home, ".opencode"),
    env.OPENCODE_CONFIG_DIR,
    ...projects.flatMap((folder) => [folder, join(folder, ".opencode")]),
  ]
  const files = [
    join(config, "config.json"),
    ...places.flatMap((folder) => (folder ? FILES.map((name) => join(folder, name)) : [])),
    env.OPENCODE_CONFIG,
    env.OPENCODE_TUI_CONFIG,
  ]
  return [...new Set(files.flatMap((file) => (file && existsSync(file) ? resolve(file) : [])))]
}

function isOurEntry(spec: string, base: string, env: Env): boolean {
  try {
    const target = parseSpec(spec, base, env)
    if (isOurs(target) || OUR_NAME.test(target.name)) return true
    if (target.kind !== "path") return false
    if (!existsSync(target.path)) return OUR_INSTALL.test(target.path)
    // The picker is a file in the hub's `src` or `dist`.
    return OUR_NAME.test(readPackageJson(dirname(dirname(target.path)))?.name ?? "")
  } catch {
    // OpenCode accepts specs that we cannot parse, and we write none of those.
    return false
  }
}

/** Removes our entries from one file, and returns their specs. */
export function removeEntries(file: string, env: Env): string[] {
  const data = readEditable(file)?.data ?? {}
  return ["plugin", "plugins"].flatMap((key) => {
    const entries: unknown[] = Array.isArray(data[key]) ? data[key] : []
    const specs = entries.map((entry) => (isObject(entry) ? entry.package : [entry].flat()[0]))
    const ours = [...specs.entries()].filter(
      ([, spec]) => typeof spec === "string" && isOurEntry(spec, dirname(file), env),
    )
    for (const [index] of ours.toReversed()) removeItem(file, key, index)
    return ours.map(([, spec]) => String(spec))
  })
}
