// Finds a run's change in its checkout, and refuses when the run or git is in no state for it.

import { existsSync } from "node:fs"
import { dirname, join } from "node:path"
import {
  type Change,
  joinedTo,
  type Ledger,
  type Row,
  readRow,
  runInSession,
  successorOf,
  withRow,
} from "@agent-perks/ledger"
import { type Checkout, findCheckout } from "../checkout.ts"
import { Refusal } from "./refusal.ts"

/** What git leaves in its folder while an operation waits for the user. Aborting it would wipe the kept edits. */
const OPERATIONS = {
  "rebase-merge": "rebase",
  "rebase-apply/applying": "am",
  "rebase-apply": "rebase",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
  sequencer: "cherry-pick",
  BISECT_LOG: "bisect",
}

export interface Branch {
  name: string
  commit: string
  tree: string
  /** The work tree that has it checked out, if one has. */
  worktree: string
}

export function refuseIfGitIsBusy({ root, indexFile }: Checkout): void {
  const [, operation] = Object.entries(OPERATIONS).find(([name]) => existsSync(join(dirname(indexFile), name))) ?? []
  const abort = operation === "bisect" ? "git bisect reset" : `git ${operation} --abort`
  if (operation)
    throw new Refusal("git-busy", `\`git ${operation}\` is under way in ${root}. Finish it first, or run: ${abort}`)
}

export function changeOf({ id, state, details }: Row): Change {
  if (state !== "ended") throw new Refusal("not-waiting", `${id} has not ended, so its change is not complete yet.`)
  if (details.stranded) throw new Refusal("not-waiting", details.stranded)
  if (!details.change) throw new Refusal("not-waiting", `${id} has brought back no change.`)
  return details.change
}

export function waitingChangeOf(row: Row): Change {
  const [change, { settled }] = [changeOf(row), row.details]
  const undo = row.details.settlement && !joinedTo(settled) ? ` To have it wait again: perks undo ${row.id}` : ""
  const advice = successorOf(settled) ? " That run has the whole change, so give its id." : undo
  if (settled) throw new Refusal("not-waiting", `The change of ${row.id} has been ${settled}.${advice}`)
  return change
}

export async function checkoutOf({ env }: Ledger, { directory, details }: Row): Promise<Checkout> {
  // The change may be the one that makes the project's folder, or a branch that the user has switched to may lack it.
  const folder = [directory, details.start?.root].find((path) => path && existsSync(path))
  const checkout = folder && (await findCheckout(folder, env))
  if (checkout) return checkout
  throw new Refusal(
    "failed",
    `${directory} is no longer a git checkout. If you have moved it, run this in its new place.`,
  )
}

/** Those of a change's branches that still exist. */
export async function branchesOf(
  { git }: Checkout,
  { branch, others }: Pick<Change, "branch" | "others">,
): Promise<Branch[]> {
  const format = "--format=%(refname:lstrip=2) %(objectname) %(tree) %(worktreepath)"
  const listing = await git(["for-each-ref", format, ...[branch, ...others].map((name) => `refs/heads/${name}`)])
  return [...listing.matchAll(/^(\S+) (\w+) (\w+) (.*)$/gm)].map(
    ([, name = "", commit = "", tree = "", worktree = ""]) => ({
      name,
      commit,
      tree,
      worktree,
    }),
  )
}

/** The change's own branch. If the user has deleted that, git may still have its commit. */
export async function tipOf(
  { git }: Checkout,
  change: Pick<Change, "branch" | "tip">,
  branches: Branch[],
): Promise<Branch | undefined> {
  const own = branches.find(({ name }) => name === change.branch)
  if (own || !change.tip) return own
  const tree = await git(["rev-parse", "--verify", "--quiet", `${change.tip}^{tree}`], { accept: [1] })
  return tree ? { name: change.branch, commit: change.tip, tree, worktree: "" } : undefined
}

export const lostBranch = ({ id, directory }: Row, { branch }: Change): Refusal =>
  new Refusal(
    "not-waiting",
    `${directory} no longer has the branch ${branch}. Take it off your list with: perks discard ${id}`,
  )

export function refuseIfCheckedOut(branches: Pick<Branch, "name" | "worktree">[]): void {
  const inUse = branches.find(({ worktree }) => worktree)
  if (!inUse) return
  const message = `The branch ${inUse.name} is checked out in ${inUse.worktree}. Switch back to your own branch there first.`
  throw new Refusal("branch-checked-out", message)
}

/** Calls `work` with a row as it is now, while no reply can take its change over. */
export function withOwnRow<Result>(ledger: Ledger, given: Row, work: (row: Row) => Promise<Result>): Promise<Result> {
  const now = (): Row => readRow(ledger, given.id) ?? given
  // A run that is still at work holds its row, and must not be waited for.
  changeOf(now())
  // A reply waits for the row's lock before it reads whether the change is still there.
  return withRow(ledger, given.id, () => {
    const row = now()
    const reply = runInSession(ledger, row.sessionID)
    // A job's next run shares the session, but starts afresh.
    if (!reply || readRow(ledger, reply)?.kind === "job") return work(row)
    const advice = `Wait for it, or: perks stop ${reply}`
    throw new Refusal("busy", `The run ${reply} is going on from this change, and will take it over. ${advice}`)
  })
}
