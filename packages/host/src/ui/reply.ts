// The form that answers a run, with the comments on its lines, and the one reply that those become.

import type { Ledger, Row } from "@agent-perks/ledger"
import { messageOf } from "@agent-perks/system"
import { dollarsFlag, secondsFlag } from "@agent-perks/system/flags"
import { html } from "hono/html"
import { z } from "zod"
import { replyTo } from "../runs/actions.ts"
import { hiddenFields, type View } from "./parts.ts"

/** A reply travels on a command line, and Windows has the shortest. */
const MAX_REPLY_CHARACTERS = 20_000
const QUOTED_CHARACTERS = 300

const commentsSchema = z.array(
  z.object({ path: z.string(), line: z.int(), isOld: z.boolean(), code: z.string(), text: z.string() }),
)

export function replyText(form: URLSearchParams): string {
  const comments = commentsSchema.parse(JSON.parse(form.get("comments") || "[]")).filter(({ text }) => text.trim())
  const lines = comments.map(
    ({ path, line, isOld, code, text }) =>
      `${path}, line ${line}${isOld ? " of the old version" : ""}:\n> ${code.slice(0, QUOTED_CHARACTERS)}\n${text.trim()}`,
  )
  const parts = [form.get("text")?.trim(), lines.length > 0 && "My comments on the change:", ...lines]
  const text = parts.filter(Boolean).join("\n\n").replaceAll("\r\n", "\n")
  if (text.length > MAX_REPLY_CHARACTERS)
    throw new Error(`A reply may have ${MAX_REPLY_CHARACTERS} characters, with its comments.`)
  return text
}

export const limitFields = (cap: string): View =>
  html`<details class="limits"><summary>Other limits</summary><div class="inline">
    <label>${cap} <input name="max-cost" type="number" min="0.01" step="any"></label>
    <label>Time <input name="timeout" placeholder="90m or 8h"></label>
  </div></details>`

/** The flags for the limits that a form has been given. */
export function limitFlags(form: URLSearchParams): string[] {
  return Object.entries({ "max-cost": dollarsFlag, timeout: secondsFlag }).flatMap(([name, parse]) => {
    const value = form.get(name)?.trim()
    return value && parse(value) ? `--${name}=${value}` : []
  })
}

/** The form, or else why there can be no reply. The browser keeps what is typed, and the comments, under the name `draft`. */
export function replyForm(ledger: Ledger, row: Row, draft: string, isDue: boolean): View {
  try {
    replyTo(ledger, row, "A reply")
  } catch (error) {
    return html`<p class="quiet">${messageOf(error)}</p>`
  }
  const grants = (row.details.wanted ?? []).map(
    (grant, index) =>
      html`<label class="grant"><input type="checkbox" name="allow" value="${index}"> Allow <code>${grant}</code></label>`,
  )
  return html`<form id="reply-${draft}" class="reply" method="post" action="act" data-draft="${draft}">${hiddenFields({ id: row.id, draft })}
    <ul class="drafts" data-own></ul>
    <textarea name="text" rows="3" maxlength="${MAX_REPLY_CHARACTERS}" aria-label="Your reply" placeholder="The agent goes on from here, with the same limits."></textarea>
    ${grants}${limitFields("Spending cap, in dollars")}<button class="${isDue ? "primary" : ""}" name="action" value="reply">Send and go on</button>
  </form>`
}
