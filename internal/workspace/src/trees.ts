import { entriesOf, type Git } from "@agent-perks/system"

/** Whether a path, as git lists it, is `folder` or lies in it. */
export const isUnder = (path: string, folder: string): boolean => path === folder || path.startsWith(`${folder}/`)

export const PERKS_EMAIL = "perks@localhost"

/** Makes a commit that no branch points to yet. It is never signed, since nobody is there to unlock a key. */
export function commitTree(git: Git, tree: string, parent: string, message: string): Promise<string> {
  const identity = { NAME: "Perks", EMAIL: PERKS_EMAIL }
  const env = Object.fromEntries(
    ["AUTHOR", "COMMITTER"].flatMap((role) =>
      Object.entries(identity).map(([part, value]) => [`GIT_${role}_${part}`, value]),
    ),
  )
  return git(["commit-tree", "--no-gpg-sign", "-p", parent, tree], { stdin: message, env })
}

/** Merges two trees, each of which is a change to the commit `base`. It touches no file and no index. */
export async function mergeTrees(
  git: Git,
  base: string,
  trees: string[],
): Promise<{ merged: string; conflicts: string[] }> {
  // Both sides are given the base as their parent, so that the merge has that base whatever either history holds.
  const sides = await Promise.all(trees.map((tree) => commitTree(git, tree, base, "A side of a merge")))
  const flags = ["--write-tree", "-z", "--name-only", "--no-messages"]
  const [merged = "", ...conflicts] = entriesOf(await git(["merge-tree", ...flags, ...sides], { accept: [1] }))
  return { merged, conflicts }
}
