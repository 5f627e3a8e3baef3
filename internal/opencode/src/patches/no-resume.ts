// When OpenCode 2.2.5's background service starts, it goes on with two kinds of work, with none of a run's limits: each session
// without a parent that has `time_suspended` set, and each background subagent that has a row in `job`. A power cut leaves
// no time to remove those, so a private host never writes them.

import type { Database } from "bun:sqlite"
import { setTimeout as sleep } from "node:timers/promises"
import { messageOf } from "@agent-perks/system"
import type { Bridge } from "../v2/bridge.ts"
import { migrateSession, type Query, withFamily } from "../v2/database.ts"

/** A temporary trigger is stored nowhere and holds for one connection, so the user's other OpenCodes are not affected. */
const TRIGGERS = [
  `CREATE TEMP TRIGGER IF NOT EXISTS perks_no_claim BEFORE UPDATE OF time_suspended ON main.session_v2
   WHEN NEW.time_suspended IS NOT NULL BEGIN SELECT RAISE(IGNORE); END`,
  "CREATE TEMP TRIGGER IF NOT EXISTS perks_no_job BEFORE INSERT ON main.job BEGIN SELECT RAISE(IGNORE); END",
]

const RESUMABLE = `${withFamily("session_v2")}
  SELECT 1 FROM session_v2 WHERE id IN family AND parent_id IS NULL AND time_suspended IS NOT NULL
  UNION SELECT 1 FROM job WHERE child_session_id IN family`

/** Returns OpenCode's own connection to its database, which is the one that looks a session up. */
async function findConnection({ ctx }: Bridge, sessionID: string): Promise<Database> {
  const { prototype } = (process.getBuiltinModule("bun:sqlite") as typeof import("bun:sqlite")).Database
  const { query } = prototype
  let found: Database | undefined
  prototype.query = function watchedQuery(this: Database, sql: string) {
    if (sql.includes('"session_v2"')) found = this
    return query.call(this, sql)
  } as typeof query
  try {
    await ctx.session.get({ sessionID })
  } finally {
    prototype.query = query
  }
  if (!found) throw new Error("it does not read its sessions from the table session_v2 with bun:sqlite")
  return found
}

/** Returns what has to pass before a session is prompted, and before each of its requests. */
export function preventResuming(bridge: Bridge): (sessionID: string) => Promise<void> {
  let connection: Promise<Database> | undefined
  const migrated = new Set<string>()

  async function isResumable(sessionID: string): Promise<boolean> {
    connection ??= findConnection(bridge, sessionID)
    const database = await connection
    // If one of OpenCode's transactions were rolled back, the triggers would go with it.
    while (database.inTransaction) await sleep(1)
    const query: Query = (sql, ...values) => database.query(sql).all(...values)
    for (const trigger of TRIGGERS) database.run(trigger)
    if (!migrated.has(sessionID)) database.transaction(migrateSession).immediate(query, sessionID)
    migrated.add(sessionID)
    return query(RESUMABLE, sessionID).length > 0
  }

  return async function refuseResumable(sessionID) {
    const resumable = await isResumable(sessionID).catch((error) => {
      throw new Error(
        `Perks cannot keep the background service of OpenCode ${bridge.ctx.app.version} from resuming this run without its limits, because OpenCode's database is not as expected: ${messageOf(error)}.`,
      )
    })
    if (resumable)
      throw new Error("Another OpenCode is working in that session, or has yet to finish its last turn there.")
  }
}
