import { setTimeout as sleep } from "node:timers/promises"
import { messageOf } from "@agent-perks/system"

const TRIES = 4

/**
 * Tries a start of OpenCode again if it died over its database. Of several that start at once, for the first time or
 * after an upgrade, each sets about making the same tables, and only one succeeds.
 */
export async function despiteCollision<Result>(start: () => Promise<Result>): Promise<Result> {
  for (let tried = 1; ; tried++) {
    try {
      return await start()
    } catch (error) {
      // A long query may have lost its first words.
      if (tried === TRIES || !/Failed query|\nparams:|database is locked/.test(messageOf(error))) throw error
      await sleep(Math.random() * 500)
    }
  }
}
