// The user's files as a tree, and what it takes to get from one such tree to another.

import { dirname, join } from "node:path"
import type { Change } from "@agent-perks/ledger"
import { gitIn, shellWord } from "@agent-perks/system"
import { type Status, snapshot, statAt, statusOf } from "../checkout.ts"
import { unmergedBranchAt } from "../submodules.ts"
import { changedEntries, type Entry, isSubmodule, listed } from "../trees.ts"
import { refuseIfGitIsBusy } from "./pending.ts"
import { Refusal } from "./refusal.ts"
import type { Held } from "./transaction.ts"

export interface Files extends Pick<Status, "overlooked"> {
  tree: string
  head: string
  /** The branch that the user is on. There is none on a detached HEAD. */
  branch?: string
}

export async function readFiles({ checkout, folder }: Held): Promise<Files> {
  refuseIfGitIsBusy(checkout)
  const [status, names] = await Promise.all([
    statusOf(checkout),
    checkout.git(["rev-parse", "HEAD", "HEAD^{tree}", "--symbolic-full-name", "HEAD"]),
  ])
  const { changed, unmerged, overlooked } = status
  if (unmerged.length > 0)
    throw new Refusal("git-busy", `Git has conflicts that you have to settle first, in: ${listed(unmerged)}`, unmerged)
  const [head = "", committed = "", ref = ""] = names.split("\n")
  const tree =
    changed.length > 0 ? await snapshot(checkout, status, { GIT_INDEX_FILE: join(folder, "index") }) : committed
  return { tree, head, overlooked, branch: /^refs\/heads\/(.+)/.exec(ref)?.[1] }
}

/** The files to write and to delete. `isCommitted` says that the user's index is going to learn of them. */
export async function entriesBetween(
  { checkout }: Held,
  from: string,
  to: string,
  isCommitted = false,
): Promise<Entry[]> {
  const { git, root } = checkout
  const entries = (await changedEntries(git, from, to)).filter((entry) => !isSubmodule(entry))
  const missing = entries.filter(({ path, before }) => before && !statAt(join(root, path))).map(({ path }) => path)
  if (missing.length === 0) return entries
  const skipped = new Set((await git(["ls-files", "-z", "-t"])).match(/(?<=(?:^|\0)S )[^\0]+/g))
  const deleted = missing.filter((path) => !skipped.has(path))
  if (deleted.length > 0) throw new Refusal("edited", `${listed(deleted)} changed meanwhile. Try again.`, deleted)
  // Only the user's index could say that a file which a sparse checkout leaves out has been deleted.
  const absent = entries.find(({ path, after }) => !after && skipped.has(path))?.path
  if (!absent || isCommitted) return entries
  const advice = `Run this first: git sparse-checkout add ${dirname(absent)}`
  throw new Refusal("sparse", `It deletes ${absent}, which your sparse checkout leaves out. ${advice}`, [absent])
}

/** A keep writes no file of another repository, and the rest of a change may not work without its part in a submodule. */
export async function refuseUnmergedSubmodules({ checkout, ledger }: Held, change: Change, tip: string): Promise<void> {
  const { base, files, paths } = change
  const isListed = tip === change.tip && paths.length === files
  if (isListed && !paths.some((path) => statAt(join(checkout.root, path, ".git")))) return
  for (const { path, after } of (await changedEntries(checkout.git, base, tip)).filter(isSubmodule)) {
    const folder = join(checkout.root, path)
    const branch =
      after && statAt(join(folder, ".git")) && (await unmergedBranchAt(gitIn(folder, ledger.env), after.blob))
    if (!branch) continue
    const advice = `Merge that first: git -C ${shellWord(folder)} merge ${branch}`
    throw new Refusal("submodule", `Some of it is in the submodule ${path}. ${advice}`, [path])
  }
}
