import { z } from "zod"
import { address, bucket, key, line } from "./fields.ts"

const FORMAT = { type: "perks.email", version: 1 } as const
const MAX_MESSAGE_BYTES = 1_048_576

const email = z.object({
  to: address,
  /** If `address` is missing, the worker uses its own `email.from`. */
  from: z.object({ name: line(2000), address: address.optional() }),
  subject: line(2000),
  html: z.string(),
  text: z.string(),
  attachments: z.array(z.object({ bucket, key, name: line(2000) })),
})

/** An email that has been masked and rendered. */
export type Email = z.output<typeof email>

/** A permanent failure, which a retry will not fix. */
export class Undeliverable extends Error {}

export function encode(content: Email): string {
  // SQS accepts only the characters that XML allows, and JSON does not escape all of the others.
  const body = JSON.stringify({ ...FORMAT, ...content }).replace(
    /[\u007f-\u009f\ud800-\udfff\ufffe\uffff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  )
  const bytes = Buffer.byteLength(body)
  if (bytes > MAX_MESSAGE_BYTES)
    throw new Error(
      `Rendered, this email has ${bytes} bytes, and the queue's limit is ${MAX_MESSAGE_BYTES}. Shorten the body, or attach it.`,
    )
  return body
}

const envelope = email.extend({ type: z.literal(FORMAT.type), version: z.literal(FORMAT.version) })

export function decode(body: string): Email {
  try {
    const { type: _type, version: _version, ...content } = envelope.parse(JSON.parse(body))
    return content
  } catch (error) {
    const cause = error instanceof z.ZodError ? `see its "${error.issues[0]?.path.join(".")}"` : "it is not JSON"
    throw new Undeliverable(`This is not a ${FORMAT.type} message of version ${FORMAT.version}: ${cause}`)
  }
}
