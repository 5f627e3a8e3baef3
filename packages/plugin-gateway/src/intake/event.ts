import { dig, messageOf } from "@agent-perks/system"
import { Refusal } from "../job.ts"

/** A verified request, read. */
export interface WebhookEvent {
  /** The sender's id for this delivery. */
  id?: string | null
  /** Each name that `events` may call it by. The first is its `{event_type}`. */
  names: string[]
  payload: unknown
  /** The payload as it was sent, if the sender has it at hand. */
  json?: string
  headers: Headers
  /** Set for a handshake: what to answer in place of a run. */
  answer?: object
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text.startsWith("\uFEFF") ? text.slice(1) : text)
  } catch (error) {
    throw new Refusal(400, `The body is not JSON. ${messageOf(error).slice(0, 200)}`)
  }
}

/**
 * The JSON inside a form body. The bytes decide, not the content type: that is unsigned, and a stranger's `&payload=…`
 * inside signed JSON must not become the event.
 */
export function formPayload(body: Buffer): string | undefined {
  if (body.toString("latin1", 0, 8) !== "payload=") return undefined
  return new URLSearchParams(body.toString()).get("payload") ?? undefined
}

export const jsonOf = (body: Buffer): string => formPayload(body) ?? body.toString()
export const readPayload = (body: Buffer): unknown => parseJson(jsonOf(body))

/** The text or number at a path. */
export function textAt(payload: unknown, ...path: string[]): string | undefined {
  const value = dig(payload, path)
  return typeof value === "string" || typeof value === "number" ? String(value) : undefined
}

export function known(...names: (string | null | undefined)[]): string[] {
  return names.filter((name): name is string => Boolean(name))
}
