// The user's own checkout. Nothing here changes its files, index, HEAD or stash.

import { cpSync, existsSync, lstatSync, readFileSync, realpathSync, type Stats } from "node:fs"
import { dirname, join, relative, resolve } from "node:path"
import { type Env, entriesOf, findWorktree, type Git, gitIn, isWithin } from "@agent-perks/system"
import { workspacesFolder } from "./folder.ts"
import { isUnder, listOf } from "./trees.ts"

export interface Checkout {
  root: string
  /** The project's folder, from the root. */
  prefix: string
  head: string
  /** The folder that holds the objects, which linked worktrees share. */
  common: string
  indexFile: string
  git: Git
}

export function statAt(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false })
  } catch {
    // The path leads through a file.
    return undefined
  }
}

/** Where the files of a project's checkout start. Outside git, that is the folder itself. */
export function rootOf(directory: string): string {
  const real = realpathSync(directory)
  const root = findWorktree(real)
  return root === "/" ? real : root
}

/** There is none outside git, or before the first commit. */
export async function findCheckout(directory: string, env: Env): Promise<Checkout | undefined> {
  const real = realpathSync(directory)
  const root = findWorktree(real)
  if (root === "/") return undefined
  const git = gitIn(root, env)
  const asked = ["rev-parse", "--git-common-dir", "--git-path", "index", "--verify", "--quiet", "HEAD"]
  const [common = "", index = "", head] = (await git(asked, { accept: [1] })).split("\n")
  if (!head) return undefined
  return {
    root,
    prefix: relative(root, real),
    head,
    common: resolve(root, common),
    indexFile: resolve(root, index),
    git,
  }
}

export async function requireCheckout(directory: string, env: Env): Promise<Checkout> {
  const checkout = existsSync(directory) && (await findCheckout(directory, env))
  if (!checkout || checkout.prefix) throw new Error(`${directory} is no longer a git checkout`)
  return checkout
}

export interface Status {
  /** The files that differ from HEAD, or that git does not track. */
  changed: string[]
  /** Those of `changed` that may differ from the index too. */
  unstaged: string[]
  /** A folder that is ignored as a whole stands for all that is in it. */
  ignored: string[]
  /** Other repositories that lie inside this one, and that it does not track. */
  nested: string[]
  /** The files in which a merge has left conflicts. */
  unmerged: string[]
  /** The files that are there, and whose edits git is told to overlook, by the flag that does so. `changed` has them too. */
  overlooked: Record<string, string[]>
}

const OVERLOOKING = { "skip-worktree": /(?:^|\0)[Ss] ([^\0]+)/g, "assume-unchanged": /(?:^|\0)[hs] ([^\0]+)/g }

export async function statusOf({ git, root }: Checkout): Promise<Status> {
  const flags = [
    "--porcelain",
    "-z",
    "--no-renames",
    "--untracked-files=all",
    "--ignored=matching",
    "--ignore-submodules=all",
  ]
  const [listing, tagged] = await Promise.all([git(["status", ...flags]), git(["ls-files", "-z", "-v"])])
  const status: Status = { changed: [], unstaged: [], ignored: [], nested: [], unmerged: [], overlooked: {} }
  for (const entry of entriesOf(listing)) {
    const kind = entry.startsWith("!!") ? "ignored" : entry.endsWith("/") ? "nested" : "changed"
    status[kind].push(entry.slice(3).replace(/\/$/, ""))
    if (kind === "changed" && entry[1] !== " ") status.unstaged.push(entry.slice(3))
    if (/^(.?U|AA|DD)/.test(entry.slice(0, 2))) status.unmerged.push(entry.slice(3))
  }
  for (const [flag, pattern] of Object.entries(OVERLOOKING)) {
    const paths = [...tagged.matchAll(pattern)].map(([, path = ""]) => path)
    const present = paths.filter((path) => statAt(join(root, path))?.isDirectory() === false)
    if (present.length > 0) status.overlooked[flag] = present
    status.changed = status.changed.concat(present)
    status.unstaged = status.unstaged.concat(present)
  }
  return status
}

/** What a clone has to know about the checkout, besides its commit. */
export interface Survey extends Status {
  /** Why there can be no clone. */
  unsupported?: string
  submodules?: string[]
  /** Whether git stores some of the files through a filter. */
  hasFilters?: boolean
}

export async function surveyOf(checkout: Checkout, env: Env): Promise<Survey> {
  const { root, git } = checkout
  const [status, entries] = await Promise.all([statusOf(checkout), git(["ls-files", "-z", "--stage"])])
  const pathsOf = (pattern: RegExp): string[] => [...entries.matchAll(pattern)].map(([, path = ""]) => path)
  const attributes = pathsOf(/\t((?:[^\0]*\/)?\.gitattributes)(?=\0)/g).map((path) => join(root, path))
  // A virtual environment that git has not been told to ignore is no work of the user's, and has to be copied like any other.
  const environments = status.changed
    .filter((path) => path.endsWith("/pyvenv.cfg") && !entries.includes(`\t${path}\0`))
    .map((path) => dirname(path))
    .filter((folder) => existsSync(join(root, folder, "bin", "python")))
  const isOutside = (path: string): boolean => !environments.some((folder) => isUnder(path, folder))
  return {
    ...status,
    changed: status.changed.filter(isOutside),
    unstaged: status.unstaged.filter(isOutside),
    ignored: [...status.ignored.filter(isOutside), ...environments],
    nested: status.nested.filter(isOutside),
    submodules: pathsOf(/(?:^|\0)160000 [^\t]+\t([^\0]+)/g),
    hasFilters: attributes.some((file) => existsSync(file) && /^[^#\n]*\sfilter=/m.test(readFileSync(file, "utf8"))),
    ...(isWithin(workspacesFolder(env), root) && {
      unsupported: `the repository at ${root} holds the folder of the workspaces itself`,
    }),
  }
}

/**
 * Returns the tree of the files as they are now, by way of a copy of the index at `env.GIT_INDEX_FILE`. Only the `unstaged`
 * files are read.
 */
export async function snapshot(
  { git, indexFile }: Checkout,
  { unstaged, overlooked }: Status,
  env: Env,
): Promise<string> {
  // Git compares a file's time with that of the index, to tell whether it has to read the file again.
  if (existsSync(indexFile)) cpSync(indexFile, env.GIT_INDEX_FILE as string, { preserveTimestamps: true })
  for (const [flag, paths] of Object.entries(overlooked))
    await git(["update-index", `--no-${flag}`, "-z", "--stdin"], { env, stdin: listOf(paths) })
  await git(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], { env, stdin: listOf(unstaged) })
  return git(["write-tree"], { env })
}
