// A backlog's branch: one commit for each task that has joined, on top of the checkout as it was when the backlog began.

import { join } from "node:path"
import {
  type Change,
  joinedMark,
  type Ledger,
  type Row,
  readRow,
  settleRow,
  unsettleRow,
  updateDetails,
} from "@agent-perks/ledger"
import { makePrivateFolder } from "@agent-perks/system"
import { baseRefOf, branchOf, clearStaleLocks, dropBranches, measure } from "../branches.ts"
import { type Checkout, findCheckout, surveyOf } from "../checkout.ts"
import { removeFolder, startFolder } from "../folder.ts"
import { archiveCommit, archiveRefs, restoreRefs, updateRefs } from "../keep/archive.ts"
import { branchesOf, checkoutOf, refuseIfCheckedOut, tipOf, withOwnRow } from "../keep/pending.ts"
import { Refusal } from "../keep/refusal.ts"
import { commitsBetween, type Joined, runsOf } from "../message.ts"
import { recoverKeeps, type Start, startOf } from "../start.ts"

export interface BacklogBranch {
  ledger: Ledger
  checkout: Checkout
  id: string
  start: Start
}

const changeOf = ({ ledger, id, start }: BacklogBranch): Pick<Change, "branch" | "others" | "tip"> =>
  readRow(ledger, id)?.details.change ?? { branch: branchOf(id), others: [], tip: start.commit }

/** The branch's commit, and the work tree that has it checked out. If the user has deleted the branch, the row knows its commit. */
export async function readTip(branch: BacklogBranch): Promise<{ commit: string; worktree: string }> {
  const change = changeOf(branch)
  const tip = await tipOf(branch.checkout, change, await branchesOf(branch.checkout, change))
  if (!tip) throw new Error(`${branch.start.root} no longer has the branch ${change.branch}.`)
  return tip
}

/** What a task starts from. */
export async function tipAsStart(ledger: Ledger, row: Row): Promise<Start> {
  const { start } = row.details
  if (!start) throw new Error(`The backlog ${row.id} no longer has a branch.`)
  const { commit } = await readTip({ ledger, checkout: await checkoutOf(ledger, row), id: row.id, start })
  return { ...start, head: commit, commit, installed: start.commit }
}

async function noteChange({ ledger, checkout, id, start }: BacklogBranch, tip: string): Promise<void> {
  const base = start.commit
  const change =
    tip === base ? null : { branch: branchOf(id), base, tip, others: [], ...(await measure(checkout.git, base, tip)) }
  updateDetails(ledger, id, { change })
}

/** Gives up the branches of the runs whose changes are on the backlog's. It can be repeated. */
async function settleJoined({ ledger, checkout, id }: BacklogBranch, joined: Pick<Joined, "run">[]): Promise<void> {
  for (const row of joined.flatMap(({ run = "" }) => readRow(ledger, run) ?? [])) {
    const { change, settled } = row.details
    const tip = change && !settled && (await tipOf(checkout, change, await branchesOf(checkout, change)))
    if (!tip) continue
    const archive = await archiveCommit(checkout, tip.tree, [change.base, tip.commit])
    settleRow(ledger, row.id, joinedMark(id), { tips: [tip.commit] })
    await archiveRefs(checkout, row.id, tip.worktree ? [] : [change.branch], archive)
  }
}

/** Opens the branch of a backlog that has one, and finishes whatever move of it a kill has cut off. */
async function reopen(ledger: Ledger, row: Row, start: Start): Promise<BacklogBranch> {
  const branch = { ledger, checkout: await checkoutOf(ledger, row), id: row.id, start }
  const { commit } = await readTip(branch)
  await noteChange(branch, commit)
  await settleJoined(branch, await commitsBetween(branch.checkout.git, start.commit, commit))
  return branch
}

