import { type Email, encode } from "../message.ts"
import type { Settings } from "../settings.ts"
import type { Queue } from "./queue.ts"
import type { Mailer } from "./smtp.ts"

export const SETUP_HELP =
  'In tfcode.json, set "email": { "smtp": "smtps://user:password@host", "from": "you@example.com" } to send directly, ' +
  'or "email": { "sqs": { "queueUrl": "…" } } to queue for `perks email worker`.'

export interface Transport {
  status: "queued" | "sent"
  /** Throws if this transport cannot carry the email. Otherwise returns a function that sends it and returns its id. */
  prepare(email: Email): () => Promise<string>
}

/** The transport that the settings select, if any. Its library is imported when the first email is sent. */
export function transportOf(settings: Settings): Transport | undefined {
  const { sqs, smtp, from } = settings
  let queue: Queue | undefined
  let mailer: Mailer | undefined
  if (sqs)
    return {
      status: "queued",
      prepare(email) {
        const body = encode(email)
        return async function enqueue() {
          queue ??= (await import("./queue.ts")).openQueue(settings, sqs.queueUrl)
          return queue.send(body)
        }
      },
    }
  if (!smtp || !from) return undefined
  return {
    status: "sent",
    prepare: (email) =>
      async function send() {
        const id = crypto.randomUUID()
        mailer ??= (await import("./smtp.ts")).openMailer(settings, smtp)
        await mailer.send(email, id)
        return id
      },
  }
}

/** Explains why `transportOf` returned no transport. */
export function whatIsMissing({ smtp }: Settings): string {
  if (smtp) return "email.smtp is set, but email.from is not."
  return smtp === "" ? "email.smtp is empty: is its variable set?" : "Neither email.smtp nor email.sqs is set."
}
