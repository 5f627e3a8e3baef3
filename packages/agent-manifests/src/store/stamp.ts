import { type Stats, statSync } from "node:fs"

/** File systems round times, so a file this young could change again and keep its time. */
const YOUNG_MS = 30

/** What a path looked like. */
export interface Stamp {
  path: string
  stats: Stats | undefined
  trusted: boolean
}

const QUIETLY = { throwIfNoEntry: false }

function look(path: string): Stats | undefined {
  try {
    return statSync(path, QUIETLY)
  } catch {
    // It cannot be entered or is a loop of links. Reading it will say so.
    return undefined
  }
}

/** Take it before reading the file, so that a write in between shows as a change. */
export function stamp(path: string): Stamp {
  const stats = look(path)
  return { path, stats, trusted: !stats || Math.abs(Date.now() - stats.ctimeMs) > YOUNG_MS }
}

/** The change time and the inode catch a write that restores size and modification time. */
export function isCurrent({ path, stats: was, trusted }: Stamp): boolean {
  const is = look(path)
  if (!is || !was) return is === was
  return (
    trusted && is.mtimeMs === was.mtimeMs && is.ctimeMs === was.ctimeMs && is.size === was.size && is.ino === was.ino
  )
}
