// Notices what the user has done without us: merged a change with git, or moved the checkout.

import { existsSync } from "node:fs"
import { join } from "node:path"
import {
  type Ledger,
  moveRow,
  type Row,
  readRow,
  releaseRow,
  settleRow,
  takeRow,
  updateDetails,
  waitingRows,
} from "@agent-perks/ledger"
import { baseRefOf } from "../branches.ts"
import { findCheckout } from "../checkout.ts"
import { mergeTrees } from "../merge.ts"
import { forkOf } from "../trees.ts"
import { archiveCommit, archiveRefs, settledRefOf } from "./archive.ts"
import { lacksChange } from "./committed.ts"
import { type Branch, branchesOf, checkoutOf, refuseIfGitIsBusy, tipOf } from "./pending.ts"
import type { Held } from "./transaction.ts"

/** Settles a row if the user's commit `head` holds its change, whether by a merge, a squash or a cherry-pick. */
export async function recognise(
  { ledger, checkout }: Omit<Held, "folder">,
  { id, details: { change, start, absentFrom } }: Row,
  head: string,
  tip: Branch | undefined,
): Promise<boolean> {
  const { git } = checkout
  if (!change || !tip || change.files === 0 || head === absentFrom || head === start?.head) return false
  const [fork, own, { merged, conflicts }] = await Promise.all([
    forkOf(git, head, tip.commit),
    git(["rev-parse", `${head}^{tree}`]),
    mergeTrees(git, change.base, [`${head}^{tree}`, tip.tree]),
  ])
  // A change that only takes back uncommitted work is in every commit, and still has to be kept.
  const takesBack = async (): Promise<boolean> => {
    const from = `${(await forkOf(git, head, change.base)) || change.base}^{tree}`
    return (await mergeTrees(git, change.base, [from, tip.tree])).merged === (await git(["rev-parse", from]))
  }
  // The history still has a merge that the user has reverted.
  const isAbsent =
    fork === tip.commit
      ? await lacksChange(git, head, change.base, tip.commit)
      : merged !== own || conflicts.length > 0 || (await takesBack())
  if (isAbsent) return false
  // The branch is the user's to delete, since they have taken it in hand.
  await archiveRefs(checkout, id, [], await archiveCommit(checkout, tip.tree, [change.base, tip.commit]))
  settleRow(ledger, id, "kept", { tips: [tip.commit], byHand: true })
  return true
}

async function recogniseIn(ledger: Ledger, rows: Row[]): Promise<void> {
  const checkout = await checkoutOf(ledger, rows[0] as Row)
  const { git, head } = checkout
  const due = rows.filter(({ details }) => head !== details.absentFrom && head !== details.start?.head)
  if (due.length === 0) return
  refuseIfGitIsBusy(checkout)
  // On a detached HEAD or a run's branch, the user is only trying a change out.
  const branch = await git(["symbolic-ref", "--quiet", "HEAD"], { accept: [1] })
  if (!branch || branch.startsWith("refs/heads/perks/")) return
  for (const { id } of due.filter((row) => takeRow(ledger, row.id))) {
    const row = readRow(ledger, id)
    const change = row?.details.settled ? undefined : row?.details.change
    const look = async (): Promise<boolean | undefined> =>
      row &&
      change &&
      recognise({ ledger, checkout }, row, head, await tipOf(checkout, change, await branchesOf(checkout, change)))
    if ((await look().catch(() => undefined)) === false) updateDetails(ledger, id, { absentFrom: head })
    releaseRow(ledger, id)
  }
}

/** Settles each waiting change that the user has merged by hand. A checkout that is out of reach or busy is left for later. */
export async function recogniseChanges(ledger: Ledger): Promise<void> {
  const byProject = Map.groupBy(waitingRows(ledger), ({ directory }) => directory)
  await Promise.allSettled([...byProject.values()].map((rows) => recogniseIn(ledger, rows)))
}

/** The row in its project's new place, if the old one is gone and the checkout around `cwd` has the run's refs. */
export async function followMove(ledger: Ledger, row: Row, cwd: string): Promise<Row> {
  const { id, directory, details } = row
  if (!details.change || existsSync(join(details.start?.root ?? directory, details.start ? ".git" : ""))) return row
  const checkout = await findCheckout(cwd, ledger.env)
  if (!checkout || !(await checkout.git(["for-each-ref", baseRefOf(id), settledRefOf(id)]))) return row
  moveRow(ledger, id, join(checkout.root, details.start?.prefix ?? checkout.prefix))
  if (details.start) updateDetails(ledger, id, { start: { ...details.start, root: checkout.root } })
  return readRow(ledger, id) ?? row
}