/** Opens a backlog's branch. One that no task is on begins afresh, from the checkout as it is now, unless it `keepsBase`. */
export async function openBranch(ledger: Ledger, row: Row, { keepsBase = false } = {}): Promise<BacklogBranch> {
  const { id, directory, details } = row
  const known = details.start && (await reopen(ledger, row, details.start))
  if (known && (keepsBase || readRow(ledger, id)?.details.change)) return known

  await recoverKeeps(ledger)
  const checkout = await findCheckout(directory, ledger.env)
  if (!checkout) throw new Error(`A backlog needs a git checkout with a commit, and ${directory} is not in one.`)
  const survey = await surveyOf(checkout, ledger.env)
  if (survey.unsupported) throw new Error(`No workspace can be made, because ${survey.unsupported}`)
  const folder = startFolder(ledger.env, id)
  makePrivateFolder(folder)
  const start = await startOf(checkout, survey, () => ({ GIT_INDEX_FILE: join(folder, "index") }))
  await removeFolder(folder)
  // The branch of an earlier start would seem to be a change from this one.
  if (known) await closeBranch(known)
  await updateRefs(checkout, [[baseRefOf(id), start.commit]])
  updateDetails(ledger, id, { start, startedAt: Date.now(), hasPassed: null })
  return { ledger, checkout, id, start }
}

/** Deletes the refs of a backlog that no task has joined. */
export async function closeBranch({ ledger, checkout, id }: BacklogBranch): Promise<void> {
  if (readRow(ledger, id)?.details.change) return
  updateDetails(ledger, id, { start: null })
  await dropBranches(checkout, id, [branchOf(id)])
}

/** Moves the branch from `from` to the last of `joined`. It returns false if the branch, or one of the runs, has changed meanwhile. */
export async function advance(
  branch: BacklogBranch,
  from: string,
  joined: Pick<Joined, "commit" | "run">[],
): Promise<boolean> {
  const { ledger, checkout, id } = branch
  async function move(): Promise<boolean> {
    const [now, to] = [await readTip(branch), joined.at(-1)?.commit ?? from]
    if (now.commit !== from || now.worktree) return false
    const ref = `refs/heads/${branchOf(id)}`
    clearStaleLocks(checkout, [ref])
    await checkout.git(["update-ref", "-m", "perks backlog: joined", ref, to])
    await noteChange(branch, to)
    await settleJoined(branch, joined)
    return true
  }
  // With its row held, no reply, keep or discard can take a run's change.
  const holding = (index: number): Promise<boolean> => {
    const row = readRow(ledger, joined[index]?.run ?? "")
    if (!row) return move()
    return withOwnRow(ledger, row, async ({ details }) => !details.settled && holding(index + 1))
  }
  return holding(0).catch((error) => {
    if (error instanceof Refusal && error.code === "busy") return false
    throw error
  })
}

/** Takes every task off the branch. Each run's change then waits again, as the commit that it had there. */
export async function takeOff(branch: BacklogBranch): Promise<void> {
  const { ledger, checkout, id, start } = branch
  const tip = await readTip(branch)
  refuseIfCheckedOut([{ ...tip, name: branchOf(id) }])
  const joined = await commitsBetween(checkout.git, start.commit, tip.commit)
  const rows = joined.map(({ run = "", commit }) => {
    const row = readRow(ledger, run)
    if (row?.details.change) return row
    throw new Error(
      `The branch ${branchOf(id)} has a commit that no task has made: ${commit.slice(0, 7)}. A rebuild would lose it.`,
    )
  })
  for (const [index, row] of rows.entries()) {
    const { parent: base, commit, message } = joined[index] as Joined
    const change = {
      ...(row.details.change as Change),
      base,
      tip: commit,
      ...(await measure(checkout.git, base, commit)),
    }
    await restoreRefs(checkout, row.id, change, { tips: [commit] })
    updateDetails(ledger, row.id, { change })
    unsettleRow(ledger, row)
    for (const run of runsOf(message).slice(0, -1))
      updateDetails(ledger, run, { settled: `continued by ${row.id}`, isFolded: true })
  }
  await updateRefs(checkout, [[`refs/heads/${branchOf(id)}`, start.commit]])
  updateDetails(ledger, id, { change: null, hasPassed: null })
}

/** Forgets a change that adds nothing to the branch, as when another task has made the very same. */
export async function dropEmpty({ ledger, checkout }: BacklogBranch, { id }: Row): Promise<void> {
  updateDetails(ledger, id, { change: null })
  // A branch that the user has checked out stays.
  await dropBranches(checkout, id, [branchOf(id)]).catch(() => {})
}
