import type { Database } from "bun:sqlite"
import { join } from "node:path"
import { openDatabase } from "@agent-perks/system"
import type { Log } from "../delivery.ts"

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
  CREATE TABLE IF NOT EXISTS sessions (lane TEXT PRIMARY KEY, id TEXT NOT NULL, used INTEGER NOT NULL)`

export const databaseFile = (folder: string): string => join(folder, "deliveries.db")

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
  const format = { version: 1, settings: SETTINGS, schema: SCHEMA }
  return openDatabase(databaseFile(folder), format, (message) => log("error", message)) as Database
}
