import { messageOf, withDeadline } from "@agent-perks/system"
import type { Setup } from "../config/load.ts"
import { HttpError, type Log, labelOf, type Queue, START } from "../delivery.ts"
import { recordEnd, rowFor } from "../history.ts"
import { groupCommit } from "./local.ts"
import { encode, isTooLarge, MAX_MESSAGE_BYTES } from "./message.ts"
import { connect, depthOf, type SqsSettings } from "./sqs-client.ts"
import { takeFromSqs } from "./sqs-lease.ts"
import type { Store, StoredDelivery } from "./store.ts"

const TICK_MS = 1000
/** How long the intake waits for SQS before it answers. Slack has the shortest timeout, at three seconds. */
const SEND_WAIT_MS = 2000
const SENDS_AT_ONCE = 25
/** Space reserved in each message for the reply, which is added if posting has to be retried. */
const REPLY_BYTES = 400_000

/**
 * The SQS queue for several machines. Each delivery goes through the local store first, which detects duplicates for
 * longer than SQS's five minutes, merges bursts, and keeps the delivery while SQS is unreachable.
 */
export function sqsQueue(store: Store, setup: Setup, queue: SqsSettings, log: Log): Queue {
  const { settings } = setup
  const sqs = connect(queue)
  let depth = 0
  let measuredAt = 0
  let failing = false
  let closed = false
  let forwarding = Promise.resolve()
  const commit = groupCommit(store, () => settings.max_pending - depth)

  function reportSendFailure(error: unknown): void {
    if (!failing && !closed) log("warn", `Cannot send to ${queue.url}, so deliveries wait here. ${messageOf(error)}`)
    failing = true
  }

  /** No later try would fit either, and the delivery would hold up the rest of its session. */
  async function giveUp(stored: StoredDelivery, error: unknown): Promise<void> {
    const reason = `It is too large for the queue. Raise the queue's MaximumMessageSize, or lower the route's max_value_chars. ${messageOf(error)}`
    await recordEnd(setup, stored, { outcome: "failed", reason })
    store.update(stored, "dead", { ...stored.progress, run: rowFor(setup, stored).id })
    log("error", `${labelOf(stored.delivery)}: ${reason}`)
  }

  async function send(stored: StoredDelivery): Promise<void> {
    try {
      await sqs.sendMessage({ QueueUrl: queue.url, ...encode(stored.delivery, stored.progress) })
      store.update(stored, "queued", stored.progress)
      failing = false
      depth++
    } catch (error) {
      if (isTooLarge(error)) return giveUp(stored, error)
      store.update(stored, "pending", stored.progress, Date.now() + TICK_MS)
      reportSendFailure(error)
    }
  }

  /** `claim` returns only the first delivery of each lane, so sending in parallel keeps each session's order. */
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
  /** Resolves after a `drain` that started after this call. Concurrent callers share that `drain`. */
  function forward(): Promise<void> {
    next ??= forwarding = forwarding
      .then(() => {
        next = undefined
        return drain()
      })
      .catch(reportSendFailure)
    return next
  }

  async function refreshDepth(): Promise<void> {
    if (Math.abs(Date.now() - measuredAt) < TICK_MS) return
    measuredAt = Date.now()
    depth = await withDeadline(depthOf(sqs, queue.url), 500, "").catch(() => depth)
  }

  store.recover()
  const timer = setInterval(forward, TICK_MS)
  return {
    async add(delivery) {
      if (Buffer.byteLength(encode(delivery, START).MessageBody) > MAX_MESSAGE_BYTES - REPLY_BYTES)
        throw new HttpError(413, "The rendered values do not fit an SQS message. Lower the route's max_value_chars.")
      await refreshDepth()
      const admission = await commit(delivery)
      if (admission === "accepted") await withDeadline(forward(), SEND_WAIT_MS, "").catch(() => {})
      return admission
    },
    slots() {
      // A message that waited here for a slot could have been run by another machine.
      const take = Object.assign(takeFromSqs(sqs, queue, store, log), { needs: "budget and slot" as const })
      return Array(settings.concurrency).fill(take)
    },
    async close() {
      closed = true
      clearInterval(timer)
      await withDeadline(forwarding, SEND_WAIT_MS, "").catch(() => {})
      sqs.destroy()
    },
  }
}
