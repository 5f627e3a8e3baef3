// OpenCode 2's own database, for the little that it offers no call for.

import { resolve } from "node:path"
import { connectSqlite, type Env, folders } from "@agent-perks/system"

export type Query = (sql: string, ...values: string[]) => unknown[]

export const databaseFile = (env: Env): string =>
  resolve(folders(env, "opencode").data, env.OPENCODE_DB ?? "opencode.db")

export function changeDatabase<Result>(env: Env, work: (query: Query) => Result): Result {
  const database = connectSqlite(databaseFile(env))
  try {
    for (const setting of ["busy_timeout = 5000", "foreign_keys = ON"]) database.exec(`PRAGMA ${setting}`)
    database.exec("BEGIN IMMEDIATE")
    const result = work((sql, ...values) => database.prepare(sql).all(...values))
    database.exec("COMMIT")
    return result
  } finally {
    database.close()
  }
}

/** Begins a statement in which `family` is the session that its first value names, with all of its subagents. */
export const withFamily = (table: string): string =>
  `WITH RECURSIVE family (id) AS (SELECT ? UNION SELECT child.id FROM ${table} AS child JOIN family ON child.parent_id = family.id)`

/**
 * Earlier releases made a run's session the child of an empty one, which `perksHolder` names. This removes what the
 * background service would resume of any such run, and makes the given session an ordinary one.
 */
export function migrateSession(query: Query, sessionID: string): void {
  query(
    "DELETE FROM job WHERE (SELECT metadata ->> 'perksHolder' FROM session_v2 WHERE id = job.session_id) IS NOT NULL",
  )
  const find = "SELECT metadata ->> 'perksHolder' AS emptyParent, parent_id FROM session_v2 WHERE id = ?"
  const [{ emptyParent, parent_id } = {}] = query(find, sessionID) as { emptyParent?: string; parent_id?: string }[]
  if (!emptyParent) return
  query("UPDATE session_v2 SET metadata = json_remove(metadata, '$.perksHolder') WHERE id = ?", sessionID)
  // A subagent's session inherits the metadata, and a session that was not killed has no parent any more.
  if (parent_id !== emptyParent) return
  query("UPDATE session_v2 SET parent_id = NULL, time_suspended = NULL WHERE id = ?", sessionID)
  query("DELETE FROM session_v2 WHERE id = ?", emptyParent)
}
