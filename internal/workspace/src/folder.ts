// Where workspaces are kept. Each has a folder of its own, which holds the clone and what Perks knows about it.

import { chmodSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs"
import { rm } from "node:fs/promises"
import { basename, join } from "node:path"
import { type Env, folders, listFolder, makePrivateFolder, realTarget, writeAtomic } from "@agent-perks/system"
import type { Skeleton } from "./repository.ts"

/** How many projects keep a used workspace, from which their next one is made quickly. */
const MAX_SPARES = 3
const SPARE_KEPT_MS = 14 * 86_400_000

/** The file `workspace.json`, format 1. */
export interface Workspace {
  version: 1
  /** The run that is using it. */
  run: string
  /** The name of its folder. A session that goes on gets the same again, so that the paths in its history still hold. */
  name: string
  /** The checkout's root, and the project's folder in it. */
  root: string
  project: string
  /** What the change is counted from, and where this run began. They are missing until the workspace is ready. */
  base?: string
  start?: string
  /** The run whose branch this one continues. */
  continues?: string
  skeleton: Skeleton
  refs: string
  copied: string[]
  /** The message for the commit of what the agent leaves uncommitted. */
  message: string
  lastCopy?: { began: number; ended: number }
  /** Why its work could not be brought back. The folder then stays. */
  failure?: string
}

export const workspacesFolder = (env: Env): string => realTarget(join(folders(env).data, "workspaces"))

export function pathsOf(
  env: Env,
  { name, root }: Pick<Workspace, "name" | "root">,
): Record<"folder" | "tree" | "index", string> {
  const folder = join(workspacesFolder(env), name)
  // The index is ours, and lies outside the clone. The agent's git gets a copy.
  return { folder, tree: join(folder, "clone", basename(root)), index: join(folder, "index") }
}

export function readWorkspace(env: Env, name: string): Workspace | undefined {
  const file = join(workspacesFolder(env), name, "workspace.json")
  const stored: Workspace | undefined = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : undefined
  return stored?.version === 1 ? stored : undefined
}

export function saveWorkspace(env: Env, workspace: Workspace): void {
  writeAtomic(join(pathsOf(env, workspace).folder, "workspace.json"), JSON.stringify(workspace))
}

const isSpare = (name: string): boolean => name.startsWith("spare-")
const spareName = (root: string): string =>
  `spare-${process.getBuiltinModule("node:crypto").hash("sha1", root).slice(0, 16)}`

/** The workspaces that a run is using, or has left behind. */
export const listWorkspaces = (env: Env): Workspace[] =>
  listFolder(workspacesFolder(env)).flatMap((name) => (isSpare(name) ? [] : (readWorkspace(env, name) ?? [])))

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

/** Nothing can be deleted from a read-only folder, such as Go leaves. So if `work` fails, it is tried again with those made writable. */
export function despiteReadOnly(folder: string, work: () => Promise<void>): Promise<void> {
  return work().catch(() => {
    if (existsSync(folder)) unlock(folder)
    return work()
  })
}

const remove = (folder: string): Promise<void> =>
  despiteReadOnly(folder, () => rm(folder, { recursive: true, force: true, maxRetries: 2 }))

/** Makes a workspace's folder, out of the project's spare one if it has one. */
export function createFolder(env: Env, workspace: Workspace): void {
  const { folder } = pathsOf(env, workspace)
  const spare = spareName(workspace.root)
  makePrivateFolder(workspacesFolder(env))
  if (tryRename(join(workspacesFolder(env), spare), folder))
    workspace.lastCopy = JSON.parse(readFileSync(join(folder, "last-copy.json"), "utf8"))
  saveWorkspace(env, workspace)
}

/** Call this once a workspace's work is safe. The folder becomes the project's spare one, or is deleted. */
export async function retireFolder(env: Env, workspace: Workspace): Promise<void> {
  const [all, { folder }] = [workspacesFolder(env), pathsOf(env, workspace)]
  if (workspace.start) {
    writeAtomic(join(folder, "last-copy.json"), JSON.stringify(workspace.lastCopy))
    rmSync(join(folder, "workspace.json"))
  }
  // A workspace that was never ready may be in any state, so it is no spare.
  if (!workspace.start || !tryRename(folder, join(all, spareName(workspace.root)))) await remove(folder)

  const spares = listFolder(all)
    .filter(isSpare)
    .map((name) => ({ path: join(all, name), at: statSync(join(all, name), { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
    .sort((a, b) => b.at - a.at)
  for (const [index, { path, at }] of spares.entries()) {
    // It is moved first, so that no other run takes a folder that is half deleted.
    const doomed = `${path}-old-${process.pid}`
    const isStale = index >= MAX_SPARES || Date.now() - at > SPARE_KEPT_MS
    if (isStale && tryRename(path, doomed)) await remove(doomed)
  }
}
