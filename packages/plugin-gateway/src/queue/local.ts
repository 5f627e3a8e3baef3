import { EventEmitter, once } from "node:events"
import type { Admission, Job, Lease, Queue, Take } from "../job.ts"
import type { Settings } from "../settings.ts"
import type { Delivery, Store } from "./store.ts"

interface Waiting {
  job: Job
  resolve(admission: Admission): void
  reject(error: unknown): void
}

/** How soon a worker sees what another process added, or what has come due. */
const POLL_MS = 250
/** Posts get slots of their own, so that none waits for an agent. */
const POSTING_SLOTS = 4
const LARGEST_BATCH = 256

/** Commits the jobs that arrive together in one transaction, so that they share one flush of the disk. */
export function groupCommit(store: Store, room: () => number, committed: () => void = () => {}): Queue["add"] {
  let waiting: Waiting[] = []
  // Only ever too high, since jobs end behind its back. It is counted afresh before it turns anybody away.
  let open = Number.POSITIVE_INFINITY
  let countedAt = 0

  /** Waits only for requests that have already arrived: as long as each turn brings more. */
  function gather(seen: number): void {
    if (waiting.length > seen && waiting.length < LARGEST_BATCH) setImmediate(gather, waiting.length)
    else commit()
  }

  function commit(): void {
    const batch = waiting
    waiting = []
    try {
      const limit = room()
      if (open + batch.length > limit && Date.now() - countedAt >= POLL_MS)
        [open, countedAt] = [store.countOpen(), Date.now()]
      const admissions = store.transaction(() =>
        batch.map(({ job }) => {
          const admission = store.admit(job, open < limit)
          if (admission === "accepted") open++
          return admission
        }),
      )
      for (const [index, { resolve }] of batch.entries()) resolve(admissions[index] as Admission)
      committed()
    } catch (error) {
      for (const { reject } of batch) reject(error)
    }
  }

  return (job) =>
    new Promise((resolve, reject) => {
      if (waiting.push({ job, resolve, reject }) === 1) setImmediate(gather, 1)
    })
}

/** The queue of one machine. Only the holder of the worker's lock may use its slots. */
export function localQueue(store: Store, settings: Settings): Queue {
  const changes = new EventEmitter().setMaxListeners(0)

  const lease = (delivery: Delivery): Lease => ({
    job: delivery.job,
    progress: delivery.progress,
    save: (progress) => store.update(delivery, "running", progress, delivery.due),
    retry: async (progress, delayMs) => store.update(delivery, "pending", progress, Date.now() + delayMs),
    finish: async (progress, state) => store.update(delivery, state, progress),
    release: async () => store.release(delivery),
  })

  const slot = (direct: boolean): Take =>
    async function take(stopping) {
      const delivery = store.claim(direct)
      if (delivery || stopping.aborted) return delivery && lease(delivery)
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
      return [...Array(settings.concurrency).fill(slot(false)), ...Array(POSTING_SLOTS).fill(slot(true))]
    },
    close: async () => {},
  }
}
