// Files that git stores through a filter, such as Git LFS or git-crypt. No filter runs in a clone, where the agent could steer it and
// would need its key. The user's own repository converts each file, on the way in and on the way back.

import { existsSync, lstatSync, rmSync } from "node:fs"
import { join } from "node:path"
import { entriesOf, type Git } from "@agent-perks/system"
import type { Checkout } from "./checkout.ts"
import { mirror } from "./copies.ts"
import { changedEntries, listOf } from "./trees.ts"

/** The user's attributes decide, since the agent can change the clone's. */
export async function withFilter({ git }: Pick<Checkout, "git">, paths: string[]): Promise<string[]> {
  const answers = await git(["check-attr", "-z", "--stdin", "filter"], { stdin: listOf(paths) })
  return [...answers.matchAll(/([^\0]+)\0filter\0([^\0]*)\0/g)].flatMap(([, path = "", value = ""]) =>
    ["unspecified", "unset"].includes(value) ? [] : path,
  )
}

export interface Filled {
  /** Git in the clone, with the index `index` and the objects in `gitFolder`. */
  git: Git
  tree: string
  index: string
  gitFolder: string
  commit: string
}

/**
 * Gives each filtered file of a clone its real content. Git there is told to overlook these files, so that the agent does not commit
 * in the clear what has to be stored encrypted. `changed` are the user's files that differ from HEAD.
 */
export async function showFiltered(checkout: Checkout, clone: Filled, changed: string[]): Promise<void> {
  const { git, tree, index, gitFolder, commit } = clone
  const isFile = (top: string, path: string): boolean =>
    existsSync(join(top, path)) && lstatSync(join(top, path)).isFile()
  const paths = (await withFilter(checkout, entriesOf(await git(["ls-files", "-z"])))).filter((path) =>
    isFile(tree, path),
  )
  const differing = new Set([...changed, ...(await changedEntries(git, checkout.head, commit)).map(({ path }) => path)])
  // A copy of the user's file needs no download, and none is made for a file that the user has left as a pointer.
  const isCopied = (path: string): boolean => !differing.has(path) && isFile(checkout.root, path)
  for (const path of paths) {
    // Git would leave a file alone that is as the index has it.
    rmSync(join(tree, path))
    if (isCopied(path)) await mirror(path, { from: checkout.root, to: tree })
  }
  await checkout.git(["checkout-index", `--prefix=${tree}/`, "-z", "--stdin"], {
    stdin: listOf(paths.filter((path) => !isCopied(path))),
    env: { GIT_INDEX_FILE: index, GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(gitFolder, "objects")) },
  })
  await git(["update-index", "--skip-worktree", "-z", "--stdin"], { stdin: listOf(paths) })
}

/** Has git notice the filtered files that were touched after the time `since`. Call this before the files are staged. */
export async function noticeFiltered(checkout: Checkout, git: Git, tree: string, since: number): Promise<void> {
  const paths = await withFilter(checkout, entriesOf(await git(["ls-files", "-z"])))
  const isTouched = (path: string): boolean =>
    // A file that is in neither place is one that a sparse checkout leaves out.
    existsSync(join(tree, path)) ? lstatSync(join(tree, path)).ctimeMs >= since : existsSync(join(checkout.root, path))
  await git(["update-index", "--no-skip-worktree", "-z", "--stdin"], { stdin: listOf(paths.filter(isTouched)) })
}

/** The staged tree `files`, with each filtered file that differs from `start` as the user's repository stores it. */
export async function storeFiltered(
  checkout: Checkout,
  git: Git,
  tree: string,
  start: string,
  files: string,
): Promise<string> {
  const written = (await changedEntries(git, start, files)).filter(({ after }) => after?.mode.startsWith("100"))
  const filtered = new Set(
    await withFilter(
      checkout,
      written.map(({ path }) => path),
    ),
  )
  let stdin = ""
  for (const { path, after } of written.filter((entry) => filtered.has(entry.path)))
    stdin += `${after?.mode} ${await checkout.git(["hash-object", "-w", `--path=${path}`, "--", join(tree, path)])}\t${path}\0`
  await git(["update-index", "-z", "--index-info"], { stdin })
  return git(["write-tree"])
}

/** Whether the commits up to `commit` that are not `known` hold a filtered file, which they then hold in the clear. */
export async function holdsFiltered(checkout: Checkout, git: Git, commit: string, known: string[]): Promise<boolean> {
  const stdin = [commit, ...known.map((other) => `^${other}`), ""].join("\n")
  const listing = ["log", "--format=", "--name-only", "--no-renames", "-m", "-z", "--ignore-missing", "--stdin"]
  return (await withFilter(checkout, entriesOf(await git(listing, { stdin })))).length > 0
}
