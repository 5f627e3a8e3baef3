// What an undo needs, for as long as one is offered: the commits of a change, and the very bytes that a keep has replaced.

import { copyFileSync, linkSync, rmSync, statSync } from "node:fs"
import { join } from "node:path"
import { type Change, type Settlement, UNDO_MS } from "@agent-perks/ledger"
import { type Env, listFolder, makePrivateFolder } from "@agent-perks/system"
import { baseRefOf, clearStaleLocks } from "../branches.ts"
import { type Checkout, statAt } from "../checkout.ts"
import { digestOf, replacedFolder } from "../folder.ts"
import { commitTree } from "../trees.ts"
import { branchesOf } from "./pending.ts"

const SETTLED = "refs/perks/settled/"

export const settledRefOf = (run: string): string => SETTLED + run

export const originalOf = (env: Env, run: string, path: string): string =>
  join(replacedFolder(env, run), digestOf(path))

/** The file is about to leave the checkout, so a second name saves it as well as a copy would, and writes nothing. */
function saveFile(file: string, saved: string): void {
  const found = statAt(file)
  if (!found?.isFile()) return
  try {
    // A file that has another name already could still be edited through that.
    if (found.nlink === 1) linkSync(file, saved)
    else copyFileSync(file, saved)
  } catch {
    // The two are on different file systems, or this one has no links.
    copyFileSync(file, saved)
  }
}

export function saveOriginals(env: Env, run: string, root: string, paths: string[]): void {
  rmSync(replacedFolder(env, run), { recursive: true, force: true })
  makePrivateFolder(replacedFolder(env, run))
  for (const path of paths) saveFile(join(root, path), originalOf(env, run, path))
}

export async function updateRefs(checkout: Checkout, refs: [ref: string, commit?: string][]): Promise<void> {
  clearStaleLocks(
    checkout,
    refs.map(([ref]) => ref),
  )
  const stdin = refs.map(([ref, commit]) => (commit ? `update ${ref} ${commit}\n` : `delete ${ref}\n`)).join("")
  await checkout.git(["update-ref", "--stdin"], { stdin })
}

/** Makes one commit that holds `tree` and the `commits`. */
export const archiveCommit = ({ git }: Checkout, tree: string, commits: string[]): Promise<string> =>
  commitTree(git, tree, commits, "What `perks undo` needs")

/** In one step, deletes a settled run's `branches` and base, and keeps the commit `archive` from being pruned. */
export function archiveRefs(checkout: Checkout, run: string, branches: string[], archive?: string): Promise<void> {
  const gone = [...branches.map((name) => `refs/heads/${name}`), baseRefOf(run)]
  return updateRefs(checkout, [[settledRefOf(run), archive], ...gone.map((ref): [string] => [ref])])
}

/** Gives a run its branches back. One that still exists may have commits of the user's, and stays as it is. */
export async function restoreRefs(
  checkout: Checkout,
  run: string,
  change: Change,
  { tips }: Pick<Settlement, "tips">,
): Promise<void> {
  const existing = new Set((await branchesOf(checkout, change)).map(({ name }) => name))
  const branches = [change.branch, ...change.others].flatMap((name, index): [string, string][] =>
    tips[index] && !existing.has(name) ? [[`refs/heads/${name}`, tips[index]]] : [],
  )
  await updateRefs(checkout, [...branches, [baseRefOf(run), change.base], [settledRefOf(run)]])
}

/** Deletes what has been kept for longer than an undo is offered. */
export async function pruneArchive(env: Env, checkout: Checkout): Promise<void> {
  const isOld = (ms: number): boolean => Date.now() - ms > UNDO_MS + 86_400_000
  const listing = await checkout.git(["for-each-ref", "--format=%(refname) %(committerdate:unix)", SETTLED])
  const old = [...listing.matchAll(/^(\S+) (\d+)$/gm)].filter(([, , seconds]) => isOld(Number(seconds) * 1000))
  if (old.length > 0)
    await updateRefs(
      checkout,
      old.map(([, ref = ""]) => [ref]),
    )
  for (const folder of listFolder(replacedFolder(env)).map((name) => replacedFolder(env, name)))
    if (isOld(statSync(folder).mtimeMs)) rmSync(folder, { recursive: true, force: true })
}
