import { formPayload, nonEmpty, readPayload, textAt } from "../event.ts"
import { hmac, isFresh, type Sender, secretMatches, signatureMatches } from "./signatures.ts"

export const slack: Sender = {
  verify({ headers, body }, { secret }) {
    const [timestamp, given] = [headers.get("x-slack-request-timestamp"), headers.get("x-slack-signature") ?? ""]
    if (!isFresh(timestamp) || !given.startsWith("v0=")) return false
    return signatureMatches(given.slice(3), hmac(secret, body, `v0:${timestamp}:`))
  },
  read({ body }) {
    // Slack sends a slash command as a plain form, with no JSON in it.
    const isCommand = /^\w+=/.test(body.toString("latin1", 0, 64)) && formPayload(body) === undefined
    const payload = isCommand ? Object.fromEntries(new URLSearchParams(body.toString())) : readPayload(body)
    const type = textAt(payload, "type")
    return {
      payload,
      id: textAt(payload, "event_id") ?? textAt(payload, "trigger_id"),
      names: nonEmpty(textAt(payload, "event", "type"), type, textAt(payload, "command")),
      wants200: isCommand || formPayload(body) !== undefined ? "empty" : "json",
      handshakeResponse: type === "url_verification" ? { challenge: textAt(payload, "challenge") } : undefined,
    }
  },
}

export const stripe: Sender = {
  verify({ headers, body }, { secret }) {
    const fields = (headers.get("stripe-signature") ?? "").split(",").map((field) => field.trim().split("="))
    const timestamp = fields.find(([name]) => name === "t")?.[1]
    if (!isFresh(timestamp)) return false
    const expected = hmac(secret, body, `${timestamp}.`)
    return fields.some(([name, given = ""]) => name === "v1" && signatureMatches(given, expected))
  },
  read({ body }) {
    const payload = readPayload(body)
    return { payload, id: textAt(payload, "id"), names: nonEmpty(textAt(payload, "type")) }
  },
}

/** EventBridge does not sign requests. It sends the secret as an API key, or as the password of Basic auth. */
export const eventbridge: Sender = {
  verify({ headers }, { secret }) {
    const [, scheme = "", given = ""] = /^(\w+) (.+)$/.exec(headers.get("authorization") ?? "") ?? []
    const pair = /^basic$/i.test(scheme) ? Buffer.from(given, "base64").toString() : ""
    const offered = [headers.get("x-api-key"), given, pair, pair.slice(pair.indexOf(":") + 1)]
    return offered.some((candidate) => secretMatches(candidate, secret))
  },
  read({ body }) {
    const payload = readPayload(body)
    return { payload, id: textAt(payload, "id"), names: nonEmpty(textAt(payload, "detail-type")) }
  },
}

const LINEAR_TOLERANCE_MS = 60_000

/** For your own programs, and Linear: the hex HMAC of the body, or of `timestamp.body`. */
export const generic: Sender = {
  verify({ headers, body }, { secret }) {
    const [timed, timestamp] = [headers.get("x-webhook-signature-v2"), headers.get("x-webhook-timestamp")]
    if (timed) return isFresh(timestamp) && signatureMatches(timed, hmac(secret, body, `${timestamp}.`))
    const given = headers.get("x-webhook-signature") ?? headers.get("linear-signature") ?? ""
    if (!signatureMatches(given, hmac(secret, body))) return false
    // The time is looked for under either header, or a captured request of Linear's could be sent again under the other.
    const sentAt = body.includes('"webhookTimestamp"') ? textAt(readPayload(body), "webhookTimestamp") : undefined
    return sentAt === undefined || Math.abs(Date.now() - Number(sentAt)) <= LINEAR_TOLERANCE_MS
  },
  read({ headers, body }) {
    const payload = readPayload(body)
    const id = headers.get("idempotency-key") || headers.get("linear-delivery") || headers.get("x-request-id")
    const names = nonEmpty(textAt(payload, "event_type"), textAt(payload, "type"))
    return { payload, id, names, wants200: headers.has("linear-signature") ? "json" : undefined }
  },
}
