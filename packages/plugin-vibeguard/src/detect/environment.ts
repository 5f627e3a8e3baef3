import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { parseEnv } from "node:util"
import { type Env, lineage } from "@agent-perks/system"
import { narrowed } from "./text.ts"

const MOST_FOLDERS = 2000
const DEEPEST = 5
const LARGEST_FILE = 1 << 20
const ENV_FILE = /^(?:\.env(?:[._-].+|rc)?|.+\.env|\.dev\.vars)$/i
const SAMPLE = /example|sample|template|\.dist$/i
const NOT_THE_PROJECT = /^(?:\..+|node_modules|vendor|venv|target|dist|build|__pycache__)$/

interface Listing {
  stamp: string
  files: string[]
  folders: string[]
}

/** Whatever cannot be read, the agent cannot read either. */
function attempt<Result>(read: () => Result): Result | undefined {
  try {
    return read()
  } catch {
    return undefined
  }
}

function stampOf(path: string, kind: "isFile" | "isDirectory"): string | undefined {
  const stats = attempt(() => statSync(path, { throwIfNoEntry: false }))
  // Some secret managers serve .env through a pipe, which a read would block on.
  return stats?.[kind]() && (kind === "isDirectory" || stats.size <= LARGEST_FILE)
    ? `${stats.ctimeMs} ${stats.size}`
    : undefined
}

/** Returns a function that gives the variables of each env file that is new or has changed since it was last called. */
export function watchEnvFiles(directory: string, worktree: string): () => Env[] {
  const listings = new Map<string, Listing>()
  const stamps = new Map<string, string>()
  const above = worktree === "/" ? [] : lineage(directory, worktree).slice(0, -1)

  function list(folder: string): Listing | undefined {
    const stamp = stampOf(folder, "isDirectory")
    if (stamp === undefined) return undefined
    if (listings.get(folder)?.stamp !== stamp) {
      const listing: Listing = { stamp, files: [], folders: [] }
      for (const entry of attempt(() => readdirSync(folder, { withFileTypes: true })) ?? []) {
        const path = join(folder, entry.name)
        if (entry.isDirectory() && !NOT_THE_PROJECT.test(entry.name)) listing.folders.push(path)
        else if (ENV_FILE.test(entry.name) && !SAMPLE.test(entry.name)) listing.files.push(path)
      }
      listings.set(folder, listing)
    }
    return listings.get(folder)
  }

  return function changed() {
    const files = above.flatMap((folder) => list(folder)?.files ?? [])
    let level = [directory]
    for (let depth = 0, left = MOST_FOLDERS; depth <= DEEPEST && level.length > 0; depth++) {
      const found = level.slice(0, left).flatMap((folder) => list(folder) ?? [])
      left -= found.length
      files.push(...found.flatMap((listing) => listing.files))
      level = found.flatMap((listing) => listing.folders)
    }
    return files.flatMap((file): Env[] => {
      const stamp = stampOf(file, "isFile")
      if (stamp === undefined || stamp === stamps.get(file)) return []
      stamps.set(file, stamp)
      return (
        attempt(() => [
          parseEnv(narrowed(new TextDecoder().decode(readFileSync(file))).replace(/^\uFFFD+\0?/, "")) as Env,
        ]) ?? []
      )
    })
  }
}
