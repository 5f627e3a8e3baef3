// The folders that a sandbox keeps on disk: its home folder and its layers over the user's caches. The user's sessions in a project
// share one, and each run has its own, so nothing that one run downloads or plants reaches another run, or the user.

import { spawn } from "node:child_process"
import { createHash, randomUUID } from "node:crypto"
import { once } from "node:events"
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs"
import { rm } from "node:fs/promises"
import { dirname, join } from "node:path"
import { readText } from "@agent-perks/config"
import { ancestors, type Env, folders, realTarget, tryLock } from "@agent-perks/system"

export const KEPT_DAYS = 30

export const setAsideFolder = (env: Env): string => join(folders(env).state, "set-aside")
export const allOwnFolders = (env: Env): string => realTarget(`${folders(env).cache}-sandbox`)

export const digest = (text: string): string => createHash("sha1").update(text).digest("hex").slice(0, 16)

/** Changes when one of these is created, deleted or replaced. The system then drops the mount that covered it. */
export function identityOf(paths: string[]): string {
  return paths
    .map((path) => {
      try {
        const found = statSync(path, { throwIfNoEntry: false })
        return found && `${found.ino} ${found.birthtimeMs}`
      } catch {
        return undefined
      }
    })
    .join()
}

/** A later run can have its clone at the same path, but each clone gets a new `.git`. */
const cloneAt = (root: string): string => `${identityOf([join(root, ".git")])}\n${root}`

/** How long a sandbox's folder serves: for the user's own sessions in a project, for the life of a clone, or for one sandbox. */
export type Lifetime = "project" | "clone" | "once"

export interface OwnFolder {
  folder: string
  release(): Promise<void>
}

/** Two sandboxes cannot share a layer, so one that starts while another runs gets a second folder. */
export function takeOwnFolder(root: string, lifetime: Lifetime, env: Env): OwnFolder {
  // No clone ever matches a random owner, so that folder is pruned if a kill leaves it behind.
  const owner = { project: root, clone: cloneAt(root), once: `${randomUUID()}\n${root}` }[lifetime]
  for (let slot = 0; ; slot++) {
    const folder = join(allOwnFolders(env), `${digest(owner)}-${slot}`)
    const unlock = tryLock(join(folder, "lock"))
    if (!unlock) continue
    // Writing the file anew also dates the folder, which is how `pruneOld` knows that it is in use.
    rmSync(join(folder, "clone"), { force: true })
    writeFileSync(join(folder, "clone"), lifetime === "project" ? "" : owner)
    mkdirSync(join(folder, "home"), { recursive: true })
    return { folder, release: async () => (lifetime === "once" ? remove(folder).finally(unlock) : unlock()) }
  }
}

/** The system gives each layer a folder that not even its owner may list, which would keep `perks uninstall` from deleting it. */
export function openLayers({ folder }: OwnFolder): void {
  const all = entriesIn(join(folder, "layers")).map((layer) => join(layer, "work", "work"))
  for (const work of all.filter(existsSync)) chmodSync(work, 0o700)
}

/** Go leaves read-only folders, from which nothing can be deleted. */
async function remove(folder: string): Promise<void> {
  await once(spawn("/bin/sh", ["-c", 'command -p chmod -R u+rwX "$1"', "sh", folder], { stdio: "ignore" }), "exit")
  await rm(folder, { recursive: true, force: true }).catch(() => {})
}

/** Deletes the folders of clones that are gone and of projects that have long been unused, and what was set aside long ago. */
export async function pruneOld(env: Env): Promise<void> {
  const isOld = (folder: string): boolean =>
    Date.now() - (statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? Date.now()) > KEPT_DAYS * 86_400_000
  for (const folder of entriesIn(setAsideFolder(env)).filter(isOld)) await remove(folder)
  for (const folder of entriesIn(allOwnFolders(env))) {
    const clone = readText(join(folder, "clone"), true)
    const isGone = clone && cloneAt(clone.slice(clone.indexOf("\n") + 1)) !== clone
    const release = (isGone || isOld(folder)) && tryLock(join(folder, "lock"))
    if (release) await remove(folder).finally(release)
  }
}

export type Entry = { folder: true } | { text: string } | { link: string }

/** Makes an entry in a folder in which commands have written. A link that one of them has left on the way is removed, not followed. */
export function plant(top: string, name: string, entry: Entry): void {
  const path = join(top, name)
  for (const folder of ancestors("folder" in entry ? path : dirname(path), top).slice(1)) {
    if (lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) continue
    rmSync(folder, { force: true })
    mkdirSync(folder, { mode: 0o700 })
  }
  if ("folder" in entry) return
  rmSync(path, { recursive: true, force: true })
  if ("link" in entry) symlinkSync(entry.link, path)
  else writeFileSync(path, entry.text, { flag: "wx" })
}

export const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory()

/** The paths in a folder. There are none if it is no folder, or another user's. */
export function entriesIn(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name))
  } catch {
    return []
  }
}
