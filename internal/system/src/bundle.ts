// A git install and a checkout run from source, which is about 500 modules for OpenCode to find, read and transpile at each start.
// So the plugins are bundled once, into a cache beside the source. This file is loaded before that, and so imports very little.

import { readFileSync, statSync } from "node:fs"
import { join, resolve } from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"

export { entryUrl } from "./entry-url.ts"

export interface BundleIndex {
  /** A bundle names its sources by their paths, so a copy of it in another folder is of no use. */
  root: string
  /** For each source file in the bundle, its `stampOf` when it was read. */
  stamps: Record<string, string>
  /** For each entry's source file, its file in the bundle. */
  entries: Record<string, string>
}

export const cacheFolder = (root: string): string => join(root, "node_modules/.cache/perks-bundle")

/** Unlike the time of modification, that of the last change cannot be carried over by an install or a copy. */
export function stampOf(file: string): string {
  const { ctimeMs, size } = statSync(file, { throwIfNoEntry: false }) ?? {}
  return `${ctimeMs} ${size}`
}

/** The entries of the bundle under `root`, unless there is none, or one of its sources has changed. */
export function currentEntries(root: string): BundleIndex["entries"] | undefined {
  try {
    const index: BundleIndex = JSON.parse(readFileSync(join(cacheFolder(root), "index.json"), "utf8"))
    const isCurrent =
      index.root === root && Object.entries(index.stamps).every(([file, stamp]) => stampOf(file) === stamp)
    return isCurrent ? index.entries : undefined
  } catch {
    return undefined
  }
}

let entries: BundleIndex["entries"] | undefined

function findEntries(): BundleIndex["entries"] {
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
export function importBundled<Module extends object>(url: string | URL): Promise<Module> {
  const bundled = entries?.[fileURLToPath(url)]
  return import(bundled ? pathToFileURL(bundled).href : String(url))
}
