// Keeps commands from the protected files. One that exists is mounted read-only. Linux can mount nothing where there is no file,
// nor over a link, and a placeholder would show in the project. So those places are watched, and what appears there is set aside.

import {
  cpSync,
  existsSync,
  type FSWatcher,
  globSync,
  lstatSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  watch,
} from "node:fs"
import { basename, dirname, join, resolve } from "node:path"
import { PROTECTED_NAMES, protectedPaths } from "@agent-perks/builtin/protected-files"
import { type PerksConfig, readText } from "@agent-perks/config"
import {
  ancestors,
  type Env,
  entriesOf,
  folders,
  gitIn,
  isWithin,
  makePrivateFolder,
  realTarget,
} from "@agent-perks/system"
import { setAsideFolder } from "./own-folders.ts"
import type { Policy } from "./policy.ts"
import { ALTERNATES, submoduleFolders } from "./repository.ts"

export interface Protection {
  frozen: string[]
  /** Each watched place, with the target of the link that is there, or `undefined` if nothing is. */
  watched: Map<string, string | undefined>
}

/** The parts of a git folder that make git run a program, or look for its settings or objects elsewhere. */
const GIT_PARTS = ["config", "config.worktree", "hooks", "commondir", "gitdir", ALTERNATES]

/** These run at the user's next login. They matter if the project is the home folder itself. */
const START_UP =
  ".profile .bashrc .bash_profile .bash_login .zshenv .zprofile .zshrc .config/fish .config/systemd .config/autostart Library/LaunchAgents"

export const SETTINGS_NAMES: readonly string[] = PROTECTED_NAMES.filter((name) => name !== ".git")

/** The committed settings of the project's other folders. */
async function nestedSettings(root: string, env: Env): Promise<string[]> {
  const patterns = SETTINGS_NAMES.flatMap((name) => [`:(glob)**/${name}`, `:(glob)**/${name}/**`])
  const listing = gitIn(root, env)(["ls-files", "-z", "--", ...patterns], { timeoutMs: 30_000 })
  const files = await listing.then(entriesOf, () => [])
  const top = (file: string): string | undefined =>
    ancestors(join(root, file), root).find((path) => path !== root && SETTINGS_NAMES.includes(basename(path)))
  return files.flatMap((file) => top(file) ?? []).filter((path) => existsSync(path))
}

function gitParts({ gitFolders }: Policy): string[] {
  const others = gitFolders.flatMap((cwd) => [
    ...globSync("worktrees/*/HEAD", { cwd }).map((file) => join(cwd, dirname(file))),
    ...submoduleFolders(cwd),
  ])
  // A submodule's `.git` is a file that names its git folder.
  const links = others.flatMap((folder) => {
    const tree = /^\s*worktree = "?([^"\n]+)/m.exec(readText(join(folder, "config"), true) ?? "")?.[1]
    return tree ? resolve(folder, tree, ".git") : []
  })
  return [...links, ...[...gitFolders, ...others].flatMap((folder) => GIT_PARTS.map((part) => join(folder, part)))]
}

/** `null` stands for a file or a folder. */
function linkAt(path: string): string | null | undefined {
  try {
    const found = lstatSync(path, { throwIfNoEntry: false })
    return found && (found.isSymbolicLink() ? readlinkSync(path) : null)
  } catch {
    // The path leads through a file.
    return undefined
  }
}

export async function findProtection(config: PerksConfig, policy: Policy, env: Env): Promise<Protection> {
  const { root, writable, gitFolders } = policy
  const named = [
    ...ancestors(realTarget(config.directory), root).flatMap((folder) =>
      SETTINGS_NAMES.map((name) => join(folder, name)),
    ),
    ...START_UP.split(" ").map((name) => join(realTarget(folders(env).home), name)),
    ...gitParts(policy),
  ]
  const found = (await Promise.all([protectedPaths({ ...config, env }), nestedSettings(root, env)])).flat()
  const all = [...new Set([...named, ...named.map(realTarget), ...found])].filter(
    (path) =>
      writable.some((folder) => isWithin(path, folder)) &&
      // Commands have to commit, and may start a repository where there is none.
      !gitFolders.includes(path) &&
      !(basename(path) === ".git" && !existsSync(path)),
  )
  const topmost = all.filter((path) => !all.some((other) => other !== path && isWithin(path, other)))
  const places = topmost.map((path) => [path, linkAt(path)] as const)
  return {
    frozen: places.flatMap(([path, link]) => (link === null ? path : [])),
    watched: new Map(places.flatMap(([path, link]) => (link === null ? [] : [[path, link]]))),
  }
}

export const changedPlaces = ({ watched }: Protection): string[] =>
  [...watched].flatMap(([path, link]) => (linkAt(path) === link ? [] : path))

/** Puts a watched place back as it was. What was there is kept, in case it was the user's after all, and its new path is returned. */
export function setAside({ watched }: Protection, path: string, env: Env): string {
  const folder = join(setAsideFolder(env), `${new Date().toISOString()}-${process.pid}`)
  const kept = join(folder, basename(path))
  makePrivateFolder(folder)
  try {
    cpSync(path, kept, { recursive: true, verbatimSymlinks: true })
  } catch {
    // A command is still changing it, or has made it unreadable. It must go all the same.
  }
  rmSync(path, { recursive: true, force: true, maxRetries: 3 })
  const link = watched.get(path)
  if (link !== undefined) symlinkSync(link, path)
  return kept
}

/** Calls `onChange` as soon as a watched place may have changed, because OpenCode 2 loads new settings and plugins at once. */
export function watchPlaces({ watched }: Protection, onChange: () => void): () => void {
  const names = new Set([...watched.keys()].map((path) => basename(path)))
  const watchers = [...new Set([...watched.keys()].map(dirname))].flatMap((folder): FSWatcher | [] => {
    try {
      return watch(folder, { persistent: false }, (_, name) => names.has(name ?? "") && onChange()).on(
        "error",
        () => {},
      )
    } catch {
      // The folder does not exist, or the system has no watch left. The check after each command remains.
      return []
    }
  })
  return () => {
    for (const watcher of watchers) watcher.close()
  }
}
