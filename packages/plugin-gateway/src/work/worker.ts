import { setMaxListeners } from "node:events"
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises"
import { messageOf } from "@agent-perks/system"
import type { Lease, Queue, Take } from "../job.ts"
import { deliver, type Workplace } from "./deliver.ts"

const PAUSE_MS = 5000

/** Works off the queue until the returned function is called. That interrupts the runs, and gives their jobs back. */
export function startWorker(place: Workplace, queue: Queue): () => Promise<void> {
  const stopping = new AbortController()
  const { signal } = stopping
  setMaxListeners(0, signal)

  async function work(take: Take): Promise<void> {
    let held: Lease | undefined
    while (!signal.aborted) {
      try {
        // A job whose end could not be stored, as on a full disk, would otherwise stay claimed until a restart.
        await held?.release()
        held = undefined
        held = await take(signal)
        if (held) await deliver(place, held, signal)
        held = undefined
        // Jobs that need no waiting would otherwise keep the intake from its turn.
        await nextTurn()
      } catch (error) {
        if (!signal.aborted) place.log("warn", `The worker pauses: ${messageOf(error)}`)
        await sleep(PAUSE_MS, undefined, { signal }).catch(() => {})
      }
    }
    await held?.release().catch(() => {})
  }

  const working = queue.slots().map(work)
  return async function stop() {
    stopping.abort()
    await Promise.all(working)
  }
}
