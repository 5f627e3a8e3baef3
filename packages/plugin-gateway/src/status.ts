import type { Status } from "@agent-perks/builtin"
import type { Env } from "@agent-perks/system"
import { OPEN, openDeliveries, storeFolders } from "./queue/database.ts"

/** What waits in the queues of all projects, in words, if anything does. */
export async function status(env: Env): Promise<Status> {
  let waiting = 0
  for (const folder of storeFolders(env)) {
    const database = openDeliveries(folder, (_, message) => process.stderr.write(`perks: ${message}\n`))
    const count = `SELECT count(*) AS count FROM deliveries WHERE ${OPEN} AND state = 'pending'`
    waiting += database.query<{ count: number }, []>(count).get()?.count ?? 0
    database.close()
  }
  if (waiting === 0) return {}
  const what = waiting === 1 ? "1 delivery is" : `${waiting} deliveries are`
  return { queued: `${what} queued in the gateway. To drop a project's: perks gateway cancel` }
}
