import { dirname } from "node:path"
import { makePrivateFolder } from "./files.ts"
import { connectSqlite, type Database, isLocked } from "./sqlite.ts"

// A database that is garbage-collected gives up its lock, so this keeps a reference to each.
const held = new Set<Database>()

/**
 * Takes the lock named by `file` and returns its release, or `undefined` while someone else holds it, in this process or
 * another. It is an open SQLite transaction, so the system frees it when the holder dies, even by `kill -9`.
 *
 * Never read or delete a lock file: on POSIX, closing any descriptor of it drops the process's lock.
 */
export function tryLock(file: string): (() => void) | undefined {
  makePrivateFolder(dirname(file))
  const database = connectSqlite(file)
  try {
    // The statements are run apart, because Bun 1.3.14 ignores an error in the middle of several.
    database.exec("PRAGMA journal_mode = OFF")
    database.exec("BEGIN EXCLUSIVE")
  } catch (error) {
    database.close()
    if (isLocked(error)) return undefined
    throw new Error(`Cannot use the lock file ${file}: ${(error as Error).message}`, { cause: error })
  }
  held.add(database)
  return function release() {
    if (held.delete(database)) database.close()
  }
}

/** Runs `work` while holding the lock, waiting at most `waitMs` for it. */
export async function withLock<Result>(
  file: string,
  work: () => Result | Promise<Result>,
  waitMs = 30_000,
): Promise<Result> {
  const giveUp = performance.now() + waitMs
  let release = tryLock(file)
  while (!release) {
    if (performance.now() > giveUp) throw new Error(`Another process has held ${file} for over ${waitMs / 1000} s`)
    await new Promise((resolve) => setTimeout(resolve, 5 + Math.random() * 20))
    release = tryLock(file)
  }
  try {
    return await work()
  } finally {
    release()
  }
}
