// A change that is committed is git's to take back. The user may have done that already, or have rewritten its commits.

import type { Row, Settlement } from "@agent-perks/ledger"
import { type Git, shellWord } from "@agent-perks/system"
import type { Checkout } from "../checkout.ts"
import { mergeTrees } from "../merge.ts"
import { trailerOf } from "../message.ts"
import { forkOf } from "../trees.ts"
import { changeOf } from "./pending.ts"
import { Refusal } from "./refusal.ts"

/** Whether `commit` has nothing of the change from `base` to `tip`, as after a revert. Taking it out then changes nothing. */
export async function lacksChange(git: Git, commit: string, base: string, tip: string): Promise<boolean> {
  const [own, { merged, conflicts }] = await Promise.all([
    git(["rev-parse", `${commit}^{tree}`]),
    mergeTrees(git, tip, [`${commit}^{tree}`, `${base}^{tree}`]),
  ])
  return merged === own && conflicts.length === 0
}

/** The commit of a branch, if that still exists. */
export const commitOf = async (git: Git, branch: string | undefined): Promise<string> =>
  branch ? git(["rev-parse", "--verify", "--quiet", `refs/heads/${branch}`], { accept: [1] }) : ""

/** The commits of a keep as the history of `head` has them now, newest first. An amend or a rebase gives them other ids. */
async function presentCommits(git: Git, head: string, run: string, commits: string[]): Promise<string[]> {
  const last = commits.at(-1) ?? ""
  // Git may have pruned a commit that has been rewritten.
  if ((await forkOf(git, head, last).catch(() => "")) === last) return commits.toReversed()
  return (await git(["rev-list", "-1", "--fixed-strings", `--grep=${trailerOf(run)}`, head]))
    .split("\n")
    .filter(Boolean)
}

/** The command that reverts a committed change. There is none if the branch that got it no longer holds it. */
export async function revertOf({ git }: Checkout, row: Row, settlement: Settlement): Promise<string | undefined> {
  const { tips, commits = [], branch, byHand } = settlement
  const [own, current] = await Promise.all([
    commitOf(git, branch),
    git(["symbolic-ref", "--quiet", "HEAD"], { accept: [1] }),
  ])
  const head = own || "HEAD"
  if (await lacksChange(git, head, changeOf(row).base, tips[0] ?? "")) return undefined
  if (byHand) throw new Refusal("not-waiting", `You have merged ${row.id} with git, so take it back with git revert.`)
  const present = await presentCommits(git, head, row.id, commits)
  if (present.length === 0)
    throw new Refusal("not-waiting", `You have rewritten the commit of ${row.id}, so take it back with git revert.`)
  const first = own && current !== `refs/heads/${branch}` ? `git switch ${shellWord(branch ?? "")} && ` : ""
  return `${first}git revert ${present.map((commit) => commit.slice(0, 12)).join(" ")}`
}
