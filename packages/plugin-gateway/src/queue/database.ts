import type { Database, SQLiteError } from "bun:sqlite"
import { closeSync, existsSync, openSync, renameSync } from "node:fs"
import { join } from "node:path"
import { makePrivateFolder, messageOf } from "@agent-perks/system"
import type { Log } from "../delivery.ts"

const VERSION = 1
const UNREADABLE = ["SQLITE_CORRUPT", "SQLITE_NOTADB"]

/** The condition for unfinished rows. SQLite uses a partial index only if a query repeats its condition exactly. */
export const OPEN = "state IN ('pending', 'running')"

// `due` is when a pending row may start; in other states it is when the row last changed. `blocked` marks a row with an
// earlier unfinished row in its lane, so that `claim` can skip those by index, however long the lane is. `job` is the
// `Delivery` as JSON, except for `{__raw__}`. That is deflated into `raw`, which is faster than writing it in full.
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS deliveries (
    seq INTEGER PRIMARY KEY, route TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL,
    due INTEGER NOT NULL, since INTEGER NOT NULL, direct INTEGER NOT NULL, blocked INTEGER NOT NULL,
    lane TEXT, burst TEXT, progress TEXT NOT NULL, job TEXT NOT NULL, raw BLOB, UNIQUE (id, route));
  CREATE INDEX IF NOT EXISTS ready ON deliveries (state, blocked, direct, due) WHERE ${OPEN};
  CREATE INDEX IF NOT EXISTS lanes ON deliveries (lane, seq) WHERE lane IS NOT NULL AND ${OPEN};
  CREATE INDEX IF NOT EXISTS bursts ON deliveries (burst) WHERE burst IS NOT NULL;
  CREATE TABLE IF NOT EXISTS sessions (lane TEXT PRIMARY KEY, id TEXT NOT NULL, used INTEGER NOT NULL);
  PRAGMA user_version = ${VERSION}`

export const databaseFile = (folder: string): string => join(folder, "deliveries.db")

export function requireBun(): void {
  if (typeof Bun === "undefined")
    throw new Error("The gateway needs Bun, and this is Node. Run `perks gateway start` in a terminal.")
}

/** Bun 1.3.14 (in OpenCode 1.18.33) ignores an error in the middle of a script, so each statement is run separately. */
function runScript(database: Database, script: string): void {
  for (const statement of script.split(";")) database.run(statement)
}

function connect(file: string): Database {
  // SQLite gives its journals the permissions of this file.
  if (!existsSync(file)) closeSync(openSync(file, "a", 0o600))
  // Bun 1.3.14 has no `node:sqlite`. An import of `bun:sqlite` would fail on Node before `requireBun` could explain.
  const database = new (process.getBuiltinModule("bun:sqlite") as typeof import("bun:sqlite")).Database(file)
  try {
    database.run("PRAGMA busy_timeout = 10000")
    const found = database.query<{ user_version: number }, []>("PRAGMA user_version").get()?.user_version ?? 0
    if (found > VERSION)
      throw new Error(`it has format ${found}, and this release reads format ${VERSION}. Upgrade Perks`)
    // FULL flushes the log at each commit, and on macOS only fullfsync reaches the disk.
    runScript(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
    // Random ids touch pages all over their index. Rarer checkpoints write each such page back once, not many times.
    runScript(database, "PRAGMA wal_autocheckpoint = 8000; PRAGMA cache_size = -16000")
    if (found < VERSION) runScript(database, `BEGIN IMMEDIATE; ${SCHEMA}; COMMIT`)
    return database
  } catch (error) {
    database.close()
    throw error
  }
}

export function openDatabase(folder: string, log: Log): Database {
  requireBun()
  const file = databaseFile(folder)
  makePrivateFolder(folder)
  try {
    return connect(file)
  } catch (error) {
    if (!UNREADABLE.includes((error as SQLiteError).code ?? ""))
      throw new Error(`Cannot open ${file}: ${messageOf(error)}.`)
    const aside = `${file}.unreadable-${Date.now()}`
    for (const end of ["", "-wal", "-shm"]) if (existsSync(file + end)) renameSync(file + end, aside + end)
    log("error", `Cannot read ${file} (${messageOf(error)}). It is kept as ${aside}`)
    return connect(file)
  }
}
