// OpenCode 2's own database, for the little that it offers no call for.

import { resolve } from "node:path"
import { connectSqlite, type Env, folders } from "@agent-perks/system"

export const databaseFile = (env: Env): string =>
  resolve(folders(env, "opencode").data, env.OPENCODE_DB ?? "opencode.db")

export function changeDatabase(env: Env, work: (query: (sql: string, ...values: string[]) => unknown[]) => void): void {
  const database = connectSqlite(databaseFile(env))
  try {
    for (const setting of ["busy_timeout = 5000", "foreign_keys = ON"]) database.exec(`PRAGMA ${setting}`)
    database.exec("BEGIN IMMEDIATE")
    work((sql, ...values) => database.prepare(sql).all(...values))
    database.exec("COMMIT")
  } finally {
    database.close()
  }
}

// When the background service starts, it resumes each session that has `time_suspended` set and no parent, with none of a run's
// limits. So during a run its session is the child of an empty one, the holder. The TUI shows a child without an input box.

/** Makes an idle session the child of a holder. It throws if some OpenCode is working in the session, or will resume it. */
export function holdSession(env: Env, sessionID: string, holderID: string): void {
  const update = `UPDATE session_v2 SET parent_id = ?, metadata = json_set(coalesce(metadata, '{}'), '$.perksHolder', ?)
    WHERE id = ? AND parent_id IS NULL AND time_suspended IS NULL RETURNING id`
  changeDatabase(env, (query) => {
    if (query(update, holderID, holderID, sessionID).length === 0)
      throw new Error("Another OpenCode is working in that session, or has yet to finish its last turn there.")
  })
}

/** Makes a run's session an ordinary one again, and deletes its holder. One that the service would resume stays a child. */
export function releaseSession(env: Env, sessionID: string): void {
  const held = "id = ? AND parent_id = metadata ->> 'perksHolder' AND time_suspended IS NULL"
  changeDatabase(env, (query) => {
    for (const { parent_id } of query(`SELECT parent_id FROM session_v2 WHERE ${held}`, sessionID) as {
      parent_id: string
    }[]) {
      query("UPDATE session_v2 SET parent_id = NULL WHERE id = ?", sessionID)
      query("DELETE FROM session_v2 WHERE id = ?", parent_id)
    }
  })
}
