import { setTimeout as sleep } from "node:timers/promises"
import { messageOf } from "@agent-perks/system"
import { decode, Undeliverable } from "../message.ts"
import type { Queue, Received } from "./queue.ts"
import type { Mailer } from "./smtp.ts"

/** SQS answers a poll within 20 seconds at most. */
const POLL_SECONDS = 20
const UNDELIVERABLE_SECONDS = 3600
const MAX_RETRY_SECONDS = 900

export interface Report {
  status: "sent" | "retry" | "undeliverable" | "error"
  id?: string
  to?: string
  reason?: string
  /** Until the next try. */
  seconds?: number
}

export interface Work {
  queue: Queue
  mailer: Mailer
  concurrency: number
  /** Stop when the queue has nothing more to give. */
  once?: boolean
  /** Stops taking messages. Those under way are finished. */
  signal: AbortSignal
  report(report: Report): void
  /** How soon another worker takes over from one that died, and the first pause after a failure. Default: 30. */
  leaseSeconds?: number
}

/** A message is deleted only once the mail server has it. What fails stays, for the queue's own redrive policy. */
async function deliver({ mailer, report, leaseSeconds = 30 }: Work, message: Received): Promise<void> {
  const { id, attempt } = message
  let to: string | undefined
  // A renewal that fails costs a second copy at worst.
  const renewal = setInterval(() => message.hide(leaseSeconds).catch(() => {}), (leaseSeconds * 1000) / 3)
  try {
    const email = decode(message.body)
    to = email.to
    await mailer.send(email, id)
  } catch (error) {
    clearInterval(renewal)
    const lasting = error instanceof Undeliverable
    const seconds = lasting ? UNDELIVERABLE_SECONDS : Math.min(leaseSeconds * 2 ** (attempt - 1), MAX_RETRY_SECONDS)
    report({ status: lasting ? "undeliverable" : "retry", id, to, reason: messageOf(error), seconds })
    await message.hide(seconds)
    return
  }
  clearInterval(renewal)
  report({ status: "sent", id, to })
  await message.remove()
}

async function lane(work: Work): Promise<void> {
  const { queue, once, signal, report, leaseSeconds = 30 } = work
  while (!signal.aborted) {
    try {
      // A poll that does not wait asks only some of SQS's servers, and may miss a message.
      const message = await queue.receive(once ? 1 : POLL_SECONDS, leaseSeconds, signal)
      if (message) await deliver(work, message)
      else if (once) return
    } catch (error) {
      if (signal.aborted) return
      report({ status: "error", reason: messageOf(error) })
      if (once) return
      await sleep(leaseSeconds * 1000, undefined, { signal }).catch(() => {})
    }
  }
}

/** Sends what is queued, at least once each. Any number of workers may share a queue. */
export async function drain(work: Work): Promise<void> {
  await Promise.all(Array.from({ length: work.concurrency }, () => lane(work)))
}
