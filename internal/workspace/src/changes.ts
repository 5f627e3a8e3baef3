// What a person can do with the change that a run has brought back.

import { lstatSync, mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, relative } from "node:path"
import { type Change, type Ledger, type Row, settleRow } from "@agent-perks/ledger"
import { ancestors, entriesOf } from "@agent-perks/system"
import { type Checkout, findCheckout, snapshot, statusOf } from "./checkout.ts"
import { isUnder, mergeTrees } from "./trees.ts"

/** A change that cannot be kept as it is. Nothing has been altered. */
export class ConflictError extends Error {
  readonly files: string[]
  constructor(files: string[], { change: { branch, base }, checkout }: Pending, id: string) {
    super(
      `Nothing was changed, because the run's work conflicts with yours in: ${files.join(", ")}\n` +
        `To settle that by hand, commit or stage your work, and run this in ${checkout.root}: git diff --binary ${base.slice(0, 12)} ${branch} | git apply --3way\n` +
        `Once you have, drop the branch with: perks discard ${id}`,
    )
    this.files = files
  }
}

interface Pending {
  change: Change
  checkout: Checkout
  tip: string
}

async function pendingChange({ env }: Ledger, { id, state, directory, details }: Row): Promise<Pending> {
  const { change, settled } = details
  if (state !== "ended") throw new Error(`${id} has not ended, so its change is not complete yet.`)
  if (!change) throw new Error(`${id} has brought back no change.`)
  const advice = settled?.startsWith("continued") ? " That run has the whole change, so give its id." : ""
  if (settled) throw new Error(`The change of ${id} has been ${settled}.${advice}`)
  const checkout = await findCheckout(directory, env)
  const tip = await checkout?.git(["rev-parse", "--verify", "--quiet", `refs/heads/${change.branch}`], { accept: [1] })
  if (!checkout || !tip) throw new Error(`${directory} no longer has the branch ${change.branch}.`)
  return { change, checkout, tip }
}

/** The agent's change alone, without the uncommitted work that it started from. */
export async function diffOf(ledger: Ledger, row: Row, flags: string[] = []): Promise<string> {
  const { change, checkout, tip } = await pendingChange(ledger, row)
  return checkout.git([
    "diff-tree",
    "-r",
    "--find-renames",
    ...(flags.length > 0 ? flags : ["--patch"]),
    change.base,
    tip,
  ])
}

async function dropBranches({ checkout: { git } }: Pending, id: string, branches: string[]): Promise<void> {
  const existing = await git([
    "for-each-ref",
    "--format=%(refname:lstrip=2)",
    ...branches.map((name) => `refs/heads/${name}`),
  ])
  await git(["branch", "--delete", "--force", ...existing.split("\n")])
  await git(["update-ref", "-d", `refs/perks/base/${id}`])
}

/** Drops a change, and returns the commit that it was, which git keeps for some weeks more. */
export async function discardChange(ledger: Ledger, row: Row): Promise<string> {
  const pending = await pendingChange(ledger, row)
  await dropBranches(pending, row.id, [pending.change.branch, ...pending.change.others])
  settleRow(ledger, row.id, "discarded")
  return pending.tip
}

async function mergeIntoFiles(pending: Pending, id: string, scratch: string): Promise<void> {
  const { change, checkout, tip } = pending
  const { git, root } = checkout
  const env = { GIT_INDEX_FILE: join(scratch, "index") }
  const { changed, ignored } = await statusOf(checkout)
  const ours = await snapshot(checkout, changed, env)
  const { merged, conflicts } = await mergeTrees(git, change.base, [ours, `${tip}^{tree}`])
  if (conflicts.length > 0) throw new ConflictError(conflicts, pending, id)
  const added = entriesOf(await git(["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", ours, merged]))
  const inTheWay = [...new Set(added.flatMap((path) => inTheWayOf(path, ignored, root)))]
  if (inTheWay.length > 0) throw new ConflictError(inTheWay, pending, id)
  await git(["update-index", "-q", "--refresh"], { env, accept: [1] })
  // This checks every file before it writes the first, and refuses if one has changed since the snapshot.
  await git(["read-tree", "-m", "-u", ours, merged], { env })
}

function kindAt(path: string): "file" | "folder" | undefined {
  try {
    return lstatSync(path).isDirectory() ? "folder" : "file"
  } catch {
    // Nothing is there, or the path leads through a file.
    return undefined
  }
}

/** The user's files that git would overwrite or delete without a word, because it ignores them, to make room for `added`. */
function inTheWayOf(added: string, ignored: string[], root: string): string[] {
  const kind = kindAt(join(root, added))
  if (kind === "file") return [added]
  if (kind === "folder") return ignored.filter((path) => isUnder(path, added) || isUnder(added, path))
  const parents = ancestors(join(root, added), root).map((path) => relative(root, path).replaceAll("\\", "/"))
  return parents.filter((path) => kindAt(join(root, path)) === "file" && ignored.some((other) => isUnder(path, other)))
}

/** Applies a change to the checkout's files by a three-way merge. The index and HEAD stay as they are. */
export async function keepChange(ledger: Ledger, row: Row): Promise<Change> {
  const pending = await pendingChange(ledger, row)
  const scratch = mkdtempSync(join(tmpdir(), "perks-keep-"))
  await mergeIntoFiles(pending, row.id, scratch).finally(() => rmSync(scratch, { recursive: true }))
  settleRow(ledger, row.id, "kept")
  // Git refuses this if the user has the branch checked out, and it then stays.
  await dropBranches(pending, row.id, [pending.change.branch]).catch(() => {})
  return pending.change
}
