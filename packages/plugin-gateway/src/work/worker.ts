import { setMaxListeners } from "node:events"
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises"
import { checkDailyBudget, isSlotFree } from "@agent-perks/runs/admit"
import { messageOf } from "@agent-perks/system"
import type { Lease, Queue, TakeNext } from "../delivery.ts"
import { PAUSE_MS, type WorkerContext } from "./attempt.ts"
import { deliver } from "./deliver.ts"

const RECHECK_MS = 1000

/** Processes the queue until the returned function is called, which interrupts runs and requeues their deliveries. */
export function startWorker(context: WorkerContext, queue: Queue): () => Promise<void> {
  const stopping = new AbortController()
  const { signal } = stopping
  setMaxListeners(0, signal)

  const { config } = context.setup

  /** The workers that count on a slot which the ledger does not show as taken yet, as during a long poll of SQS. */
  const expecting = new Set<object>()

  /** Deliveries stay queued while the day's budget is used up. */
  async function mayTake({ needs }: TakeNext, ahead: number): Promise<boolean> {
    if (!needs) return true
    return !(await checkDailyBudget(config)) && (needs === "budget" || isSlotFree(config, ahead))
  }

  function tryOnce(lease: Lease): Promise<void> {
    const { delivery, progress, lost } = lease
    return deliver({ ...context, lease, delivery, progress, signal: lost ? AbortSignal.any([signal, lost]) : signal })
  }

  async function work(take: TakeNext): Promise<void> {
    let held: Lease | undefined
    while (!signal.aborted) {
      const turn = {}
      try {
        // If the last delivery could not be put back, it is still claimed and must be released.
        await held?.release()
        held = undefined
        expecting.add(turn)
        if (!(await mayTake(take, expecting.size - 1))) {
          expecting.delete(turn)
          await sleep(RECHECK_MS, undefined, { signal })
          continue
        }
        held = await take(signal)
        // By then its run has a row in the ledger.
        if (held) setTimeout(() => expecting.delete(turn), RECHECK_MS).unref()
        if (held) await tryOnce(held)
        expecting.delete(turn)
        held = undefined
        // Yielding keeps a stream of deliveries that finish without I/O from starving the intake.
        await nextTurn()
      } catch (error) {
        expecting.delete(turn)
        if (!signal.aborted) context.log("warn", `The worker pauses: ${messageOf(error)}`)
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
