import { messageOf } from "@agent-perks/system"
import { createTransport } from "nodemailer"
import { type Email, Undeliverable } from "../message.ts"
import type { Settings } from "../settings.ts"

export interface Mailer {
  /** The server's hostname and port. Unlike the URL, this contains no password and is safe to print. */
  server: string
  /** Resolves once the server has accepted the email. `id` goes into its Message-ID. */
  send(email: Email, id: string): Promise<void>
  /** Connects and logs in, and sends nothing. */
  verify(): Promise<unknown>
}

/** Requires TLS for a login to a remote server, unless the URL sets `requireTLS` itself. */
export function withTlsRequired(smtp: string): string {
  const url = new URL(smtp)
  const loopback = /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/i.test(url.hostname)
  if (url.username && !loopback && !url.searchParams.has("requireTLS")) url.searchParams.set("requireTLS", "true")
  return url.href
}

export function openMailer(settings: Settings, smtp: string): Mailer {
  const server = new URL(smtp).host
  const timeouts = { connectionTimeout: 15_000, greetingTimeout: 15_000, socketTimeout: 120_000 }
  const transport = createTransport({ url: withTlsRequired(smtp), ...timeouts })

  function rethrow(error: { code?: string; responseCode?: number }): never {
    // A rejected login is also a 5xx, but only a rejected envelope or message makes the email undeliverable.
    const permanent = ["EENVELOPE", "EMESSAGE"].includes(error.code ?? "") && (error.responseCode ?? 0) >= 500
    throw new (permanent ? Undeliverable : Error)(`The mail server ${server} failed: ${messageOf(error)}`)
  }

  return {
    server,
    verify: () => transport.verify().catch(rethrow),
    async send({ to, from, subject, html, text, attachments }, id) {
      const address = from.address ?? settings.from?.address
      if (!address) throw new Error("There is no sender. Set email.from.")
      const files = attachments.length > 0 && (await import("./attachments.ts")).fetchAttachments(settings, attachments)
      await transport
        .sendMail({
          subject,
          html,
          text,
          to: { name: "", address: to },
          from: { name: from.name, address },
          attachments: (await files) || [],
          // The Message-ID is the same on every attempt, so that a mail client can discard duplicates.
          messageId: `<${id}@${address.split("@")[1]}>`,
          // This header suppresses out-of-office replies (RFC 3834).
          headers: { "Auto-Submitted": "auto-generated" },
        })
        .catch(rethrow)
    },
  }
}
