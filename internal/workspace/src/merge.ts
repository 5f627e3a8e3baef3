// Git's three-way merge, on trees alone. It touches no file and no index.

import { entriesOf, type Git, messageOf } from "@agent-perks/system"
import { commitTree, type Entry } from "./trees.ts"

export const OLD_GIT = "Merging a run's change needs git 2.38 or later"

/** A path on which the two sides disagree. A side is missing where it has deleted the file, or has it under another name. */
export type Conflict = { path: string } & Partial<Record<"ours" | "theirs", Entry["after"]>>

export interface Merge {
  /** Where there are conflicts, this tree has git's markers, which name the `sides`. */
  merged: string
  conflicts: Conflict[]
  /** A commit of each of the two trees. */
  sides: [ours: string, theirs: string]
}

const knownDrivers = new WeakMap<Git, Promise<string>>()

/** The keys of the user's merge drivers. One `git` serves one command, which may make many merges. */
function driversOf(git: Git): Promise<string> {
  const asked = ["config", "-z", "--name-only", "--get-regexp", "^merge\\..*\\.driver$"]
  const keys = knownDrivers.get(git) ?? git(asked, { accept: [1] })
  knownDrivers.set(git, keys)
  return keys
}

/** A driver such as `merge=ours` could drop one side's edit without a word, so git's own merge of lines takes the place of each. */
function withoutDrivers(keys: string, [ours, theirs]: string[]): [string, string][] {
  const plainMerge = `git merge-file -q -L ${ours} -L base -L ${theirs} %A %O %B || exit 1`
  return entriesOf(keys).map((key) => [key, plainMerge])
}

/** Merges two trees, each of which is a change to the commit `base`. */
export async function mergeTrees(git: Git, base: string, [ours, theirs]: [string, string]): Promise<Merge> {
  // Both sides are given the base as their parent, so that the merge has that base whatever either history holds.
  const [drivers, ...sides] = await Promise.all([
    driversOf(git),
    commitTree(git, ours, base, "Our side"),
    commitTree(git, theirs, base, "Their side"),
  ])
  const options = { accept: [1], secrets: withoutDrivers(drivers, sides) }
  const output = await git(["merge-tree", "--write-tree", "-z", "--no-messages", ...sides], options).catch((error) => {
    throw /usage: git merge-tree|unknown (rev|option)/.test(messageOf(error)) ? new Error(`${OLD_GIT}.`) : error
  })
  const [merged, ...stages] = entriesOf(output)
  // Git also exits with 1 if it cannot write, and then prints no tree.
  if (!merged) throw new Error("git could not merge the change. Is the disk full?")
  const conflicts = new Map<string, Conflict>()
  for (const line of stages) {
    const [, mode = "", blob = "", stage, path = ""] = /^(\d+) (\w+) (\d)\t(.*)$/s.exec(line) ?? []
    const side = stage === "1" ? {} : { [stage === "2" ? "ours" : "theirs"]: { mode, blob } }
    conflicts.set(path, { ...conflicts.get(path), path, ...side })
  }
  return { merged, conflicts: [...conflicts.values()], sides }
}

export const pathsIn = (items: { path: string }[]): string[] => items.map(({ path }) => path)
