import { type Env, entriesOf, type Git } from "@agent-perks/system"

/** Whether a path, as git lists it, is `folder` or lies in it. */
export const isUnder = (path: string, folder: string): boolean => path === folder || path.startsWith(`${folder}/`)

/** The newest commit that both have in their history. It is empty if there is none. */
export const forkOf = (git: Git, one: string, other: string): Promise<string> =>
  git(["merge-base", one, other], { accept: [1] })

const SUBMODULE_MODE = "160000"

/** A file that differs between two trees. A side is missing where the file does not exist. */
export type Entry = { path: string } & Partial<Record<"before" | "after", { mode: string; blob: string }>>

export async function changedEntries(git: Git, from: string, to: string): Promise<Entry[]> {
  const listing = await git(["diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", from, to])
  const side = (mode = "", blob = ""): Entry["after"] => (Number(mode) ? { mode, blob } : undefined)
  return [...listing.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g)].map(
    ([, oldMode, mode, oldBlob, blob, path = ""]) => ({
      path,
      before: side(oldMode, oldBlob),
      after: side(mode, blob),
    }),
  )
}

export const isSubmodule = ({ before, after }: Entry): boolean => [before?.mode, after?.mode].includes(SUBMODULE_MODE)

/** The submodules in git's index. */
export async function gitlinksOf(git: Git): Promise<{ path: string; commit: string }[]> {
  const listing = await git(["ls-files", "-z", "--stage"])
  return [...listing.matchAll(/(?:^|\0)160000 (\w+) \d\t([^\0]+)/g)].map(([, commit = "", path = ""]) => ({
    path,
    commit,
  }))
}

export const PERKS_EMAIL = "perks@localhost"

/** Makes a commit that no branch points to yet. It is never signed, since nobody is there to unlock a key. */
export function commitTree(git: Git, tree: string, parent: string, message: string, more: Env = {}): Promise<string> {
  const identity = { NAME: "Perks", EMAIL: PERKS_EMAIL }
  const env = Object.fromEntries(
    ["AUTHOR", "COMMITTER"].flatMap((role) =>
      Object.entries(identity).map(([part, value]) => [`GIT_${role}_${part}`, value]),
    ),
  )
  return git(["commit-tree", "--no-gpg-sign", "-p", parent, tree], { stdin: message, env: { ...env, ...more } })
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
