// Puts a task's change on top of a commit, as one commit. No ref moves.

import { join } from "node:path"
import type { Change } from "@agent-perks/ledger"
import { makePrivateFolder } from "@agent-perks/system"
import { removeFolder, startFolder } from "../folder.ts"
import { branchesOf, tipOf } from "../keep/pending.ts"
import { mergeTrees, pathsIn } from "../merge.ts"
import type { Joined } from "../message.ts"
import { changedEntries, commitTree, writeEntries } from "../trees.ts"
import type { BacklogBranch } from "./branch.ts"

export interface Candidate {
  run: string
  change: Change
  message: string
}

/** The tree `tip` with the file `path` as `base` has it. */
async function withoutEditsTo(
  { checkout: { git }, ledger, id }: BacklogBranch,
  path: string | undefined,
  base: string,
  tip: string,
): Promise<string> {
  const edits = path === undefined ? [] : (await changedEntries(git, base, tip)).filter((entry) => entry.path === path)
  if (edits.length === 0) return tip
  const folder = startFolder(ledger.env, id)
  makePrivateFolder(folder)
  const env = { GIT_INDEX_FILE: join(folder, "index") }
  await git(["read-tree", "--no-sparse-checkout", tip], { env })
  await writeEntries(git, edits, "before", env)
  return git(["write-tree"], { env }).finally(() => removeFolder(folder))
}

/**
 * Returns the new commit, or else the files that conflict. With no commit and no conflict, the change adds nothing to `onto`.
 * `list` is the path of the list. Agents like to tick their own item, which would make neighbours conflict, so that is left out.
 */
export async function stack(
  branch: BacklogBranch,
  onto: string,
  { run, change, message }: Candidate,
  list?: string,
): Promise<{ joined?: Joined; conflicts: string[] }> {
  const { checkout } = branch
  const { git } = checkout
  const [tip, before] = await Promise.all([
    branchesOf(checkout, change).then((branches) => tipOf(checkout, change, branches)),
    git(["rev-parse", `${onto}^{tree}`]),
  ])
  if (!tip) return { conflicts: [] }
  const own = await withoutEditsTo(branch, list, change.base, tip.tree)
  const { merged, conflicts } =
    change.base === onto ? { merged: own, conflicts: [] } : await mergeTrees(git, change.base, [before, own])
  if (conflicts.length > 0 || merged === before) return { conflicts: pathsIn(conflicts) }
  return { joined: { run, message, parent: onto, commit: await commitTree(git, merged, onto, message) }, conflicts: [] }
}
