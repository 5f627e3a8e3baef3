import { z } from "zod"
import { digest, type Job, laneOf, type Progress } from "../job.ts"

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

export function encode(job: Job, progress: Progress): Message {
  const posting = progress.reply !== undefined
  const identity = digest(JSON.stringify([job.route, job.fingerprint ?? job.id, job.replayedAt, posting]))
  const lane = laneOf(job)
  return {
    // SQS refuses some characters that JSON leaves as they are.
    MessageBody: JSON.stringify({ version: VERSION, job, progress }).replace(
      /[\u007f-\uffff]/g,
      (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
    ),
    MessageGroupId: lane === null || posting ? identity : digest(lane),
    MessageDeduplicationId: identity,
  }
}

/** `undefined` for a message of another program or release. */
export function decode(body: string): { job: Job; progress: Progress } | undefined {
  try {
    return envelope.parse(JSON.parse(body))
  } catch {
    return undefined
  }
}
