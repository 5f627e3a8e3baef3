import { dirname, join, resolve } from "node:path"
import { ancestors, type Env, folders } from "@agent-perks/system"
import { type Document, parseDocument, readSettingsText, readText } from "./jsonc.ts"
import { fillUnquotedEnv } from "./unquoted-env.ts"

/** Where settings come from, weakest first. */
export const LEVELS = ["remote", "global", "custom", "project", "directory", "inline", "managed"] as const
export type Level = (typeof LEVELS)[number]

/** Whose source it is. OpenCode loads the `plugin` list of its own sources and of shared ones. */
export type Owner = "tfcode" | "opencode" | "shared"

export interface Layer extends Document {
  level: Level
  owner: Owner
  /** What relative paths in it start from. */
  base: string
}

export interface Place {
  directory: string
  worktree: string
  env: Env
}

/** The folders from the work tree's root down to the project, unless project settings are switched off. */
export function projectFolders({ directory, worktree, env }: Place): string[] {
  return /^(1|true)$/i.test(env.OPENCODE_DISABLE_PROJECT_CONFIG ?? "") ? [] : ancestors(directory, worktree)
}

/** An environment in which only the user's and the machine's settings are read. */
export const withoutProjectConfig = (env: Env): Env => ({ ...env, OPENCODE_DISABLE_PROJECT_CONFIG: "1" })

/** Every local source that exists, weakest first. At each level our file overrides OpenCode's. */
export function readLayers(place: Place): Layer[] {
  const { directory, env } = place
  const [ours, theirs] = [folders(env), folders(env, "opencode")]
  const projects = projectFolders(place)

  function parse(level: Level, owner: Owner, source: string, text: string | undefined, base: string): Layer[] {
    if (text === undefined) return []
    return [{ ...parseDocument(source, fillUnquotedEnv(text, env), owner !== "tfcode"), level, owner, base }]
  }
  const file = (level: Level, owner: Owner, path: string): Layer[] =>
    parse(level, owner, path, owner === "tfcode" ? readSettingsText(path) : readText(path, true), dirname(path))
  const pair = (level: Level, owner: Owner, folder: string): Layer[] =>
    [".json", ".jsonc"].flatMap((extension) => file(level, owner, join(folder, owner + extension)))

  return [
    ...file("global", "opencode", join(theirs.config, "config.json")),
    ...pair("global", "opencode", theirs.config),
    ...pair("global", "tfcode", ours.config),
    ...(env.OPENCODE_CONFIG ? file("custom", "shared", resolve(directory, env.OPENCODE_CONFIG)) : []),
    ...projects.flatMap((folder) => [...pair("project", "opencode", folder), ...pair("project", "tfcode", folder)]),
    ...[...new Set([ours.home, ...projects])].flatMap((folder) => [
      ...pair("directory", "opencode", join(folder, ".opencode")),
      ...pair("directory", "tfcode", join(folder, ".tfcode")),
    ]),
    ...(env.OPENCODE_CONFIG_DIR ? pair("directory", "opencode", resolve(directory, env.OPENCODE_CONFIG_DIR)) : []),
    ...parse("inline", "shared", "OPENCODE_CONFIG_CONTENT", env.OPENCODE_CONFIG_CONTENT, directory),
    ...pair("managed", "opencode", theirs.managed),
    ...pair("managed", "tfcode", ours.managed),
  ]
}

/** The names of the files and folders that hold a project's settings, plugins, tools, agents and commands. */
export const CONFIG_NAMES: readonly string[] = ["tfcode", "opencode"]
  .flatMap((app) => [`.${app}`, `${app}.json`, `${app}.jsonc`])
  .concat("tui.json", "tui.jsonc")

/** The places outside a project that settings and plugins are read from, whether or not they exist. */
export function userConfigPaths({ directory, env }: Place): string[] {
  const named = [env.OPENCODE_CONFIG, env.OPENCODE_CONFIG_DIR, env.OPENCODE_TUI_CONFIG]
  return [
    ...(["tfcode", "opencode"] as const).flatMap((app) => {
      const { home, config, managed, data } = folders(env, app)
      // A login in auth.json can bring a remote config, and .npmrc says where plugins are installed from.
      return [config, join(home, ".config", app), managed, join(data, "auth.json"), join(home, ".npmrc")]
    }),
    ...named.flatMap((path) => (path ? resolve(directory, path) : [])),
  ]
}

/** The folders where installed plugins and our own state are kept. */
export const installedPaths = (env: Env): string[] => [
  folders(env).state,
  folders(env).cache,
  folders(env, "opencode").cache,
]

/** The top of the project: its git work tree, or outside one, the folder itself. */
export const projectRoot = ({ directory, worktree }: Place): string => (worktree === "/" ? directory : worktree)
