import { messageOf } from "@agent-perks/system"
import { z } from "zod"
import { type Delivery, type DeliveryProgress, digest, forReplay, laneOf, type Tracked } from "../delivery.ts"
import { fromFormat1 } from "./format-1.ts"

const VERSION = 2
export const MAX_MESSAGE_BYTES = 1_048_576

const envelope = z.object({
  version: z.literal([1, VERSION]),
  job: z.looseObject({
    route: z.string(),
    id: z.string(),
    event: z.string(),
    receivedAt: z.number(),
    values: z.record(z.string(), z.string()),
  }),
  progress: z.looseObject({}),
})

const progressSchema = z.union([
  z.looseObject({ stage: z.enum(["run", "collect"]), failures: z.number() }),
  z.looseObject({ stage: z.literal("post"), failures: z.number(), reply: z.looseObject({ text: z.string() }) }),
])

export interface Message {
  MessageBody: string
  MessageGroupId: string
  MessageDeduplicationId: string
}

export function encode(delivery: Delivery, progress: DeliveryProgress): Message {
  const posting = progress.stage === "post"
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

/** A dead letter is a replay that waits to be redriven. Its time is only a step later, so sending it twice makes no two. */
export const asDeadLetter = ({ delivery, progress }: Tracked): Tracked => ({
  delivery: { ...delivery, replayedAt: (delivery.replayedAt ?? delivery.receivedAt) + 1 },
  progress: forReplay(progress),
})

/** Returns `undefined` for a message from another program, or in a newer format. */
export function decode(body: string): Tracked | undefined {
  try {
    const { version, job: delivery, progress: given } = envelope.parse(JSON.parse(body))
    const progress = progressSchema.parse(version === 1 ? fromFormat1(given) : given) as DeliveryProgress
    // In format 1, only a dead letter has a count of crashes that is zero.
    return version === 1 && given.crashes === 0 ? asDeadLetter({ delivery, progress }) : { delivery, progress }
  } catch {
    return undefined
  }
}

/** Whether SQS refused a message for its size. A queue's own limit can be far below `MAX_MESSAGE_BYTES`. */
export const isTooLarge = (error: unknown): boolean => /must be shorter than|too (long|large)/i.test(messageOf(error))
