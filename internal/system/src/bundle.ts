// A git install and a checkout run from source, which is about 500 modules for OpenCode to find, read and compile at each start.
// So the plugins are compiled once, into a cache beside the source. This file is loaded before that, and so imports very little.

import { readFileSync, statSync } from "node:fs"
import { createRequire } from "node:module"
import { join, resolve } from "node:path"
import { fileURLToPath } from "node:url"

export { entryUrl } from "./entry-url.ts"

export interface BundleIndex {
  /** A bundle names its sources by their paths, so a copy of it in another folder is of no use. */
  root: string
  /** For each source file in the bundle, its `stampOf` when it was read. */
  stamps: Record<string, string>
  /** The bundle's name in its folder. */
  file: string
}

/** For each entry's source file, what starts that module. No module of the bundle runs before it is asked for. */
type Entries = Record<string, () => Promise<object>>

/** Bytecode serves only the Bun that made it, and two OpenCodes on one machine may hold different ones. */
export const cacheFolder = (root: string): string => join(root, "node_modules/.cache/perks-bundle", Bun.version)

/**
 * An install may carry over a file's size and time of modification, but makes a new file. The time of the last change would not
 * do, because Bun links files from its cache, and so each install of the same library in another project moves that time.
 */
export function stampOf(file: string): string {
  const { ino, birthtimeMs, mtimeMs, size } = statSync(file, { throwIfNoEntry: false }) ?? {}
  return `${ino} ${birthtimeMs} ${mtimeMs} ${size}`
}

/** The entries of the bundle under `root`, unless there is none, it is damaged, or one of its sources has changed. */
export function currentEntries(root: string): Entries | undefined {
  try {
    const index: BundleIndex = JSON.parse(readFileSync(join(cacheFolder(root), "index.json"), "utf8"))
    const isCurrent =
      index.root === root && Object.entries(index.stamps).every(([file, stamp]) => stampOf(file) === stamp)
    return isCurrent ? createRequire(import.meta.url)(join(cacheFolder(root), index.file)).entries : undefined
  } catch {
    return undefined
  }
}

let entries: Entries | undefined

function findEntries(): Entries {
  if (!import.meta.url.endsWith(".ts") || typeof Bun === "undefined") return {}
  const root = resolve(import.meta.dirname, "../../..")
  const found = currentEntries(root)
  // This start uses the source, and the next the bundle. Where the folder cannot be written, all use the source.
  if (!found) import("./make-bundle.ts").then(({ makeBundle }) => makeBundle(root)).catch(() => {})
  return found ?? {}
}

/** Has this process take from the bundle what `importBundled` is asked for. Call it at an entry, before other code of ours loads. */
export function useBundle(): void {
  entries ??= findEntries()
}

/** Imports a module by its URL, from the bundle if that is in use and has the module as an entry. */
export async function importBundled<Module extends object>(url: string | URL): Promise<Module> {
  return (entries?.[fileURLToPath(url)]?.() ?? import(String(url))) as Promise<Module>
}
