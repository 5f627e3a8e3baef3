import { messageOf } from "@agent-perks/system"
import { createTransport } from "nodemailer"
import { type Email, Undeliverable } from "../message.ts"
import type { Settings } from "../settings.ts"

export interface Mailer {
  /** The server's host and port. Unlike its URL, they hold no password. */
  server: string
  /** Resolves once the server has accepted the email. `id` goes into its Message-ID. */
  send(email: Email, id: string): Promise<void>
  /** Connects and logs in, and sends nothing. */
  verify(): Promise<unknown>
}

/** A password crosses a network only under TLS, unless the URL itself says `requireTLS=false`. */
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

  function explain(error: { code?: string; responseCode?: number }): never {
    // A refused login is a 5xx too, but it is no fault of the message.
    const lasting = ["EENVELOPE", "EMESSAGE"].includes(error.code ?? "") && (error.responseCode ?? 0) >= 500
    throw new (lasting ? Undeliverable : Error)(`The mail server ${server} failed: ${messageOf(error)}`)
  }

  return {
    server,
    verify: () => transport.verify().catch(explain),
    async send({ to, from, subject, html, text, attachments }, id) {
      const address = from.address ?? settings.from?.address
      if (!address) throw new Error("There is no sender. Set email.from.")
      const files = attachments.length > 0 && (await import("./attachments.ts")).fetchAttachments(settings, attachments)
      await transport
        .sendMail({
          ...{ subject, html, text },
          to: { name: "", address: to },
          from: { name: from.name, address },
          attachments: (await files) || [],
          // The same on every try, so that a mailbox can fold a repeat into the first.
          messageId: `<${id}@${address.split("@")[1]}>`,
          // RFC 3834: keeps out-of-office replies away.
          headers: { "Auto-Submitted": "auto-generated" },
        })
        .catch(explain)
    },
  }
}
