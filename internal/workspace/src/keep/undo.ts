// Takes back a keep, a discard or a dismissal.

import { copyFileSync, existsSync, rmSync } from "node:fs"
import {
  joinedTo,
  type Ledger,
  type Row,
  type Settlement,
  successorOf,
  UNDO_DAYS,
  UNDO_MS,
  undismissRow,
  unsettleRow,
  updateDetails,
} from "@agent-perks/ledger"
import { entriesOf } from "@agent-perks/system"
import { replacedFolder } from "../folder.ts"
import { mergeTrees, pathsIn } from "../merge.ts"
import { changedEntries, commitTree, type Entry, listed } from "../trees.ts"
import { originalOf, restoreRefs } from "./archive.ts"
import { commitOf, revertOf } from "./committed.ts"
import { entriesBetween, readFiles } from "./files.ts"
import { withCheckout } from "./lock.ts"
import { markConflicts } from "./markers.ts"
import { changeOf, checkoutOf, withOwnRow } from "./pending.ts"
import { Refusal } from "./refusal.ts"
import { type Held, transact } from "./transaction.ts"

export interface Undone {
  undone: "keep" | "discard" | "dismissal" | null
  /** If nothing was undone since the change is committed, the command that reverts it. */
  revert?: string
  /** The files that are left with conflicts. */
  conflicts: string[]
  warnings: string[]
}

/** Those of `entries` that the index has as the files `tree` have them, so that the next commit would still hold the change. */
async function stillStaged({ checkout }: Held, tree: string, entries: Entry[]): Promise<string[]> {
  const differing = new Set(entriesOf(await checkout.git(["diff-index", "--cached", "-z", "--name-only", tree])))
  return pathsIn(entries).filter((path) => !differing.has(path))
}

/** Merges the way back from a keep into the files as they are now, so that later edits stay. */
async function undoKeep(held: Held, row: Row, settlement: Settlement, withConflicts: boolean): Promise<Undone> {
  const { ledger, checkout, folder } = held
  const [{ git }, { id }] = [checkout, row]
  const { files, tips, branch, commits = [] } = settlement
  // A change that the user has merged has no files of a keep around it.
  const { before, after } = files ?? { before: `${changeOf(row).base}^{tree}`, after: `${tips[0]}^{tree}` }
  const [now, kept] = await Promise.all([readFiles(held), commitTree(git, after, [], "The files after a keep")])
  const merge = await mergeTrees(git, kept, [now.tree, before])
  const paths = pathsIn(merge.conflicts)
  const advice = `To get conflict markers there: perks undo ${id} --with-conflicts`
  if (paths.length > 0 && !withConflicts)
    throw new Refusal(
      "conflict",
      `Nothing was changed, because you have since edited the kept lines in: ${listed(paths)}\n${advice}`,
      paths,
    )
  const { tree, marked, unmarked } = await markConflicts(git, merge, `before ${id} was kept`, folder)
  const entries = await entriesBetween(held, now.tree, tree)
  const isMissing = entries.length === 0 && before !== after
  // The change is then committed or stashed on that branch, where the user would be left with no way to undo it.
  if (isMissing && commits.length === 0 && branch !== now.branch && (await commitOf(git, branch)))
    throw new Refusal(
      "other-branch",
      `${id} was kept on ${branch}, and your files do not hold it here. Switch back first.`,
    )
  const staged = await stillStaged(held, now.tree, entries)
  const changedSince = new Set(pathsIn(await changedEntries(git, before, tree)))
  function beforeSwap(fileOf: (path: string) => string): void {
    for (const { path, after: side } of entries) {
      const original = originalOf(ledger.env, id, path)
      if (!side || changedSince.has(path) || !existsSync(original)) continue
      rmSync(fileOf(path))
      copyFileSync(original, fileOf(path))
    }
  }
  const warnings = await transact(held, entries, { action: "undo", run: id, settlement }, { beforeSwap })
  rmSync(replacedFolder(ledger.env, id), { recursive: true, force: true })
  // If the user has committed the change since, that commit must not settle it again.
  updateDetails(ledger, id, { absentFrom: now.head })
  if (isMissing)
    warnings.push(`Your files did not hold the change${now.branch ? `, on ${now.branch}` : ""}, so none was touched.`)
  if (before === after) warnings.push("Your files held the change before the keep too, so none was touched.")
  if (staged.length > 0)
    warnings.push(`Git still has the change staged or committed, until you stage these files: ${listed(staged)}`)
  return { undone: "keep", conflicts: [...marked, ...unmarked], warnings }
}

async function undoSettlement(held: Held, row: Row, withConflicts: boolean): Promise<Undone> {
  const { ledger, checkout } = held
  const { id, details } = row
  const { settled, settlement } = details
  if (!settlement || joinedTo(settled)) throw new Refusal("not-waiting", `There is nothing to undo for ${id}.`)
  const nothing = { conflicts: [], warnings: [] }
  const { commits = [], tips, byHand } = settlement
  if (settled === "kept") {
    const revert = (byHand || commits.length > 0) && (await revertOf(checkout, row, settlement))
    return revert ? { ...nothing, undone: null, revert } : undoKeep(held, row, settlement, withConflicts)
  }
  if (!tips.some(Boolean)) throw new Refusal("not-waiting", `The branch of ${id} was gone before it was discarded.`)
  await restoreRefs(checkout, id, changeOf(row), settlement)
  unsettleRow(ledger, row)
  return { ...nothing, undone: "discard" }
}

/** Takes back the last thing that a person has done with a row. A change then waits again, on its branches. */
export async function undoChange(ledger: Ledger, given: Row, { withConflicts = false } = {}): Promise<Undone> {
  const { id, attention, details } = given
  const { settled, settlement, dismissal } = details
  const dismissedAt = attention === "dismissed" ? (dismissal?.at ?? 0) : -1
  const at = Math.max(dismissedAt, settlement?.at ?? -1)
  const why = successorOf(settled) ? `Its change has been ${settled}.` : "An earlier release of Perks settled it."
  if (at < 0) throw new Refusal("not-waiting", `There is nothing to undo for ${id}.${settled ? ` ${why}` : ""}`)
  if (at === dismissedAt) {
    undismissRow(ledger, given)
    return { undone: "dismissal", conflicts: [], warnings: [] }
  }
  if (Date.now() - at > UNDO_MS) throw new Refusal("not-waiting", `${id} was ${settled} over ${UNDO_DAYS} days ago.`)
  return withCheckout(ledger, await checkoutOf(ledger, given), (held) =>
    withOwnRow(ledger, given, (row) => undoSettlement(held, row, withConflicts)),
  )
}
