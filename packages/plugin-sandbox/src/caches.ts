import { statSync, utimesSync } from "node:fs"
import { rm } from "node:fs/promises"
import { dirname, join } from "node:path"
import { listFolder } from "@agent-perks/system"

const KEPT_MS = 30 * 86_400_000

/** Marks a project's package caches as used, and deletes those of the projects that have had no sandbox for a month. */
export function pruneCaches(own: string): void {
  utimesSync(own, new Date(), new Date())
  for (const name of listFolder(dirname(own))) {
    const folder = join(dirname(own), name)
    const used = statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? Date.now()
    if (Date.now() - used > KEPT_MS) rm(folder, { recursive: true, force: true }).catch(() => {})
  }
}
