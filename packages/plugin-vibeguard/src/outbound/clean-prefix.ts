import type { JsonObject } from "@agent-perks/system"

/** The beginning of a request that was found clean, up to the end of one of its messages. */
export interface CleanPrefix {
  text: string
  /** Opens the same list as `text` does, with one item that holds nothing. */
  stub: string
}

/** Providers mark the last messages for caching, so those come back changed. */
const UNSETTLED = 3

/** Each request repeats the one before and adds to it. This is the part that need not be parsed again. */
export function cleanPrefix(text: string, body: JsonObject): CleanPrefix | undefined {
  const key = ["messages", "input", "contents"].find((name) => Array.isArray(body[name]))
  const messages = key ? (body[key] as unknown[]) : []
  if (!key || messages.length <= UNSETTLED) return undefined
  // The end of the body is written again to learn where it starts. A body written in another style has no prefix.
  const rest = Object.entries(body).slice(Object.keys(body).indexOf(key) + 1)
  const stub = `{"${key}":[0`
  const end = JSON.stringify({ [key]: [0, ...messages.slice(-UNSETTLED)], ...Object.fromEntries(rest) }).slice(
    stub.length,
  )
  return text.endsWith(end) ? { text: text.slice(0, -end.length), stub } : undefined
}

/** The request less its known beginning, as JSON, if it does begin so. */
export function afterPrefix(text: string, prefix: CleanPrefix): string | undefined {
  return text.slice(0, prefix.text.length) === prefix.text ? prefix.stub + text.slice(prefix.text.length) : undefined
}
