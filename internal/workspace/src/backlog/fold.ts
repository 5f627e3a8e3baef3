// Makes one commit of a task's first work and its further work. No ref moves.

import { mergeTrees } from "../merge.ts"
import { commitsBetween, type Joined, runsOf, withEarlierRuns } from "../message.ts"
import { commitTree } from "../trees.ts"
import type { BacklogBranch } from "./branch.ts"

export interface Folded {
  /** The task's one commit, in the place of its first. */
  commit: string
  /** It has the very files of the old tip. */
  tip: string
}

/**
 * The history of `tip` with the commits of `runs` as one, which gets `message`. There is none if the further work cannot be
 * moved below the commits between, or if one of those is the user's own.
 */
export async function fold(
  { checkout: { git }, start }: BacklogBranch,
  tip: string,
  runs: string[],
  message: string,
): Promise<Folded | undefined> {
  const all = await commitsBetween(git, start.commit, tip)
  const own = all.filter(({ run = "" }) => runs.includes(run))
  const [first, ...further] = own
  if (!first || further.length === 0) return undefined
  const others = all.slice(all.indexOf(first)).filter((joined) => !own.includes(joined))
  if (others.some(({ run }) => !run)) return undefined

  const treeOf = (commit: string): Promise<string> => git(["rev-parse", `${commit}^{tree}`])
  let tree = await treeOf(first.commit)
  async function replay({ parent, commit }: Joined): Promise<boolean> {
    const { merged, conflicts } = await mergeTrees(git, parent, [tree, await treeOf(commit)])
    tree = merged
    return conflicts.length === 0
  }
  for (const joined of further) if (!(await replay(joined))) return undefined
  const earlier = own.flatMap((joined) => runsOf(joined.message)).slice(0, -1)
  const commit = await commitTree(git, tree, first.parent, withEarlierRuns(message, earlier))
  let top = commit
  for (const joined of others) {
    if (!(await replay(joined))) return undefined
    top = await commitTree(git, tree, top, joined.message)
  }
  return tree === (await treeOf(tip)) ? { commit, tip: top } : undefined
}
