import { createHmac, hash, timingSafeEqual } from "node:crypto"
import type { WebhookEvent } from "../event.ts"

export interface Incoming {
  headers: Headers
  body: Buffer
}

export interface Credentials {
  secret: string
  topics: string[]
}

export interface Sender {
  verify(request: Incoming, credentials: Credentials): boolean | Promise<boolean>
  /** Called only after `verify`, and by `perks gateway test`. */
  read(request: Incoming): Omit<WebhookEvent, "headers">
  /** Completes a handshake. */
  confirm?(request: Incoming): Promise<void>
}

const TOLERANCE_SECONDS = 300

export function hmac(key: string | Buffer, body: string | Buffer, prefix = ""): Buffer {
  const mac = createHmac("sha256", key)
  return (prefix ? mac.update(prefix) : mac).update(body).digest()
}

/** Compares in constant time. Returning early on the length is safe, because a signature's length is public. */
export function signatureMatches(given: string, expected: Buffer, encoding: "hex" | "base64" = "hex"): boolean {
  const bytes = Buffer.from(given, encoding)
  return bytes.length === expected.length && timingSafeEqual(bytes, expected)
}

/** Compares hashes in constant time, so that the secret's length is not revealed either. */
export function secretMatches(given: string | null | undefined, secret: string): boolean {
  if (!given) return false
  const expected = hash("sha256", secret, "buffer")
  // Headers are decoded as Latin-1, but a non-ASCII secret is sent as UTF-8, so both readings are tried.
  return [given, Buffer.from(given, "latin1")].some((form) => signatureMatches(hash("sha256", form), expected))
}

export function isFresh(timestamp: string | null | undefined): boolean {
  return /^\d+$/.test(timestamp ?? "") && Math.abs(Date.now() / 1000 - Number(timestamp)) <= TOLERANCE_SECONDS
}
