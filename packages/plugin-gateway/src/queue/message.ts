import { messageOf } from "@agent-perks/system"
import { z } from "zod"
import { type Delivery, digest, laneOf, type Progress } from "../delivery.ts"

const VERSION = 1
export const MAX_MESSAGE_BYTES = 1_048_576

const envelope = z.object({
  version: z.literal(VERSION),
  job: z.looseObject({
    route: z.string(),
    id: z.string(),
    event: z.string(),
    receivedAt: z.number(),
    values: z.record(z.string(), z.string()),
  }),
  progress: z.looseObject({ reply: z.string().optional() }),
})

export interface Message {
  MessageBody: string
  MessageGroupId: string
  MessageDeduplicationId: string
}

export function encode(delivery: Delivery, progress: Progress): Message {
  const posting = progress.reply !== undefined
  const identity = digest(
    JSON.stringify([delivery.route, delivery.fingerprint ?? delivery.id, delivery.replayedAt, posting]),
  )
  const lane = laneOf(delivery)
  return {
    // SQS rejects two characters that JSON does not escape, and some servers that imitate it reject emoji as well.
    MessageBody: JSON.stringify({ version: VERSION, job: delivery, progress }).replace(
      /[\ud800-\udfff\ufffe\uffff]/g,
      (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
    ),
    MessageGroupId: lane === null || posting ? identity : digest(lane),
    MessageDeduplicationId: identity,
  }
}

/** Returns `undefined` for a message from another program, or in another format version. */
export function decode(body: string): { delivery: Delivery; progress: Progress } | undefined {
  try {
    const { job, progress } = envelope.parse(JSON.parse(body))
    return { delivery: job, progress }
  } catch {
    return undefined
  }
}

/** Whether SQS refused a message for its size. A queue's own limit can be far below `MAX_MESSAGE_BYTES`. */
export const isTooLarge = (error: unknown): boolean => /must be shorter than|too (long|large)/i.test(messageOf(error))
