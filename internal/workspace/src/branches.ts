// The refs that a change has in the user's repository.

import { rmSync, statSync } from "node:fs"
import { join } from "node:path"
import type { Change } from "@agent-perks/ledger"
import type { Git } from "@agent-perks/system"
import type { Checkout } from "./checkout.ts"

const LISTED_FILES = 100
/** Git takes the locks of one transaction within so many milliseconds. */
const SAME_MOMENT_MS = 1000

export const branchOf = (run: string): string => `perks/${run}`

/** The base needs a ref too, since the agent may have left it out of the branch's history. */
export const baseRefOf = (run: string): string => `refs/perks/base/${run}`

export async function measure(
  git: Git,
  base: string,
  tip: string,
): Promise<Omit<Change, "branch" | "base" | "tip" | "others">> {
  const listing = await git(["diff-tree", "-r", "-z", "--find-renames", "--numstat", base, tip])
  // A rename has no path after its counts. Its old and its new path follow.
  const rows = [...listing.matchAll(/(\S+)\t(\S+)\t(?:\0[^\0]+\0)?([^\0]+)\0/g)]
  const sum = (column: number): number => rows.reduce((total, row) => total + (Number(row[column]) || 0), 0)
  return {
    files: rows.length,
    added: sum(1),
    removed: sum(2),
    paths: rows.slice(0, LISTED_FILES).map((row) => row[3] ?? ""),
  }
}

/** Deletes the locks that a killed git has left on refs of ours. The caller must be the only one who changes those refs. */
export function clearStaleLocks({ common }: Checkout, refs: string[]): void {
  const timeOf = (name: string): number =>
    statSync(join(common, name), { throwIfNoEntry: false })?.mtimeMs ?? Number.NaN
  const locks = refs.map((ref) => `${ref}.lock`)
  // The user's own git takes the lock of all packed refs too, so that goes only if it was taken together with one of ours.
  if (locks.some((lock) => Math.abs(timeOf(lock) - timeOf("packed-refs.lock")) < SAME_MOMENT_MS))
    locks.unshift("packed-refs.new", "packed-refs.lock")
  for (const lock of locks) rmSync(join(common, lock), { force: true })
}

/** Deletes a run's `branches` and the ref of its base. If the user has one of them checked out, this deletes none, and throws. */
export async function dropBranches(checkout: Checkout, run: string, branches: string[]): Promise<void> {
  const refs = [...branches.map((name) => `refs/heads/${name}`), baseRefOf(run)]
  const format = "--format=%(if)%(worktreepath)%(then)%(refname:lstrip=2) is checked out in %(worktreepath)%(end)"
  const [inUse] = (await checkout.git(["for-each-ref", format, ...refs])).split("\n").filter(Boolean)
  if (inUse) throw new Error(`The branch ${inUse}. Switch to another branch there first.`)
  clearStaleLocks(checkout, refs)
  await checkout.git(["update-ref", "--stdin"], { stdin: refs.map((ref) => `delete ${ref}\n`).join("") })
}
