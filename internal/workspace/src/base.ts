// Which commit a change is counted from, once the agent may have moved its work in the history.

import type { Git } from "@agent-perks/system"
import { measure } from "./branches.ts"
import { mergeTrees } from "./merge.ts"
import { commitTree, forkOf } from "./trees.ts"

/** `base` together with those later commits of the user's, up to `head`, that the agent has rebased onto or merged. */
async function newerBase(git: Git, base: string, tip: string, head: string): Promise<string | undefined> {
  const [shared, old] = await Promise.all([forkOf(git, head, tip), forkOf(git, head, base)])
  if (!shared || !old || shared === old || shared === tip) return undefined
  if (old === base) return shared
  // The base also holds work that the user had not committed, which is no part of the change either.
  const { merged, conflicts } = await mergeTrees(git, old, [`${shared}^{tree}`, `${base}^{tree}`])
  return conflicts.length > 0 ? shared : commitTree(git, merged, shared, "Uncommitted work in the checkout")
}

/**
 * If the agent has started afresh from an older commit, counting from `base` would make it undo the user's own work. If it has
 * moved onto newer ones, up to the user's `head`, it would seem to have written those. The nearest of the candidates counts.
 */
export async function nearestBase(git: Git, base: string, tip: string, head: string): Promise<string> {
  const [fork, newer] = await Promise.all([
    forkOf(git, base, tip),
    head === base ? "" : newerBase(git, base, tip, head),
  ])
  const others = [fork, newer].flatMap((commit) => (commit && commit !== base && commit !== tip ? commit : []))
  if (others.length === 0) return base
  const candidates = [base, ...others]
  const sizes = (await Promise.all(candidates.map((from) => measure(git, from, tip)))).map(
    ({ files, added, removed }) => files + added + removed,
  )
  return candidates[sizes.indexOf(Math.min(...sizes))] ?? base
}
