// What the sandbox keeps on disk, and for how long.

import { statSync, utimesSync } from "node:fs"
import { rm } from "node:fs/promises"
import { dirname, join } from "node:path"
import { type Env, folders, listFolder } from "@agent-perks/system"

export const KEPT_DAYS = 30

export const setAsideFolder = (env: Env): string => join(folders(env).state, "set-aside")

/** Marks a project's package caches as used. It deletes the other projects' unused ones, and what was set aside long ago. */
export async function pruneOld(ownCache: string, env: Env): Promise<void> {
  utimesSync(ownCache, new Date(), new Date())
  for (const parent of [dirname(ownCache), setAsideFolder(env)])
    for (const folder of listFolder(parent).map((name) => join(parent, name))) {
      const used = statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? Date.now()
      if (Date.now() - used > KEPT_DAYS * 86_400_000) await rm(folder, { recursive: true, force: true }).catch(() => {})
    }
}
