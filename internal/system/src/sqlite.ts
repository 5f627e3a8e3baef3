import { closeSync, existsSync, openSync, renameSync, statSync } from "node:fs"
import { dirname } from "node:path"
import { messageOf } from "./errors.ts"
import { makePrivateFolder } from "./files.ts"

export type SqlValue = string | number | null

export interface Statement {
  run(...values: SqlValue[]): unknown
  all(...values: SqlValue[]): unknown[]
}

/** What `bun:sqlite` and `node:sqlite` have in common. */
export interface Database {
  exec(sql: string): unknown
  prepare(sql: string): Statement
  close(): void
}

/** The Bun inside OpenCode 1.18 has no `node:sqlite`, and Node has no `bun:sqlite`. */
export function connectSqlite(file: string): Database {
  if (!process.versions.bun) return new (process.getBuiltinModule("node:sqlite").DatabaseSync)(file)
  return new (process.getBuiltinModule("bun:sqlite") as typeof import("bun:sqlite")).Database(file)
}

export const isLocked = (error: unknown): boolean => (error as Error).message === "database is locked"

export interface DatabaseFormat {
  version: number
  /** Statements that are run at each opening. */
  settings: string
  /** Statements that create the tables, each with `IF NOT EXISTS`. */
  schema: string
  /** What turns each older format into the next. `schema` runs afterwards, and adds the new tables and indexes. */
  migrations?: Record<number, (database: Database) => void>
}

const BUSY_MS = 10_000

export const isDamaged = (error: unknown): boolean =>
  /malformed|not a database|deleted or emptied/.test(messageOf(error))

/** Renames a database that cannot be read, and returns what to tell the user. */
export function setAside(file: string, error: unknown): string {
  const aside = `${file}.unreadable-${Date.now()}`
  for (const end of ["", "-wal", "-shm"]) if (existsSync(file + end)) renameSync(file + end, aside + end)
  return `Cannot read ${file} (${messageOf(error)}). It is kept as ${aside}`
}

/** Bun 1.3.14 (in OpenCode 1.18.33) ignores an error in the middle of a script, so each statement is run separately. */
function runScript(database: Database, script: string): void {
  for (const statement of script.split(";")) database.exec(statement)
}

const versionOf = (database: Database): number =>
  (database.prepare("PRAGMA user_version").all() as [{ user_version: number }])[0].user_version

function upgrade(database: Database, { version, schema, migrations }: DatabaseFormat): void {
  database.exec("BEGIN IMMEDIATE")
  // Another process may have done it while this one waited for the lock.
  for (let from = versionOf(database); from > 0 && from < version; from++) migrations?.[from]?.(database)
  runScript(database, `${schema}; PRAGMA user_version = ${version}; COMMIT`)
}

function connect(file: string, format: DatabaseFormat, giveUp = performance.now() + BUSY_MS): Database {
  const { version, settings } = format
  // SQLite gives its journals the permissions of this file.
  if (!existsSync(file)) closeSync(openSync(file, "a", 0o600))
  const database = connectSqlite(file)
  try {
    database.exec(`PRAGMA busy_timeout = ${BUSY_MS}`)
    const found = versionOf(database)
    if (found > version)
      throw new Error(`it has format ${found}, and this release reads format ${version}. Upgrade Perks`)
    runScript(database, `PRAGMA journal_mode = WAL; ${settings}`)
    if (found < version) upgrade(database, format)
    return database
  } catch (error) {
    database.close()
    // SQLite does not wait when two processes switch a new file to WAL at the same moment.
    if (!isLocked(error) || performance.now() > giveUp) throw error
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5 + Math.random() * 20)
    return connect(file, format, giveUp)
  }
}

/** Opens a private, versioned database that several processes share. One that cannot be read is set aside and reported. */
export function openDatabase(file: string, format: DatabaseFormat, report: (message: string) => void): Database {
  try {
    makePrivateFolder(dirname(file))
    // A process that still has the lost database open holds this file, and would keep everyone from starting a new one.
    if (existsSync(`${file}-shm`) && !statSync(file, { throwIfNoEntry: false })?.size)
      throw new Error("it was deleted or emptied")
    return connect(file, format)
  } catch (error) {
    if (!isDamaged(error)) throw new Error(`Cannot open ${file}: ${messageOf(error)}.`)
    report(setAside(file, error))
    return connect(file, format)
  }
}
