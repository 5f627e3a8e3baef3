// What Perks writes into the parts of a message, and reads back from them.

import { SECOND_NAME_PREFIX as PREFIX } from "@agent-perks/config/task"
import type { Part, TextPart } from "@opencode-ai/sdk"

/**
 * Who wrote a text part of a user message. `user`: a person, now or as a job's or route's own prompt. `perks`: we did, as
 * a continuation or a command's answer. `outside`: a stranger or a program, as a webhook's payload or a gate's output.
 */
export type Author = "user" | "perks" | "outside"

/** The `metadata` for a text part that is not the user's own words. OpenCode stores it with the part. */
export function writtenBy(author: Exclude<Author, "user">): { perksAuthor: Author } {
  return { perksAuthor: author }
}

export function authorOf(part: { metadata?: Record<string, unknown> }): Author {
  const marked = part.metadata?.perksAuthor
  return marked === "perks" || marked === "outside" ? marked : "user"
}

/** Whether a message is only a note that we showed the user, and not a prompt. */
export function isNote(parts: Part[]): boolean {
  return parts.length > 0 && parts.every((part) => part.type === "text" && part.ignored && authorOf(part) === "perks")
}

/** A text part that runs one of our commands when sent as a prompt. Text alone never does, whatever it says. */
export function commandPart(typed: string, args: string): Pick<TextPart, "type" | "text" | "metadata"> {
  const name = typed.startsWith(PREFIX) ? typed.slice(PREFIX.length) : typed
  return { type: "text", text: `/${typed} ${args}`.trim(), metadata: { perksCommand: { name, args } } }
}

export function commandOf(parts: Part[]): { name: string; args: string } | undefined {
  const tagged = parts.find((part) => part.type === "text" && part.metadata?.perksCommand) as TextPart | undefined
  return tagged?.metadata?.perksCommand as { name: string; args: string } | undefined
}

let idsMade = 0

/** An id in OpenCode's format, which sorts after those that OpenCode has made so far. */
export function newID(prefix: "prt" | "per" | "ses"): string {
  const time = BigInt.asUintN(48, BigInt(Date.now() + 1) * 4096n + BigInt(idsMade++ % 4096))
  return `${prefix}_${time.toString(16).padStart(12, "0")}${crypto.randomUUID().replaceAll("-", "").slice(0, 14)}`
}
