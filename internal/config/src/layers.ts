import { dirname, join, resolve } from "node:path"
import { type Env, folders, lineage } from "@agent-perks/system"
import { type Document, parseDocument, readText } from "./jsonc.ts"
import { fillBareReferences } from "./unquoted-env.ts"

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
  return /^(1|true)$/i.test(env.OPENCODE_DISABLE_PROJECT_CONFIG ?? "") ? [] : lineage(directory, worktree)
}

/** Every local source that exists, weakest first. At each level OpenCode's file lies just beneath ours. */
export function readLayers(place: Place): Layer[] {
  const { directory, env } = place
  const [ours, theirs] = [folders(env), folders(env, "opencode")]
  const projects = projectFolders(place)

  function parse(level: Level, owner: Owner, source: string, text: string | undefined, base: string): Layer[] {
    if (text === undefined) return []
    return [{ ...parseDocument(source, fillBareReferences(text, env), owner !== "tfcode"), level, owner, base }]
  }
  const file = (level: Level, owner: Owner, path: string): Layer[] =>
    parse(level, owner, path, readText(path, owner !== "tfcode"), dirname(path))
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
