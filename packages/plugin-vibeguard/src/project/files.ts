import { readdirSync, readFileSync, statSync } from "node:fs"
import { basename, sep } from "node:path"
import { readVariables } from "./env-file.ts"

export interface Root {
  folder: string
  /** Whether it is a folder such as the home folder, which is too large to search whole before each request. */
  shared: boolean
}

export interface ProjectFiles {
  /** The variables of each env file that is new or has changed since the last call. */
  changedVariables(): [name: string, value: string][][]
  /** Whether a file or folder has this name, apart from case, separators and extensions. */
  hasName(name: string): boolean
}

const [MAX_FOLDERS, MAX_SHARED_FOLDERS] = [50_000, 2000]
const MAX_FILE_BYTES = 1 << 20
const ENV_FILE = /^(?:\.env(?:[._-].+|rc)?|.+\.env|\.dev\.vars)$/i
const SAMPLE = /example|sample|template|\.dist$/i
const NEVER_SEARCHED = /^(?:\.git|\.hg|\.jj|\.svn|node_modules|__pycache__)$/
/** Tools fill these folders, so only the files directly in them are looked at. */
const GENERATED =
  /^(?:vendor|\.?venv|target|dist|build|\.(?:\w*_?cache|next|nuxt|turbo|gradle|tox|yarn|pnpm-store|terraform|svelte-kit))$/

interface Listing {
  version: string
  files: string[]
  folders: string[]
  names: string[]
}

/** Read errors are ignored, because the agent cannot read such a file either. */
function attempt<Result>(read: () => Result): Result | undefined {
  try {
    return read()
  } catch {
    return undefined
  }
}

const statOf = (path: string) => attempt(() => statSync(path, { throwIfNoEntry: false }))
const plainName = (name: string): string => name.toLowerCase().replace(/[_.-]/g, "")

function readListing(folder: string, version: string): Listing {
  const listing: Listing = { version, files: [], folders: [], names: [] }
  const descends = !GENERATED.test(basename(folder))
  for (const entry of attempt(() => readdirSync(folder, { withFileTypes: true })) ?? []) {
    const { name } = entry
    listing.names.push(name)
    if (!entry.isDirectory()) {
      if (ENV_FILE.test(name) && !SAMPLE.test(name)) listing.files.push(folder + sep + name)
    } else if (descends && !NEVER_SEARCHED.test(name)) listing.folders.push(folder + sep + name)
  }
  return listing
}

/** Follows the env files under `roots`. `report` is told once of each limit that leaves a file unread. */
export function watchProjectFiles(roots: readonly Root[], report: (message: string) => void): ProjectFiles {
  const listings = new Map<string, Listing>()
  const versions = new Map<string, string>()
  const cutShort = new Set<string>()
  let names: Set<string> | undefined

  function list(folder: string): Listing | undefined {
    const stats = statOf(folder)
    if (!stats?.isDirectory()) return undefined
    const version = `${stats.ctimeMs} ${stats.size}`
    if (listings.get(folder)?.version !== version) {
      listings.set(folder, readListing(folder, version))
      names = undefined
    }
    return listings.get(folder)
  }

  function envFilesIn({ folder, shared }: Root): string[] {
    const limit = shared ? MAX_SHARED_FOLDERS : MAX_FOLDERS
    const [queue, files] = [[folder], [] as string[]]
    for (let index = 0; index < Math.min(queue.length, limit); index++) {
      const listing = list(queue[index] as string)
      for (const file of listing?.files ?? []) files.push(file)
      for (const inner of listing?.folders ?? []) if (!shared || !basename(inner).startsWith(".")) queue.push(inner)
    }
    if (queue.length > limit && !cutShort.has(folder)) {
      cutShort.add(folder)
      report(
        `VibeGuard looked for env files in only the first ${limit} folders of ${folder}. A secret from a deeper one is hidden only where a rule finds it. Start in a smaller project, or add it as a keyword.`,
      )
    }
    return files
  }

  function readIfChanged(file: string): [string, string][] {
    const stats = statOf(file)
    // Some secret managers serve .env through a pipe, which a read would block on.
    const version = stats?.isFile() && `${stats.ctimeMs} ${stats.size}`
    if (!stats || !version || version === versions.get(file)) return []
    versions.set(file, version)
    if (stats.size <= MAX_FILE_BYTES) return attempt(() => readVariables(readFileSync(file))) ?? []
    report(`VibeGuard did not read ${file}, which is over 1 MB. Its secrets are hidden only where a rule finds them.`)
    return []
  }

  return {
    changedVariables: () => roots.flatMap(envFilesIn).map(readIfChanged),
    hasName(name) {
      names ??= new Set(
        [...listings].flatMap(([folder, listing]) =>
          [basename(folder), ...listing.names].map((each) => plainName(each.replace(/(?<=.)\..*/, ""))),
        ),
      )
      return names.has(plainName(name))
    },
  }
}
