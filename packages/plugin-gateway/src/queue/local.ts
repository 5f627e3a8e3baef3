import { EventEmitter, once } from "node:events"
import type { Admission, Delivery, Lease, Queue, TakeNext } from "../delivery.ts"
import type { Settings } from "../settings.ts"
import type { Store, StoredDelivery } from "./store.ts"

interface Waiting {
  delivery: Delivery
  resolve(admission: Admission): void
  reject(error: unknown): void
}

/** How often a worker checks for deliveries that another process added, or that have become due. */
const POLL_MS = 250
/** Deliveries that only need posting get their own slots, so that they never wait for a run. */
const POSTING_SLOTS = 4
const MAX_BATCH = 256

/** Commits deliveries that arrive together in one transaction, so that they share one disk flush. */
export function groupCommit(store: Store, capacity: () => number, onCommit: () => void = () => {}): Queue["add"] {
  let waiting: Waiting[] = []
  // `open` can only overestimate, because it is not lowered when deliveries finish. It is recounted near the limit.
  let open = Number.POSITIVE_INFINITY
  let countedAt = 0

  /** Delays the commit for as long as each turn of the event loop adds deliveries to the batch. */
  function gather(seen: number): void {
    if (waiting.length > seen && waiting.length < MAX_BATCH) setImmediate(gather, waiting.length)
    else commit()
  }

  function commit(): void {
    const batch = waiting
    waiting = []
    try {
      store.requireIntact()
      const limit = capacity()
      if (open + batch.length > limit && Math.abs(Date.now() - countedAt) >= POLL_MS)
        [open, countedAt] = [store.countOpen(), Date.now()]
      const admissions = store.transaction(() =>
        batch.map(({ delivery }) => {
          const admission = store.admit(delivery, open < limit)
          if (admission === "accepted") open++
          return admission
        }),
      )
      store.requireIntact()
      for (const [index, { resolve }] of batch.entries()) resolve(admissions[index] as Admission)
      onCommit()
    } catch (error) {
      for (const { reject } of batch) reject(error)
    }
  }

  return (delivery) =>
    new Promise((resolve, reject) => {
      if (waiting.push({ delivery, resolve, reject }) === 1) setImmediate(gather, 1)
    })
}

/** The SQLite queue for a single machine. Only the process that holds the worker lock may call `slots`. */
export function localQueue(store: Store, settings: Settings): Queue {
  const changes = new EventEmitter().setMaxListeners(0)

  const lease = (stored: StoredDelivery): Lease => ({
    delivery: stored.delivery,
    progress: stored.progress,
    save: (progress) => store.update(stored, "running", progress, stored.due),
    retry: async (progress, delayMs) => store.update(stored, "pending", progress, Date.now() + delayMs),
    finish: async (progress, state) => store.update(stored, state, progress),
    release: async () => store.release(stored),
  })

  const slot = (direct: boolean): TakeNext =>
    async function take(stopping) {
      const stored = store.claim(direct)
      if (stored || stopping.aborted) return stored && lease(stored)
      try {
        store.requireIntact()
      } catch {
        // The loss has been logged. A worker with no intake would otherwise wait in silence on a file that nothing adds to.
      }
      const timer = setTimeout(() => changes.emit("change"), POLL_MS)
      await once(changes, "change")
      clearTimeout(timer)
      return undefined
    }

  return {
    add: groupCommit(
      store,
      () => settings.max_pending,
      () => changes.emit("change"),
    ),
    slots() {
      store.recover()
      const running: TakeNext = Object.assign(slot(false), { needs: "budget" as const })
      return [...Array(settings.concurrency).fill(running), ...Array(POSTING_SLOTS).fill(slot(true))]
    },
    close: async () => {},
  }
}
