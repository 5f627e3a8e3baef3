// OpenCode works in the folder that a session was created in, whichever folder it is opened from. Both lines have a route that
// moves a session, but that needs a running OpenCode, and loads every plugin at the new place. So this changes their database.

import { existsSync } from "node:fs"
import { relative } from "node:path"
import { type Env, findWorktree, messageOf } from "@agent-perks/system"
import { endLeftovers } from "./private-host/leftovers.ts"
import { changeDatabase, databaseFile, migrateSession, type Query, withFamily } from "./v2/database.ts"

export { endLeftovers }

/** The table of each line. One database can have both. */
const TABLES = "SELECT name FROM sqlite_master WHERE name IN ('session', 'session_v2')"

/**
 * Moves an idle session, with its subagents, to another folder of the same repository. It returns false if OpenCode has no such
 * session, and throws if the database is not as expected. A private host refuses to prompt a session that is not in its folder.
 */
export function moveSession(env: Env, sessionID: string, directory: string): boolean {
  // The session is idle only once the commands of a killed run have ended too.
  endLeftovers(env)
  const file = databaseFile(env)
  const path = relative(findWorktree(directory), directory)
  function move(query: Query): boolean {
    const tables = (query(TABLES) as { name: string }[]).map(({ name }) => name)
    if (tables.length === 0) throw new Error("it has no table of sessions")
    if (tables.includes("session_v2")) migrateSession(query, sessionID)
    const update = (table: string): string =>
      `${withFamily(table)} UPDATE ${table} SET directory = ?, path = ? WHERE id IN family RETURNING id`
    return tables.flatMap((table) => query(update(table), sessionID, directory, path)).length > 0
  }
  try {
    return existsSync(file) && changeDatabase(env, move)
  } catch (error) {
    throw new Error(`the session ${sessionID} cannot be moved in OpenCode's database, ${file}: ${messageOf(error)}`)
  }
}
