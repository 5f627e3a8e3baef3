// Where workspaces are kept. Each has a folder of its own, with the clone and Perks' indexes of it.

import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync } from "node:fs"
import { rm } from "node:fs/promises"
import { basename, join } from "node:path"
import { type Env, folders, type Git, gitIn, listFolder, realTarget, tryLock } from "@agent-perks/system"
import type { Preparing } from "./record.ts"

/** How many projects keep a used workspace, from which their next one is made quickly. */
const MAX_SPARES = 3
const SPARE_KEPT_MS = 14 * 86_400_000

/** The names beside the workspaces that hold no work of an agent's. */
const NO_WORK = /^(spare-|trash-|check-|starts$|locks$)|\.lock$/

type Named = Pick<Preparing, "name" | "root">

export const workspacesFolder = (env: Env): string => realTarget(join(folders(env).data, "workspaces"))

/** The folders that may hold work which has no branch, those that have been set aside included. */
export const foldersWithWork = (env: Env): string[] =>
  listFolder(workspacesFolder(env)).flatMap((name) => (NO_WORK.test(name) ? [] : join(workspacesFolder(env), name)))

/** Where the files that git ignores are saved, in a folder for each run. */
export const ignoredFilesFolder = (env: Env): string => join(folders(env).data, "ignored-files")

/** Where the files that a keep has replaced are saved. As git's objects they would lose their line endings, or their encryption. */
export const replacedFolder = (env: Env, name = ""): string => join(folders(env).data, "replaced-files", name)

export const startFolder = (env: Env, run: string): string => join(workspacesFolder(env), "starts", run)

/** Has a folder for each checkout in which a keep or an undo is under way, or has been cut off. */
export const keepsFolder = (env: Env): string => join(folders(env).state, "keeps")

export const lockFile = (env: Env, name: string): string => join(workspacesFolder(env), "locks", `${name}.lock`)

/** Takes a folder's name, and returns the release. There is none while a live process is using that folder. */
export function holdFolder(env: Env, name: string): (() => void) | undefined {
  const release = tryLock(lockFile(env, `folder-${name}`))
  if (!release) return undefined
  return function releaseFolder() {
    rmSync(lockFile(env, `folder-${name}`), { force: true })
    release()
  }
}

export const digestOf = (root: string): string =>
  process.getBuiltinModule("node:crypto").hash("sha1", root).slice(0, 16)

export function pathsOf(env: Env, { name, root }: Named) {
  const folder = join(workspacesFolder(env), name)
  const tree = join(folder, "clone", basename(root))
  return {
    folder,
    tree,
    gitFolder: join(tree, ".git"),
    /** Perks' index, which lies outside the clone. The agent's git gets a copy. */
    index: join(folder, "index"),
    /** The index as it was just after the files were checked out. By it, the next run tells which files were touched. */
    pristine: join(folder, "pristine"),
    lastCopy: join(folder, "last-copy.json"),
    /** What collecting moves out of the agent's `.git`, in order to read it. */
    traces: join(folder, "traces"),
  }
}

/** Runs git in a clone, with the index that Perks keeps for it. `other` names another index or work tree. */
export function gitInClone(env: Env, workspace: Named, other: { index?: string; tree?: string } = {}): Git {
  const { gitFolder, tree, index } = { ...pathsOf(env, workspace), ...other }
  return gitIn(tree, env, { env: { GIT_DIR: gitFolder, GIT_WORK_TREE: tree, GIT_INDEX_FILE: index } })
}

/** Gives a clone the objects of the uncommitted work that its run starts from. */
export function copyStart(env: Env, run: string, gitFolder: string): void {
  const objects = join(startFolder(env, run), "objects")
  if (existsSync(objects)) cpSync(objects, join(gitFolder, "objects"), { recursive: true, force: false })
}

function tryRename(from: string, to: string): boolean {
  try {
    renameSync(from, to)
    return true
  } catch {
    // There is no such folder, or another process has just taken or filled that place.
    return false
  }
}

function unlock(folder: string): void {
  chmodSync(folder, 0o755)
  for (const entry of readdirSync(folder, { withFileTypes: true }))
    if (entry.isDirectory()) unlock(join(folder, entry.name))
}

/** Nothing can be deleted from a read-only folder, such as Go leaves. So a second try makes those writable. */
export async function removeFolder(folder: string): Promise<void> {
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 2 })
  await remove().catch(() => {
    if (existsSync(folder)) unlock(folder)
    return remove()
  })
}

const spareFolder = (env: Env, root: string): string => join(workspacesFolder(env), `spare-${digestOf(root)}`)

/** Makes a workspace's folder, and says whether that is the project's spare one. */
export function createFolder(env: Env, workspace: Named): boolean {
  const { folder } = pathsOf(env, workspace)
  const wasSpare = tryRename(spareFolder(env, workspace.root), folder)
  mkdirSync(folder, { recursive: true })
  return wasSpare
}

/** Call this once a workspace's work is safe. The folder becomes the project's spare one, or is deleted. */
export async function retireFolder(env: Env, workspace: Named, isReusable: boolean): Promise<void> {
  const [all, { folder }] = [workspacesFolder(env), pathsOf(env, workspace)]
  // A folder is moved before it is deleted, so that nobody takes one that a kill has left half deleted.
  const discard = (path: string): boolean => tryRename(path, join(all, `trash-${crypto.randomUUID()}`))
  if (!(isReusable && tryRename(folder, spareFolder(env, workspace.root))) && !discard(folder))
    await removeFolder(folder)

  const named = (start: string): string[] =>
    listFolder(all).flatMap((name) => (name.startsWith(start) ? join(all, name) : []))
  const dated = (path: string) => ({ path, at: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 })
  // No run waits this long for a slot, so such a start belongs to one that was lost with the ledger.
  for (const { path, at } of listFolder(join(all, "starts")).map((run) => dated(startFolder(env, run))))
    if (Date.now() - at > SPARE_KEPT_MS) discard(path)
  // A check's folder that nobody holds is a killed process's.
  for (const path of named("check-")) {
    const release = holdFolder(env, basename(path))
    if (release) discard(path)
    release?.()
  }
  const spares = named("spare-")
    .map(dated)
    .sort((a, b) => b.at - a.at)
  for (const [index, { path, at }] of spares.entries())
    if (index >= MAX_SPARES || Date.now() - at > SPARE_KEPT_MS) discard(path)
  // Another process may be deleting the same folder, and the next run tries again.
  for (const path of named("trash-")) await removeFolder(path).catch(() => {})
}
