import { setTimeout as sleep } from "node:timers/promises"
import { messageOf } from "@agent-perks/system"

const TRIES = 4

/**
 * Starts OpenCode again if it failed over its database. When several copies of OpenCode 1.19.5 start at once, for the
 * first time or after an upgrade, each tries to create the same tables, and only one succeeds.
 */
export async function retryOnDatabaseRace<Result>(start: () => Promise<Result>): Promise<Result> {
  for (let tried = 1; ; tried++) {
    try {
      return await start()
    } catch (error) {
      // Only the end of the output is kept, so a long error may have lost its first words, "Failed query".
      if (tried === TRIES || !/Failed query|\nparams:|database is locked/.test(messageOf(error))) throw error
      await sleep(Math.random() * 500)
    }
  }
}
