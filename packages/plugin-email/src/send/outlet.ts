import { type Email, encode } from "../message.ts"
import type { Settings } from "../settings.ts"
import type { Queue } from "./queue.ts"
import type { Mailer } from "./smtp.ts"

export const SETUP =
  'In tfcode.json, set "email": { "smtp": "smtps://user:password@host", "from": "you@example.com" } to send directly, ' +
  'or "email": { "sqs": { "queueUrl": "…" } } to queue for `perks email worker`.'

export interface Outlet {
  status: "queued" | "sent"
  /** Throws if the email cannot go this way. Otherwise gives the function that hands it over and returns its id. */
  prepare(email: Email): () => Promise<string>
}

/** The way out that the settings choose, if any. Its library loads when the first email goes. */
export function outletOf(settings: Settings): Outlet | undefined {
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

/** Why `outletOf` found none. */
export function whatIsMissing({ smtp }: Settings): string {
  if (smtp) return "email.smtp is set, but email.from is not."
  return smtp === "" ? "email.smtp is empty: is its variable set?" : "Neither email.smtp nor email.sqs is set."
}
