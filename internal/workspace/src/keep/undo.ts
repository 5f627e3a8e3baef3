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
} from "@agent-perks/ledger"
import { replacedFolder } from "../folder.ts"
import { mergeTrees, pathsIn } from "../merge.ts"
import { changedEntries, commitTree, listed } from "../trees.ts"
import { originalOf, restoreRefs } from "./archive.ts"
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

/** Merges the way back from a keep into the files as they are now, so that later edits stay. */
async function undoKeep(held: Held, { id }: Row, settlement: Settlement, withConflicts: boolean): Promise<Undone> {
  const { ledger, checkout, folder } = held
  const { git } = checkout
  const { before = "", after = "" } = settlement.files ?? {}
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
  if (entries.length === 0 && before !== after)
    warnings.push(`Your files did not hold the change${now.branch ? `, on ${now.branch}` : ""}, so none was touched.`)
  return { undone: "keep", conflicts: [...marked, ...unmarked], warnings }
}

async function undoSettlement(held: Held, row: Row, withConflicts: boolean): Promise<Undone> {
  const { ledger, checkout } = held
  const { id, details } = row
  const { settled, settlement } = details
  if (!settlement || joinedTo(settled)) throw new Refusal("not-waiting", `There is nothing to undo for ${id}.`)
  if (settlement.byHand)
    throw new Refusal("not-waiting", `You have merged ${id} with git, so take it back with git revert.`)
  const nothing = { conflicts: [], warnings: [] }
  const { commits = [], tips } = settlement
  if (settled === "kept" && commits.length === 0) return undoKeep(held, row, settlement, withConflicts)
  if (settled === "kept")
    return {
      ...nothing,
      undone: null,
      revert: `git revert ${commits
        .map((commit) => commit.slice(0, 12))
        .reverse()
        .join(" ")}`,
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
