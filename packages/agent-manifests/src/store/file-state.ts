import { type Stats, statSync } from "node:fs"

/** File systems round timestamps, so a file this new could change again without its timestamp changing. */
const MIN_AGE_MS = 30

/** A path's `stat` result at one moment. `trusted` is false if the file was too new to rely on its timestamp. */
export interface FileState {
  path: string
  stats: Stats | undefined
  trusted: boolean
}

const NO_THROW = { throwIfNoEntry: false }

function tryStat(path: string): Stats | undefined {
  try {
    return statSync(path, NO_THROW)
  } catch {
    // The path is inaccessible or a symlink loop. The error is reported when the file is read.
    return undefined
  }
}

/** Call this before reading the file, so that a write in between is seen as a change. */
export function fileState(path: string): FileState {
  const stats = tryStat(path)
  return { path, stats, trusted: !stats || Math.abs(Date.now() - stats.ctimeMs) > MIN_AGE_MS }
}

/** Comparing `ctimeMs` and `ino` catches a write that preserves the size and the modification time. */
export function isCurrent({ path, stats: before, trusted }: FileState): boolean {
  const now = tryStat(path)
  if (!now || !before) return now === before
  return (
    trusted &&
    now.mtimeMs === before.mtimeMs &&
    now.ctimeMs === before.ctimeMs &&
    now.size === before.size &&
    now.ino === before.ino
  )
}
