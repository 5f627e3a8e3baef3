// Changes the user's files. All that needs room on the disk is written beside them first, and renames then put it in place.

import { chmodSync, mkdirSync, readdirSync, renameSync, rmdirSync, rmSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import { ancestors, type Git } from "@agent-perks/system"
import { type Checkout, statAt } from "../checkout.ts"
import { type Entry, listed, writeEntries } from "../trees.ts"
import { Refusal } from "./refusal.ts"

/** One file's part in a swap, with the signatures of the user's file and of the new one. Either may not exist. */
export type Move = { path: string } & Partial<Record<"old" | "fresh", string>>

export interface Swap {
  root: string
  /** A folder in the checkout, since a rename stays within one file system. */
  scratch: string
  moves: Move[]
}

/** The paths from `root` down to `path`, without `root` itself. */
const stepsTo = (root: string, path: string): string[] => ancestors(join(root, path), root).slice(1)

/** A rename keeps this, and a write changes it. A folder has none. */
export function signatureOf(path: string): string | undefined {
  const found = statAt(path)
  return found?.isDirectory() === false ? `${found.mode} ${found.size} ${found.mtimeMs}` : undefined
}

/** The first step on the way to `path` that is no folder. A link on the way is not followed, as git would not follow it. */
const reach = (root: string, path: string): string =>
  stepsTo(root, path).find((step) => !statAt(step)?.isDirectory()) ?? join(root, path)

const signatureIn = (root: string, path: string): string | undefined =>
  reach(root, path) === join(root, path) ? signatureOf(join(root, path)) : undefined

const filesIn = (folder: string): string[] =>
  readdirSync(folder, { recursive: true, withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? [] : join(entry.parentPath, entry.name),
  )

/** Refuses if a file that git does not know, such as an ignored one, would have to make room. */
function refuseIfInTheWay(root: string, entries: Entry[]): void {
  // Where letter case is ignored, a file that is only renamed seems to be in the way of its new name.
  const identityOf = (file: string): string => `${statAt(file)?.ino} ${file.toLowerCase()}`
  const leaving = new Set(entries.flatMap(({ path, after }) => (after ? [] : identityOf(join(root, path)))))
  const found = entries
    .flatMap(({ path, before }) => (before ? [] : reach(root, path)))
    .flatMap((file) => (statAt(file)?.isDirectory() ? filesIn(file) : statAt(file) ? file : []))
    .flatMap((file) => (leaving.has(identityOf(file)) ? [] : relative(root, file)))
  const paths = [...new Set(found)]
  if (paths.length > 0)
    throw new Refusal(
      "in-the-way",
      `It would overwrite what git does not track: ${listed(paths)}. Move that away first.`,
      paths,
    )
}

/** Refuses if a file that is to be replaced is no longer as the merge has read it. */
async function refuseIfEdited(git: Git, entries: Entry[], scratch: string): Promise<void> {
  const env = { GIT_INDEX_FILE: join(scratch, "old-index") }
  await writeEntries(git, entries, "before", env)
  const listing = await git(["update-index", "--refresh"], { env, accept: [1] })
  const paths = listing.split(/: needs update\n?/).filter(Boolean)
  if (paths.length > 0) throw new Refusal("edited", `${listed(paths)} changed meanwhile. Try again.`, paths)
}

/** Writes the new side of each entry into `folder`, with the line endings that it is to have in the checkout. */
export async function writeNewFiles(git: Git, entries: Entry[], folder: string): Promise<void> {
  const env = { GIT_INDEX_FILE: `${folder}-index` }
  await writeEntries(git, entries, "after", env)
  await git(["checkout-index", "--all", `--prefix=${folder}/`], { env })
}

export const freshFile = (scratch: string, path: string): string => join(scratch, "new", path)

/** Writes the new files into `scratch`, and returns the moves without the signatures of those. It changes none of the user's. */
export async function prepareSwap({ git, root }: Checkout, entries: Entry[], scratch: string): Promise<Move[]> {
  refuseIfInTheWay(root, entries)
  const moves = entries.map(({ path, before }) => ({ path, old: before && signatureIn(root, path) }))
  const present = entries.filter((_, index) => moves[index]?.old)
  const steps = [refuseIfEdited(git, present, scratch), writeNewFiles(git, entries, join(scratch, "new"))]
  // Both have to end before a failure has `scratch` removed.
  await Promise.allSettled(steps)
  await Promise.all(steps)
  for (const { path, before, after } of present) {
    // Git knows only whether a file is executable. One that was private stays so.
    if (before?.mode === after?.mode && after?.mode.startsWith("100"))
      chmodSync(freshFile(scratch, path), statAt(join(root, path))?.mode ?? 0o644)
  }
  return moves
}

function moveTo(from: string, to: string): void {
  if (statAt(to)?.isDirectory() && filesIn(to).length === 0) rmSync(to, { recursive: true })
  mkdirSync(dirname(to), { recursive: true })
  renameSync(from, to)
}

/** Removes the folders that have held nothing but these files. */
function removeEmptyFolders(root: string, moves: Move[]): void {
  for (const folder of moves.flatMap(({ path }) => stepsTo(root, dirname(path)).reverse())) {
    try {
      if (folder !== process.cwd()) rmdirSync(folder)
    } catch {
      // The folder still holds something, or has gone already.
    }
  }
}

const oldFile = (scratch: string, index: number): string => join(scratch, `old-${index}`)

/** Swaps the files, and confirms that each is in its place. After a throw or a kill, `takeBack` has to follow. */
export function swapFiles({ root, scratch, moves }: Swap): void {
  const deletionsFirst = [...moves.entries()].sort(
    ([, a], [, b]) => Number(Boolean(a.fresh)) - Number(Boolean(b.fresh)),
  )
  for (const [index, { path, old, fresh }] of deletionsFirst) {
    if (old) renameSync(join(root, path), oldFile(scratch, index))
    if (old ? signatureOf(oldFile(scratch, index)) !== old : signatureOf(reach(root, path)))
      throw new Refusal("edited", `${path} changed meanwhile. Try again.`, [path])
    if (fresh) moveTo(freshFile(scratch, path), join(root, path))
  }
  const missing = moves.find(({ path, fresh }) => fresh && fresh !== signatureOf(join(root, path)))
  if (missing) throw new Error(`${missing.path} did not arrive as it was written`)
  removeEmptyFolders(
    root,
    moves.filter(({ fresh }) => !fresh),
  )
}

/**
 * Undoes a swap from wherever it has stopped, and can be repeated. A new file that has been edited since gives way only if
 * `mayGo` says so. It returns the paths whose old file could not be put back, each with where that is.
 */
export function takeBack({ root, scratch, moves }: Swap, mayGo: (path: string) => boolean): [string, string][] {
  const arrived = moves.filter(({ path, fresh }) => fresh && !signatureOf(freshFile(scratch, path)))
  for (const { path, fresh } of arrived) {
    const found = signatureIn(root, path)
    if (found && (found === fresh || mayGo(path))) moveTo(join(root, path), freshFile(scratch, path))
  }
  removeEmptyFolders(
    root,
    arrived.filter(({ old }) => !old),
  )
  return moves.flatMap(({ path }, index): [string, string][] => {
    if (!statAt(oldFile(scratch, index))) return []
    const there = reach(root, path)
    const isTaken = statAt(there)?.isDirectory() ? filesIn(there).length > 0 : statAt(there)
    if (isTaken) return [[path, oldFile(scratch, index)]]
    moveTo(oldFile(scratch, index), join(root, path))
    return []
  })
}
