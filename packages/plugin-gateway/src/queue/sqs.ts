import { messageOf, withDeadline } from "@agent-perks/system"
import { type Log, type Queue, Refusal } from "../job.ts"
import type { Settings } from "../settings.ts"
import { groupCommit } from "./local.ts"
import { encode, MAX_MESSAGE_BYTES } from "./message.ts"
import { connect, depthOf, type SqsSettings } from "./sqs-client.ts"
import { takeFromSqs } from "./sqs-lease.ts"
import type { Delivery, Store } from "./store.ts"

const TICK_MS = 1000
/** Slack, the least patient sender, waits three seconds. */
const PATIENCE_MS = 2000
const SENDS_AT_ONCE = 25
/** Left free for the reply, which may have to join the job. */
const REPLY_BYTES = 400_000

/**
 * The queue of several machines. A job passes through the local store on its way to SQS, which dedupes it for longer
 * than SQS's five minutes, merges bursts, and holds it while SQS cannot be reached.
 */
export function sqsQueue(store: Store, settings: Settings, queue: SqsSettings, log: Log): Queue {
  const sqs = connect(queue)
  let depth = 0
  let measuredAt = 0
  let failing = false
  let closed = false
  let forwarding = Promise.resolve()
  const commit = groupCommit(store, () => settings.max_pending - depth)

  function complain(error: unknown): void {
    if (!failing && !closed) log("warn", `Cannot send to ${queue.url}, so deliveries wait here. ${messageOf(error)}`)
    failing = true
  }

  async function send(delivery: Delivery): Promise<void> {
    try {
      await sqs.sendMessage({ QueueUrl: queue.url, ...encode(delivery.job, delivery.progress) })
      store.update(delivery, "queued", delivery.progress)
      failing = false
      depth++
    } catch (error) {
      store.update(delivery, "pending", delivery.progress, Date.now() + TICK_MS)
      complain(error)
    }
  }

  /** A claim gives only the head of each lane, so sending side by side keeps each session's order. */
  async function drain(): Promise<void> {
    while (!closed) {
      const due = store.transaction(() =>
        Array.from({ length: SENDS_AT_ONCE }, () => store.claim(true) ?? store.claim(false) ?? []).flat(),
      )
      await Promise.all(due.map(send))
      if (due.length === 0 || failing) return
    }
  }

  let next: Promise<void> | undefined
  /** Resolves after a pass that began later than this call. */
  function forward(): Promise<void> {
    next ??= forwarding = forwarding
      .then(() => {
        next = undefined
        return drain()
      })
      .catch(complain)
    return next
  }

  async function measure(): Promise<void> {
    if (Date.now() - measuredAt < TICK_MS) return
    measuredAt = Date.now()
    depth = await withDeadline(depthOf(sqs, queue.url), 500, "").catch(() => depth)
  }

  store.recover()
  const timer = setInterval(forward, TICK_MS)
  return {
    async add(job) {
      if (encode(job, {}).MessageBody.length > MAX_MESSAGE_BYTES - REPLY_BYTES)
        throw new Refusal(413, "The rendered values do not fit an SQS message. Lower the route's max_value_chars.")
      await measure()
      const admission = await commit(job)
      if (admission === "accepted") await withDeadline(forward(), PATIENCE_MS, "").catch(() => {})
      return admission
    },
    slots: () => Array(settings.concurrency).fill(takeFromSqs(sqs, queue, store, log)),
    async close() {
      closed = true
      clearInterval(timer)
      await withDeadline(forwarding, PATIENCE_MS, "").catch(() => {})
      sqs.destroy()
    },
  }
}
