import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { parseEnv } from "node:util"
import { ancestors, type Env } from "@agent-perks/system"
import { stripUtf16Nuls } from "./text.ts"

const MAX_FOLDERS = 2000
const MAX_DEPTH = 5
const MAX_FILE_BYTES = 1 << 20
const ENV_FILE = /^(?:\.env(?:[._-].+|rc)?|.+\.env|\.dev\.vars)$/i
const SAMPLE = /example|sample|template|\.dist$/i
const SKIPPED_FOLDER = /^(?:\..+|node_modules|vendor|venv|target|dist|build|__pycache__)$/

interface Listing {
  version: string
  files: string[]
  folders: string[]
}

/** Read errors are ignored, because the agent cannot read such a file either. */
function attempt<Result>(read: () => Result): Result | undefined {
  try {
    return read()
  } catch {
    return undefined
  }
}

function versionOf(path: string, kind: "isFile" | "isDirectory"): string | undefined {
  const stats = attempt(() => statSync(path, { throwIfNoEntry: false }))
  // Some secret managers serve .env through a pipe, which a read would block on.
  return stats?.[kind]() && (kind === "isDirectory" || stats.size <= MAX_FILE_BYTES)
    ? `${stats.ctimeMs} ${stats.size}`
    : undefined
}

/** Returns a function that gives the variables of each env file that is new or has changed since it was last called. */
export function watchEnvFiles(directory: string, worktree: string): () => Env[] {
  const listings = new Map<string, Listing>()
  const versions = new Map<string, string>()
  const above = worktree === "/" ? [] : ancestors(directory, worktree).slice(0, -1)

  function list(folder: string): Listing | undefined {
    const version = versionOf(folder, "isDirectory")
    if (version === undefined) return undefined
    if (listings.get(folder)?.version !== version) {
      const listing: Listing = { version, files: [], folders: [] }
      for (const entry of attempt(() => readdirSync(folder, { withFileTypes: true })) ?? []) {
        const path = join(folder, entry.name)
        if (entry.isDirectory() && !SKIPPED_FOLDER.test(entry.name)) listing.folders.push(path)
        else if (ENV_FILE.test(entry.name) && !SAMPLE.test(entry.name)) listing.files.push(path)
      }
      listings.set(folder, listing)
    }
    return listings.get(folder)
  }

  return function changed() {
    const files = above.flatMap((folder) => list(folder)?.files ?? [])
    let level = [directory]
    for (let depth = 0, left = MAX_FOLDERS; depth <= MAX_DEPTH && level.length > 0; depth++) {
      const found = level.slice(0, left).flatMap((folder) => list(folder) ?? [])
      left -= found.length
      files.push(...found.flatMap((listing) => listing.files))
      level = found.flatMap((listing) => listing.folders)
    }
    return files.flatMap((file): Env[] => {
      const version = versionOf(file, "isFile")
      if (version === undefined || version === versions.get(file)) return []
      versions.set(file, version)
      return (
        attempt(() => [
          parseEnv(stripUtf16Nuls(new TextDecoder().decode(readFileSync(file))).replace(/^\uFFFD+\0?/, "")) as Env,
        ]) ?? []
      )
    })
  }
}
