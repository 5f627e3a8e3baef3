import { globSync, statSync } from "node:fs"
import { basename, resolve } from "node:path"

const MAX_FILES = 100_000

/** Maps each file's path to its size and modification time. */
export type Snapshot = Record<string, string>

const isExcluded = (path: string): boolean => /^(node_modules|\.git)$/.test(basename(path))

/** Takes a snapshot of the files that match `patterns`, which are paths or globs. A folder matches everything in it. */
export function snapshot(directory: string, patterns: string[]): Snapshot {
  const stat = (path: string): ReturnType<typeof statSync> =>
    statSync(resolve(directory, path), { throwIfNoEntry: false })
  const paths = patterns.flatMap((pattern) => {
    // An existing path is taken literally, because it may contain brackets, which a glob would misread.
    const found = stat(pattern)
    if (found?.isFile()) return [pattern]
    if (!found) return globSync(pattern, { cwd: directory, exclude: isExcluded })
    const inside = globSync("**/*", { cwd: resolve(directory, pattern), exclude: isExcluded })
    return inside.map((path) => `${pattern.replace(/\/$/, "")}/${path}`)
  })
  if (paths.length > MAX_FILES)
    throw new Error(`The gate watches ${paths.length} files, and the limit is ${MAX_FILES}.`)
  return Object.fromEntries(
    paths.flatMap((path) => {
      const found = stat(path)
      return found?.isFile() ? [[path, `${found.size}:${found.mtimeMs}`]] : []
    }),
  )
}

export function changesBetween(before: Snapshot, now: Snapshot): string[] {
  const changed = Object.keys(now).filter((path) => now[path] !== before[path])
  const removed = Object.keys(before).filter((path) => !Object.hasOwn(now, path))
  return [
    ...changed.map((path) => `${Object.hasOwn(before, path) ? "changed" : "new"} ${path}`),
    ...removed.map((path) => `removed ${path}`),
  ].sort()
}
