import type { Env, Git } from "@agent-perks/system"

/** Whether a path, as git lists it, is `folder` or lies in it. */
export const isUnder = (path: string, folder: string): boolean => path === folder || path.startsWith(`${folder}/`)

/** Paths as git reads them with `-z`. */
export const listOf = (paths: string[]): string => paths.map((path) => `${path}\0`).join("")

/** Paths for a message: "a.txt, b.txt, and 12 more". */
export const listed = (paths: string[]): string =>
  paths.slice(0, 8).join(", ") + (paths.length > 8 ? `, and ${paths.length - 8} more` : "")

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

/** The commit of each submodule that the agent has changed, by its path from the clone's root. */
export type Links = Map<string, string>

/** Points git's index at those of `links` that are its own submodules. `above` is the path of that repository in the clone. */
export async function stageLinks(git: Git, links: Links, above = ""): Promise<void> {
  if (links.size === 0) return
  const stdin = (await gitlinksOf(git)).flatMap(({ path }) =>
    links.has(above + path) ? `${SUBMODULE_MODE} ${links.get(above + path)}\t${path}\0` : [],
  )
  await git(["update-index", "-z", "--index-info"], { stdin: stdin.join("") })
}

export const PERKS_EMAIL = "perks@localhost"

/** Makes a commit that no branch points to yet. It is never signed, since nobody is there to unlock a key. */
export function commitTree(
  git: Git,
  tree: string,
  parents: string | string[],
  message: string,
  more: Env = {},
): Promise<string> {
  const identity = { NAME: "Perks", EMAIL: PERKS_EMAIL }
  const env = Object.fromEntries(
    ["AUTHOR", "COMMITTER"].flatMap((role) =>
      Object.entries(identity).map(([part, value]) => [`GIT_${role}_${part}`, value]),
    ),
  )
  const flags = [...new Set([parents].flat())].flatMap((parent) => ["-p", parent])
  return git(["commit-tree", "--no-gpg-sign", ...flags, tree], { stdin: message, env: { ...env, ...more } })
}

/** Gives the index that `env` names one side of each entry. A path that lacks that side is removed. */
export async function writeEntries(git: Git, entries: Entry[], side: "before" | "after", env: Env): Promise<void> {
  const removals = entries.flatMap(({ path, before, after, [side]: wanted }) =>
    wanted ? [] : `0 ${(before ?? after)?.blob}\t${path}\0`,
  )
  const additions = entries.flatMap(({ path, [side]: wanted }) =>
    wanted ? `${wanted.mode} ${wanted.blob}\t${path}\0` : [],
  )
  await git(["update-index", "--add", "--replace", "-z", "--index-info"], {
    env,
    stdin: [...removals, ...additions].join(""),
  })
}
