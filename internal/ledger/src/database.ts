import { existsSync, statSync } from "node:fs"
import { dirname, join } from "node:path"
import { type Env, folders, openDatabase, type SqlValue, type Statement } from "@agent-perks/system"

/** The condition for a row that a process holds. SQLite uses a partial index only if a query repeats its condition exactly. */
export const HELD = "state IN ('waiting', 'running', 'finishing')"

/** The condition for a row whose change has been neither kept nor discarded. */
export const UNSETTLED = "details ->> 'change' IS NOT NULL AND details ->> 'settled' IS NULL"

// `at` is when a row ended, or last changed its state. `ref` is a job's or a delivery's own id, and `key` joins the tries of one
// delivery. `parent` is the run that a goal or loop was part of. `logged` is the part of `cost` that the outcome log has.
// `spending` has a row for each quarter of an hour, so that a day can start at midnight in any time zone.
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS runs (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, state TEXT NOT NULL, at INTEGER NOT NULL,
    kind TEXT NOT NULL, name TEXT NOT NULL, directory TEXT NOT NULL, ref TEXT, key TEXT, session TEXT, parent TEXT,
    cost REAL NOT NULL DEFAULT 0, logged REAL NOT NULL DEFAULT 0, calls INTEGER NOT NULL DEFAULT 0,
    tokens INTEGER NOT NULL DEFAULT 0, stop INTEGER NOT NULL DEFAULT 0, attention TEXT,
    details TEXT NOT NULL DEFAULT '{}', record TEXT);
  CREATE INDEX IF NOT EXISTS by_time ON runs (at);
  CREATE INDEX IF NOT EXISTS held ON runs (seq) WHERE ${HELD};
  CREATE INDEX IF NOT EXISTS needed ON runs (at) WHERE attention = 'needed';
  CREATE INDEX IF NOT EXISTS unsettled ON runs (at) WHERE ${UNSETTLED};
  CREATE INDEX IF NOT EXISTS by_ref ON runs (ref) WHERE ref IS NOT NULL;
  CREATE INDEX IF NOT EXISTS by_session ON runs (session) WHERE session IS NOT NULL;
  CREATE UNIQUE INDEX IF NOT EXISTS by_key ON runs (key) WHERE key IS NOT NULL;
  CREATE TABLE IF NOT EXISTS progress (
    run TEXT NOT NULL, line INTEGER NOT NULL, at INTEGER NOT NULL, type TEXT NOT NULL, text TEXT NOT NULL,
    PRIMARY KEY (run, line)) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS spending (
    at INTEGER NOT NULL, directory TEXT NOT NULL, cost REAL NOT NULL, calls INTEGER NOT NULL,
    PRIMARY KEY (at, directory)) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS workspaces (run TEXT PRIMARY KEY, name TEXT UNIQUE, data TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID`

/** A commit survives any crash of a process without waiting for the disk. Only a power cut can lose the last few. */
const FORMAT = { version: 2, settings: "PRAGMA synchronous = NORMAL", schema: SCHEMA }

/** The one SQLite store of this machine's unattended work. */
export interface Ledger {
  env: Env
  folder: string
  /** Runs a statement, and returns its rows. */
  query<Row = unknown>(sql: string, ...values: (SqlValue | undefined)[]): Row[]
  /** No other process writes while `work` runs. If it throws, none of its changes are kept. */
  transaction<Result>(work: () => Result): Result
  /** A number that is kept under a name, or 0. */
  mark(name: string): number
  setMark(name: string, value: number): void
  /** What releases the lock of each row that this process holds. */
  locks: Map<string, () => void>
}

const opened = new Map<string, { ledger: Ledger; inode: number }>()

const ledgerFile = (env: Env): string => join(folders(env).state, "runs", "ledger.db")

export const hasLedger = (env: Env): boolean => existsSync(ledgerFile(env))

/** Opens the ledger, or returns the connection that this process has to it. */
export function openLedger(env: Env): Ledger {
  const file = ledgerFile(env)
  const known = opened.get(file)
  // A process that runs for weeks must not go on writing to a file that somebody has deleted or emptied.
  const found = statSync(file, { throwIfNoEntry: false })
  if (known && known.inode === found?.ino && found.size > 0) return known.ledger

  const database = openDatabase(file, FORMAT, (message) => process.stderr.write(`perks: ${message}\n`))
  const statements = new Map<string, Statement>()
  const ledger: Ledger = {
    env,
    folder: dirname(file),
    locks: new Map(),
    query<Row>(sql: string, ...values: (SqlValue | undefined)[]) {
      if (!statements.has(sql)) statements.set(sql, database.prepare(sql))
      return statements.get(sql)?.all(...values.map((value) => value ?? null)) as Row[]
    },
    transaction(work) {
      database.exec("BEGIN IMMEDIATE")
      try {
        const result = work()
        database.exec("COMMIT")
        return result
      } catch (error) {
        try {
          database.exec("ROLLBACK")
        } catch {
          // On a full disk, SQLite has rolled back by itself.
        }
        throw error
      }
    },
    mark: (name) => ledger.query<{ value: number }>("SELECT value FROM marks WHERE name = ?", name)[0]?.value ?? 0,
    setMark: (name, value) => void ledger.query("INSERT OR REPLACE INTO marks VALUES (?, ?)", name, value),
  }
  opened.set(file, { ledger, inode: statSync(file).ino })
  return ledger
}

/** Eight letters and digits. */
export const newRunID = (): string => Math.floor(36 ** 7 * (1 + 35 * Math.random())).toString(36)
