// OpenCode works in the folder that a session was created in, whichever folder it is opened from. Both lines have a route that
// moves a session, but that needs a running OpenCode, and loads every plugin at the new place. So this changes their database.

import { existsSync } from "node:fs"
import { relative } from "node:path"
import { type Env, findWorktree } from "@agent-perks/system"
import { changeDatabase, databaseFile } from "./v2/database.ts"

/** The table of each line. One database can have both. */
const TABLES = ["session", "session_v2"]

/** Moves an idle session, with its subagents, to another folder of the same repository. */
export function moveSession(env: Env, sessionID: string, directory: string): void {
  if (!existsSync(databaseFile(env))) return
  const path = relative(findWorktree(directory), directory)
  changeDatabase(env, (query) => {
    for (const table of TABLES) {
      if (query("SELECT 1 FROM pragma_table_info(?) WHERE name = 'path'", table).length === 0) continue
      const family = `WITH RECURSIVE family (id) AS (SELECT ? UNION SELECT child.id FROM ${table} AS child
        JOIN family ON child.parent_id = family.id)`
      query(`${family} UPDATE ${table} SET directory = ?, path = ? WHERE id IN family`, sessionID, directory, path)
    }
  })
}
