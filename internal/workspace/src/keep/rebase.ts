// Moves a change onto the commit that a new run starts from. It touches no file and no ref of the user's.

import { type Env, gitIn } from "@agent-perks/system"
import { requireCheckout } from "../checkout.ts"
import { startFolder } from "../folder.ts"
import { mergeTrees } from "../merge.ts"
import { type Start, startObjects } from "../start.ts"
import { commitTree } from "../trees.ts"
import { type Marked, markConflicts, markedFiles } from "./markers.ts"

export { markedFiles } from "./markers.ts"

export interface Moved extends Omit<Marked, "tree"> {
  base: string
  tip: string
}

/** The new commit lasts until the run `run` is collected. Each conflict is marked in it. */
export async function moveChange(
  env: Env,
  run: string,
  start: Start,
  { base, tip, branch, message }: Record<"base" | "tip" | "branch" | "message", string>,
): Promise<Moved> {
  const { common } = await requireCheckout(start.root, env)
  const git = gitIn(start.root, env, { env: startObjects(env, run, common) })
  const merge = await mergeTrees(git, base, [`${start.commit}^{tree}`, `${tip}^{tree}`])
  const { tree, unmarked } = await markConflicts(git, merge, branch, startFolder(env, run))
  // Where a conflict can have no markers, only the old commit still has the agent's side.
  const parents = unmarked.length > 0 ? [start.commit, tip] : start.commit
  // An earlier rebase may have left markers too.
  const marked = await markedFiles(git, start.commit, tree)
  return { marked, unmarked, base: start.commit, tip: await commitTree(git, tree, parents, message) }
}
