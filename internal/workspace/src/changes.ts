// What a person can do with the change that a run has brought back.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import {
  type Change,
  findingOf,
  type Ledger,
  type Row,
  readRow,
  runInSession,
  settleRow,
  successorOf,
  withRow,
} from "@agent-perks/ledger"
import { ancestors, entriesOf, messageOf, withLock } from "@agent-perks/system"
import { HalfAppliedError, statAt, swapFiles, writeNewFiles } from "./apply.ts"
import { dropBranches } from "./branches.ts"
import { type Checkout, findCheckout, rootOf, snapshot, statusOf } from "./checkout.ts"
import { digestOf, lockFile } from "./folder.ts"
import { changedEntries, type Entry, isSubmodule, isUnder, mergeTrees } from "./trees.ts"

const LOCK_WAIT_MS = 600_000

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
  if (details.stranded) throw new Error(details.stranded)
  if (!change) throw new Error(`${id} has brought back no change.`)
  const advice = successorOf(settled) ? " That run has the whole change, so give its id." : ""
  if (settled) throw new Error(`The change of ${id} has been ${settled}.${advice}`)
  const checkout = await findCheckout(directory, env)
  const tip = await checkout?.git(["rev-parse", "--verify", "--quiet", `refs/heads/${change.branch}`], { accept: [1] })
  if (!checkout || !tip) throw new Error(`${directory} no longer has the branch ${change.branch}.`)
  return { change, checkout, tip }
}

const editedTests = ({ record }: Row): string[] =>
  (["tests-edited", "runner-edited"] as const).flatMap((code) => findingOf(record?.verification, code)?.files ?? [])

/** The agent's change alone, without the uncommitted work that it started from. */
export async function diffOf(ledger: Ledger, row: Row, flags: string[] = []): Promise<string> {
  const { change, checkout, tip } = await pendingChange(ledger, row)
  const diff = (...places: string[]): Promise<string> =>
    checkout.git([
      "diff-tree",
      "-r",
      "--find-renames",
      ...(flags.length > 0 ? flags : ["--patch"]),
      change.base,
      tip,
      "--",
      ...places,
    ])
  // Edits to the user's own tests come first, since the verdict rests on them.
  const first = flags.length > 0 ? [] : editedTests(row)
  if (first.length === 0) return diff()
  const parts = ["", ",exclude"].map((magic) => diff(...first.map((path) => `:(top,literal${magic})${path}`)))
  return (await Promise.all(parts)).filter(Boolean).join("\n")
}

/** Runs `work` while nobody else keeps or discards a change in that checkout. */
async function withCheckout<Result>(
  ledger: Ledger,
  row: Row,
  work: (pending: Pending) => Promise<Result>,
): Promise<Result> {
  if (row.details.stranded) throw new Error(row.details.stranded)
  const lock = lockFile(ledger.env, `checkout-${digestOf(rootOf(row.directory))}`)
  async function locked(): Promise<Result> {
    // The row is read again, since whoever had the lock may have settled it.
    const pending = await pendingChange(ledger, readRow(ledger, row.id) ?? row)
    const reply = runInSession(ledger, row.sessionID)
    // A job's next run shares the session, but starts afresh.
    if (reply && readRow(ledger, reply)?.kind !== "job")
      throw new Error(
        `The run ${reply} is going on from this change, and will take it over. Wait for it, or: perks stop ${reply}`,
      )
    return work(pending)
  }
  // A reply waits for the row's lock before it reads whether the change is still there.
  return withLock(lock, () => withRow(ledger, row.id, locked), LOCK_WAIT_MS)
}

/** Drops a change, and returns the commit that it was, which git keeps for some weeks more. */
export function discardChange(ledger: Ledger, row: Row): Promise<string> {
  return withCheckout(ledger, row, async ({ checkout, change, tip }) => {
    await dropBranches(checkout, row.id, [change.branch, ...change.others])
    settleRow(ledger, row.id, "discarded")
    return tip
  })
}

