// Changes the user's files. All that needs room on the disk is written beside them first, and renames then put it in place.

import { lstatSync, readdirSync, renameSync, rmdirSync, type Stats } from "node:fs"
import { dirname, join, relative } from "node:path"
import { ancestors } from "@agent-perks/system"
import type { Checkout } from "./checkout.ts"
import type { Entry } from "./trees.ts"

export function statAt(path: string): Stats | undefined {
  try {
    return lstatSync(path)
  } catch {
    // Nothing is there, or the path leads through a file.
    return undefined
  }
}

/** The paths from `root` down to `path`, without `root` itself. */
const stepsTo = (root: string, path: string): string[] => ancestors(join(root, path), root).slice(1)

/** A rename keeps this, and a write changes it. */
function signatureOf(path: string): string | undefined {
  const found = statAt(path)
  return found && `${found.mode} ${found.size} ${found.mtimeMs}`
}

/** Writes the new side of each entry into `scratch`, with the line endings that it is to have in the checkout. */
export async function writeNewFiles({ git }: Checkout, entries: Entry[], scratch: string): Promise<void> {
  const env = { GIT_INDEX_FILE: join(scratch, "new-index") }
  const stdin = entries.flatMap(({ path, after }) => (after ? `${after.mode} ${after.blob}\t${path}\0` : [])).join("")
  await git(["update-index", "--add", "-z", "--index-info"], { env, stdin })
  await git(["checkout-index", "--all", `--prefix=${join(scratch, "new")}/`], { env })
}

/**
 * Swaps the files that `writeNewFiles` has written for the user's, confirms that each is in its place, and calls `commit`. If any
 * of that fails, every rename is taken back.
 */
export function swapFiles(root: string, entries: Entry[], scratch: string, commit: () => void): void {
  const moves: [from: string, to: string][] = []
  function move(from: string, to = join(scratch, `old-${moves.length}`)): void {
    renameSync(from, to)
    moves.push([from, to])
  }
  const fresh = join(scratch, "new")
  const written = entries.flatMap(({ path, after }) =>
    after ? { path, signature: signatureOf(join(fresh, path)) } : [],
  )
  const deleted = entries.filter(({ after }) => !after)
  try {
    for (const { path } of deleted) move(join(root, path))
    for (const { path, before, after } of entries) {
      // A file is no longer in `scratch` if it has come along with its new folder.
      if (!after || !statAt(join(fresh, path))) continue
      const file = join(root, path)
      const target = stepsTo(root, path).find((step) => !statAt(step)?.isDirectory()) ?? file
      const found = statAt(target)
      // Only the file's old version may give way, or a folder that has become empty.
      const mayGo = found?.isDirectory()
        ? readdirSync(target, { recursive: true, withFileTypes: true }).every((inner) => inner.isDirectory())
        : before && target === file
      if (found && !mayGo) throw new Error(`${relative(root, target)} is in the way`)
      if (found) move(target)
      move(join(fresh, relative(root, target)), target)
    }
    const missing = written.find(({ path, signature }) => !signature || signature !== signatureOf(join(root, path)))
    if (missing) throw new Error(`${missing.path} did not arrive as it was written`)
    commit()
  } catch (error) {
    try {
      for (const [from, to] of moves.reverse()) renameSync(to, from)
    } catch (cause) {
      throw new HalfAppliedError(`The change is half applied. The files that it replaced are in ${scratch}.`, { cause })
    }
    throw error
  }
  for (const folder of deleted.flatMap(({ path }) => stepsTo(root, dirname(path)).reverse())) {
    try {
      rmdirSync(folder)
    } catch {
      // The folder still holds something, or has gone already.
    }
  }
}

/** Not even the renames could be taken back, so the scratch folder must stay. */
export class HalfAppliedError extends Error {}
