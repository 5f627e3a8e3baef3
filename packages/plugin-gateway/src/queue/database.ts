import type { Database } from "bun:sqlite"
import { existsSync, type Stats, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { type Database as AnyDatabase, type Env, folders, listFolder, openDatabase } from "@agent-perks/system"
import type { Log } from "../delivery.ts"
import { fromFormat1 } from "./format-1.ts"

/** The condition for unfinished rows. SQLite uses a partial index only if a query repeats its condition exactly. */
export const OPEN = "state IN ('pending', 'running')"

// `since` is when a row began to wait.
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
  CREATE TABLE IF NOT EXISTS sessions (lane TEXT PRIMARY KEY, id TEXT NOT NULL, used INTEGER NOT NULL)`

function migrateFormat1(database: AnyDatabase): void {
  const update = database.prepare("UPDATE deliveries SET progress = ? WHERE seq = ?")
  const rows = database.prepare("SELECT seq, progress FROM deliveries").all() as { seq: number; progress: string }[]
  for (const { seq, progress } of rows) update.run(JSON.stringify(fromFormat1(JSON.parse(progress))), seq)
}

export const databaseFile = (folder: string): string => join(folder, "deliveries.db")

/** The folder of each project's gateway that has a database. */
export function storeFolders(env: Env): string[] {
  const root = join(folders(env).state, "gateway")
  return listFolder(root)
    .map((name) => join(root, name))
    .filter((folder) => existsSync(databaseFile(folder)))
}

export function requireBun(): void {
  if (typeof Bun === "undefined")
    throw new Error("The gateway needs Bun, and this is Node. Run `perks gateway start` in a terminal.")
}

// FULL flushes the log at each commit, and on macOS only fullfsync reaches the disk. Random ids touch pages all over their
// index, and rarer checkpoints write each such page back once, not many times.
const SETTINGS = `PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 8000;
  PRAGMA cache_size = -16000`

export function openDeliveries(folder: string, log: Log): Database {
  requireBun()
  const format = { version: 2, settings: SETTINGS, schema: SCHEMA, migrations: { 1: migrateFormat1 } }
  // An empty file is a valid new database to SQLite, so a second file records that there has been one.
  const [file, witness] = [databaseFile(folder), join(folder, "created")]
  const existed = existsSync(witness)
  if (existed && !statSync(file, { throwIfNoEntry: false })?.size)
    log("error", `${file} was deleted or emptied. Its deliveries are lost, so have their senders send them again.`)
  const database = openDatabase(file, format, (message) => log("error", message)) as Database
  if (!existed) writeFileSync(witness, "", { mode: 0o600 })
  return database
}

/** SQLite goes on writing to files that have been deleted, and reports success. The returned function throws instead. */
export function watchForLoss(folder: string, log: Log): () => void {
  const file = databaseFile(folder)
  const look = (): (Stats | undefined)[] =>
    [file, `${file}-wal`].map((path) => statSync(path, { throwIfNoEntry: false }))
  const message = `${file} was deleted or cut while in use. Deliveries that waited in it are lost, and no more are accepted until the gateway is restarted.`
  let before = look()
  let lost = false
  return function requireIntact() {
    if (lost) throw new Error(message)
    const now = look()
    // Another process cuts the log when it exits, which loses nothing. The database itself never shrinks.
    const shrank = (now[0]?.size ?? 0) < (before[0]?.size ?? 0)
    lost = shrank || before.some((old, index) => old && now[index]?.ino !== old.ino)
    before = now
    if (!lost) return
    log("error", message)
    throw new Error(message)
  }
}
