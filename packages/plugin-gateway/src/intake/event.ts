import { dig, messageOf } from "@agent-perks/system"
import { HttpError } from "../delivery.ts"
import { parseExact, unwrap } from "./exact-json.ts"

/** A request that has been verified and parsed. */
export interface WebhookEvent {
  /** The sender's id for this delivery. */
  id?: string | null
  /** The names that a route's `events` can match. The first is the value of `{event_type}`. */
  names: string[]
  payload: unknown
  /** The payload's original JSON text, if available. It saves serialising the payload again. */
  json?: string
  headers: Headers
  /** The response to a handshake request. If it is set, nothing is queued. */
  handshakeResponse?: object
  /** Set if the sender takes only 200 for success. It is `empty` if a body would be shown to a person. */
  wants200?: "json" | "empty"
}

export function parseJson(text: string): unknown {
  try {
    return parseExact(text.startsWith("\uFEFF") ? text.slice(1) : text)
  } catch (error) {
    throw new HttpError(400, `The body is not JSON. ${messageOf(error).slice(0, 200)}`)
  }
}

/**
 * The JSON inside a form body. A form is recognised by its first bytes, because the content type is not signed:
 * otherwise an attacker's `&payload=…` inside signed JSON could be resent as a form and become the event.
 */
export function formPayload(body: Buffer): string | undefined {
  if (body.toString("latin1", 0, 8) !== "payload=") return undefined
  return new URLSearchParams(body.toString()).get("payload") ?? undefined
}

export const jsonOf = (body: Buffer): string => formPayload(body) ?? body.toString()
export const readPayload = (body: Buffer): unknown => parseJson(jsonOf(body))

/** The text or number at a path. */
export function textAt(payload: unknown, ...path: string[]): string | undefined {
  const value = unwrap(dig(payload, path))
  return typeof value === "string" || typeof value === "number" ? String(value) : undefined
}

export function nonEmpty(...names: (string | null | undefined)[]): string[] {
  return names.filter((name): name is string => Boolean(name))
}