/** The user's files that git would overwrite or delete without a word, because it ignores them, to make room for `added`. */
function inTheWayOf(added: string, ignored: string[], root: string): string[] {
  const found = statAt(join(root, added))
  if (found && !found.isDirectory()) return [added]
  if (found) return ignored.filter((path) => isUnder(path, added) || isUnder(added, path))
  const parents = ancestors(join(root, added), root).map((path) => relative(root, path).replaceAll("\\", "/"))
  return parents.filter(
    (path) => statAt(join(root, path))?.isDirectory() === false && ignored.some((other) => isUnder(path, other)),
  )
}

/** What a three-way merge changes in the user's files. It leaves an index of those files at `index`, and alters none of them. */
async function planMerge(pending: Pending, id: string, index: string): Promise<Entry[]> {
  const { change, checkout, tip } = pending
  const { git, root } = checkout
  const { changed, ignored } = await statusOf(checkout)
  const ours = await snapshot(checkout, changed, { GIT_INDEX_FILE: index })
  const { merged, conflicts } = await mergeTrees(git, change.base, [ours, `${tip}^{tree}`])
  if (conflicts.length > 0) throw new ConflictError(conflicts, pending, id)
  const entries = (await changedEntries(git, ours, merged)).filter((entry) => !isSubmodule(entry))
  const inTheWay = new Set(entries.flatMap(({ path, before }) => (before ? [] : inTheWayOf(path, ignored, root))))
  if (inTheWay.size > 0) throw new ConflictError([...inTheWay], pending, id)
  // Only the user's index could say that a file which is not there has been deleted, and a keep leaves that index alone.
  const absent = entries.find(({ path, after }) => !after && !statAt(join(root, path)))?.path
  if (absent)
    throw new Error(
      `the run has deleted ${absent}, which your sparse checkout leaves out. Run this first: git sparse-checkout add ${dirname(absent)}`,
    )
  return entries
}

/** Those files to be replaced that are not as `index` has them: edited since, or with edits that git is told to overlook. */
async function editedSince({ git, root }: Checkout, entries: Entry[], index: string): Promise<string[]> {
  const env = { GIT_INDEX_FILE: index }
  const paths = new Set(entries.flatMap(({ path, before }) => (before && statAt(join(root, path)) ? path : [])))
  const stdin = [...paths].map((path) => `${path}\0`).join("")
  for (const flag of ["--no-skip-worktree", "--no-assume-unchanged"])
    await git(["update-index", flag, "-z", "--stdin"], { env, stdin })
  await git(["update-index", "-q", "--refresh"], { env, accept: [1] })
  return entriesOf(await git(["diff-files", "-z", "--name-only"], { env })).filter((path) => paths.has(path))
}

/** Applies a change to the checkout's files by a three-way merge, or changes nothing. The index and HEAD stay as they are. */
export function keepChange(ledger: Ledger, row: Row): Promise<Change> {
  return withCheckout(ledger, row, async (pending) => {
    const { checkout, change } = pending
    let scratch: string | undefined
    try {
      // A rename stays within one file system, so this folder lies in the checkout, and tells git to ignore it.
      scratch = mkdtempSync(join(checkout.root, ".perks-keep-"))
      writeFileSync(join(scratch, ".gitignore"), "*\n")
      const index = join(scratch, "index")
      const entries = await planMerge(pending, row.id, index)
      await writeNewFiles(checkout, entries, scratch)
      const edited = await editedSince(checkout, entries, index)
      if (edited.length > 0) throw new ConflictError(edited, pending, row.id)
      swapFiles(checkout.root, entries, scratch, () => ledger.transaction(() => settleRow(ledger, row.id, "kept")))
    } catch (error) {
      if (error instanceof HalfAppliedError) scratch = undefined
      if (error instanceof HalfAppliedError || error instanceof ConflictError) throw error
      throw new Error(`Nothing was changed, because ${messageOf(error)}`, { cause: error })
    } finally {
      if (scratch) rmSync(scratch, { recursive: true })
    }
    // The branch stays if the user has it checked out.
    await dropBranches(checkout, row.id, [change.branch]).catch(() => {})
    return change
  })
}
