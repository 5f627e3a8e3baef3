// The ledger's tables, and the one place that brings an older ledger up to date.

import { parseTask } from "@agent-perks/config/task"
import type { Database, DatabaseFormat } from "@agent-perks/system"

/** The condition for a row that a process holds. SQLite uses a partial index only if a query repeats its condition exactly. */
export const HELD = "stage NOT IN ('queued', 'ended')"

/** The condition for a row whose change has been neither kept nor discarded. */
export const UNSETTLED = "details ->> 'change' IS NOT NULL AND details ->> 'settled' IS NULL"

/** The condition for a goal or loop that was part of a run, and that no run's row has claimed. */
export const ORPHAN = "parent IS NULL AND record ->> 'within' IS NOT NULL"

/** The condition for a row that belongs in a job's history. */
export const TICK = "kind = 'job' AND stage = 'ended' AND record ->> 'outcome' != 'skipped'"

// `at` is when a row ended, or last changed its stage. `ref` is a job's or a delivery's own id, and `key` joins the tries of one
// delivery. `parent` is the run that a goal or loop was part of. `logged` is the part of `cost` that the outcome log has.
// `announce` is set from when a row ends until its line is in the log and its alert has been sent.
// `spending` has a row for each quarter of an hour, so that a day can start at midnight in any time zone.
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS runs (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, stage TEXT NOT NULL, at INTEGER NOT NULL,
    kind TEXT NOT NULL, name TEXT NOT NULL, directory TEXT NOT NULL, ref TEXT, key TEXT, session TEXT, parent TEXT,
    cost REAL NOT NULL DEFAULT 0, logged REAL NOT NULL DEFAULT 0, calls INTEGER NOT NULL DEFAULT 0,
    tokens INTEGER NOT NULL DEFAULT 0, stop INTEGER NOT NULL DEFAULT 0, attention TEXT,
    details TEXT NOT NULL DEFAULT '{}', record TEXT, announce TEXT);
  CREATE INDEX IF NOT EXISTS by_time ON runs (at);
  CREATE INDEX IF NOT EXISTS held ON runs (seq) WHERE ${HELD};
  CREATE INDEX IF NOT EXISTS queued ON runs (at) WHERE stage = 'queued';
  CREATE INDEX IF NOT EXISTS unannounced ON runs (seq) WHERE announce IS NOT NULL;
  CREATE INDEX IF NOT EXISTS needed ON runs (at) WHERE attention = 'needed';
  CREATE INDEX IF NOT EXISTS unsettled ON runs (at) WHERE ${UNSETTLED};
  CREATE INDEX IF NOT EXISTS backlogs ON runs (attention) WHERE kind = 'backlog';
  CREATE INDEX IF NOT EXISTS orphans ON runs (directory) WHERE ${ORPHAN};
  CREATE INDEX IF NOT EXISTS by_ref ON runs (ref, at) WHERE ref IS NOT NULL;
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

/** Format 1 had a coarser `state` in place of `stage`, no tasks, and did not call for a person when work was stranded. */
function migrateFormat1(database: Database): void {
  const statements = [
    "DROP INDEX held",
    "DROP INDEX by_ref",
    "ALTER TABLE runs RENAME COLUMN state TO stage",
    "ALTER TABLE runs ADD COLUMN announce TEXT",
    `UPDATE runs SET stage = iif(stage = 'waiting', 'admit', 'work') WHERE ${HELD}`,
    "UPDATE runs SET details = json_remove(details, '$.result') WHERE details ->> 'result' IS NOT NULL",
    `UPDATE runs SET attention = 'needed', record = json_set(record, '$.outcome', 'needs-you', '$.code', 'not-collected',
      '$.reason', details ->> 'stranded'), details = json_set(details, '$.result', json_patch('{"warnings":[]}', record))
      WHERE details ->> 'stranded' IS NOT NULL AND stage = 'ended'`,
    `UPDATE runs SET parent = (SELECT id FROM runs AS later WHERE later.session = runs.session AND later.at >= runs.at
      AND later.record ->> 'within' IS NULL ORDER BY later.at, later.seq LIMIT 1) WHERE ${ORPHAN}`,
    "DELETE FROM marks WHERE name LIKE 'read %'",
  ]
  for (const statement of statements) database.exec(statement)
  const setTask = database.prepare("UPDATE runs SET details = json_set(details, '$.task', json(?)) WHERE id = ?")
  const commands = `SELECT id, name, details ->> 'command' AS command FROM runs
    WHERE (kind = 'run' AND name LIKE '/%') OR command IS NOT NULL`
  for (const { id, name, command } of database.prepare(commands).all() as Record<string, string>[]) {
    const task = parseTask(name ?? "")
    setTask.run(JSON.stringify({ ...task, kind: command ?? task.kind }), id ?? "")
  }
}

/** A commit survives any crash of a process without waiting for the disk. Only a power cut can lose the last few. */
export const FORMAT: DatabaseFormat = {
  version: 2,
  settings: "PRAGMA synchronous = NORMAL",
  schema: SCHEMA,
  migrations: { 1: migrateFormat1 },
}
