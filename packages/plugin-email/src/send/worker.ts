import { setTimeout as sleep } from "node:timers/promises"
import { messageOf } from "@agent-perks/system"
import { decode, Undeliverable } from "../message.ts"
import type { Queue, Received } from "./queue.ts"
import type { Mailer } from "./smtp.ts"

/** The longest poll that SQS allows. */
const POLL_SECONDS = 20
const UNDELIVERABLE_SECONDS = 3600
const MAX_RETRY_SECONDS = 900

export interface Report {
  status: "sent" | "retry" | "undeliverable" | "error"
  id?: string
  to?: string
  reason?: string
  /** The delay before the next attempt. */
  seconds?: number
}

export interface WorkerOptions {
  queue: Queue
  mailer: Mailer
  concurrency: number
  /** Stop when the queue is empty. */
  once?: boolean
  /** Stops receiving messages. Those already received are still sent. */
  signal: AbortSignal
  report(report: Report): void
  /** How soon another worker takes over from one that died, and the first pause after a failure. Default: 30. */
  leaseSeconds?: number
}

/** Deletes a message only after the mail server accepts it. Failed ones are left to the queue's redrive policy. */
async function deliver({ mailer, report, leaseSeconds = 30 }: WorkerOptions, message: Received): Promise<void> {
  const { id, attempt } = message
  let to: string | undefined
  // A failed renewal is ignored, because the worst result is a duplicate email.
  const renewal = setInterval(() => message.hide(leaseSeconds).catch(() => {}), (leaseSeconds * 1000) / 3)
  try {
    const email = decode(message.body)
    to = email.to
    await mailer.send(email, id)
  } catch (error) {
    clearInterval(renewal)
    const permanent = error instanceof Undeliverable
    const seconds = permanent ? UNDELIVERABLE_SECONDS : Math.min(leaseSeconds * 2 ** (attempt - 1), MAX_RETRY_SECONDS)
    report({ status: permanent ? "undeliverable" : "retry", id, to, reason: messageOf(error), seconds })
    await message.hide(seconds)
    return
  }
  clearInterval(renewal)
  report({ status: "sent", id, to })
  await message.remove()
}

async function receiveLoop(options: WorkerOptions): Promise<void> {
  const { queue, once, signal, report, leaseSeconds = 30 } = options
  while (!signal.aborted) {
    try {
      // With a wait of 0, SQS checks only some of its servers and may miss a message, so `once` waits 1 second.
      const message = await queue.receive(once ? 1 : POLL_SECONDS, leaseSeconds, signal)
      if (message) await deliver(options, message)
      else if (once) return
    } catch (error) {
      if (signal.aborted) return
      report({ status: "error", reason: messageOf(error) })
      if (once) return
      await sleep(leaseSeconds * 1000, undefined, { signal }).catch(() => {})
    }
  }
}

/** Sends each queued email at least once. Any number of workers may share a queue. */
export async function drain(options: WorkerOptions): Promise<void> {
  await Promise.all(Array.from({ length: options.concurrency }, () => receiveLoop(options)))
}
