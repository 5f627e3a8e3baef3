import type { JsonObject } from "@agent-perks/system"

/** The beginning of a request that was found clean, up to the end of one of its messages. */
export interface CleanPrefix {
  text: string
  /** A short JSON opening that replaces `text`, so that the rest of the body can be parsed without it. */
  stub: string
}

/** Providers put cache markers on the last few messages, so those look different in the next request. */
const CHANGING_MESSAGES = 3

/** Each request repeats the previous one and adds to it. This returns the part that need not be parsed again. */
export function cleanPrefix(text: string, body: JsonObject): CleanPrefix | undefined {
  const key = ["messages", "input", "contents"].find((name) => Array.isArray(body[name]))
  const messages = key ? (body[key] as unknown[]) : []
  if (!key || messages.length <= CHANGING_MESSAGES) return undefined
  // We serialise the end of the body to find where that end starts. A body formatted differently gets no prefix.
  const rest = Object.entries(body).slice(Object.keys(body).indexOf(key) + 1)
  const stub = `{"${key}":[0`
  const end = JSON.stringify({ [key]: [0, ...messages.slice(-CHANGING_MESSAGES)], ...Object.fromEntries(rest) }).slice(
    stub.length,
  )
  return text.endsWith(end) ? { text: text.slice(0, -end.length), stub } : undefined
}

/** If `text` starts with `prefix`, returns the rest of the request as valid JSON. */
export function afterPrefix(text: string, prefix: CleanPrefix): string | undefined {
  return text.slice(0, prefix.text.length) === prefix.text ? prefix.stub + text.slice(prefix.text.length) : undefined
}
