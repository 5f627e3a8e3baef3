import { globSync, statSync } from "node:fs"
import { basename, resolve } from "node:path"

const MOST_FILES = 100_000

/** Path to size and time of last change. */
export type Snapshot = Record<string, string>

const isBulk = (path: string): boolean => /^(node_modules|\.git)$/.test(basename(path))

/** The files that paths or globs name. A folder stands for all that is in it. */
export function snapshot(directory: string, patterns: string[]): Snapshot {
  const look = (path: string): ReturnType<typeof statSync> =>
    statSync(resolve(directory, path), { throwIfNoEntry: false })
  const paths = patterns.flatMap((pattern) => {
    // A real name may hold brackets, which a glob would misread.
    const found = look(pattern)
    if (found?.isFile()) return [pattern]
    if (!found) return globSync(pattern, { cwd: directory, exclude: isBulk })
    const inside = globSync("**/*", { cwd: resolve(directory, pattern), exclude: isBulk })
    return inside.map((path) => `${pattern.replace(/\/$/, "")}/${path}`)
  })
  if (paths.length > MOST_FILES)
    throw new Error(`The gate watches ${paths.length} files, and the limit is ${MOST_FILES}.`)
  return Object.fromEntries(
    paths.flatMap((path) => {
      const found = look(path)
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
