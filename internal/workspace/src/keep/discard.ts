import { type Ledger, type Row, settleRow } from "@agent-perks/ledger"
import { archiveCommit, archiveRefs, pruneArchive } from "./archive.ts"
import { withCheckout } from "./lock.ts"
import { branchesOf, changeOf, checkoutOf, refuseIfCheckedOut, tipOf, waitingChangeOf, withOwnRow } from "./pending.ts"
import { recognise } from "./recognise.ts"

export interface Discarded {
  /** It is "kept" if the user had merged the change by hand. */
  settled: "discarded" | "kept"
  /** The commit that the change was. There is none if git has lost it. */
  commit?: string
  /** The branches that have been deleted. */
  branches: string[]
}

/** Drops a change with all of its branches. */
export async function discardChange(ledger: Ledger, given: Row): Promise<Discarded> {
  changeOf(given)
  const checkout = await checkoutOf(ledger, given)
  async function discard(row: Row): Promise<Discarded> {
    const change = waitingChangeOf(row)
    const branches = await branchesOf(checkout, change)
    refuseIfCheckedOut(branches)
    const tip = await tipOf(checkout, change, branches)
    const commit = tip?.commit
    if (await recognise({ ledger, checkout }, row, checkout.head, tip)) return { settled: "kept", commit, branches: [] }
    const others = change.others.map((other) => branches.find(({ name }) => name === other)?.commit ?? "")
    const tips = [commit ?? "", ...others]
    const tree = (tip ?? branches[0])?.tree
    const archive = tree && (await archiveCommit(checkout, tree, [change.base, ...tips.filter(Boolean)]))
    const names = branches.map(({ name }) => name)
    // A kill in between leaves a branch too many, which loses nothing.
    settleRow(ledger, row.id, "discarded", { tips })
    await archiveRefs(checkout, row.id, names, archive)
    await pruneArchive(ledger.env, checkout)
    return { settled: "discarded", commit, branches: names }
  }
  return withCheckout(ledger, checkout, () => withOwnRow(ledger, given, discard))
}
