import { formPayload, known, readPayload, textAt } from "../event.ts"
import { hmac, isFresh, isSecret, isSignature, type Sender } from "./signatures.ts"

export const slack: Sender = {
  verify({ headers, body }, { secret }) {
    const [timestamp, given] = [headers.get("x-slack-request-timestamp"), headers.get("x-slack-signature") ?? ""]
    if (!isFresh(timestamp) || !given.startsWith("v0=")) return false
    return isSignature(given.slice(3), hmac(secret, body, `v0:${timestamp}:`))
  },
  read({ body }) {
    // A slash command is a plain form.
    const isCommand = /^\w+=/.test(body.toString("latin1", 0, 64)) && formPayload(body) === undefined
    const payload = isCommand ? Object.fromEntries(new URLSearchParams(body.toString())) : readPayload(body)
    const type = textAt(payload, "type")
    return {
      payload,
      id: textAt(payload, "event_id") ?? textAt(payload, "trigger_id"),
      names: known(textAt(payload, "event", "type"), type, textAt(payload, "command")),
      answer: type === "url_verification" ? { challenge: textAt(payload, "challenge") } : undefined,
    }
  },
}

export const stripe: Sender = {
  verify({ headers, body }, { secret }) {
    const fields = (headers.get("stripe-signature") ?? "").split(",").map((field) => field.trim().split("="))
    const timestamp = fields.find(([name]) => name === "t")?.[1]
    if (!isFresh(timestamp)) return false
    const expected = hmac(secret, body, `${timestamp}.`)
    return fields.some(([name, given = ""]) => name === "v1" && isSignature(given, expected))
  },
  read({ body }) {
    const payload = readPayload(body)
    return { payload, id: textAt(payload, "id"), names: known(textAt(payload, "type")) }
  },
}

/** An API destination signs nothing. Its connection sends the secret as an API key, or as Basic's password. */
export const eventbridge: Sender = {
  verify({ headers }, { secret }) {
    const [, scheme = "", given = ""] = /^(\w+) (.+)$/.exec(headers.get("authorization") ?? "") ?? []
    const pair = /^basic$/i.test(scheme) ? Buffer.from(given, "base64").toString() : ""
    const offered = [headers.get("x-api-key"), given, pair, pair.slice(pair.indexOf(":") + 1)]
    return offered.some((candidate) => isSecret(candidate, secret))
  },
  read({ body }) {
    const payload = readPayload(body)
    return { payload, id: textAt(payload, "id"), names: known(textAt(payload, "detail-type")) }
  },
}

/** For your own programs, and Linear: the hex HMAC of the body, or of `timestamp.body`. */
export const generic: Sender = {
  verify({ headers, body }, { secret }) {
    const [timed, timestamp] = [headers.get("x-webhook-signature-v2"), headers.get("x-webhook-timestamp")]
    if (timed) return isFresh(timestamp) && isSignature(timed, hmac(secret, body, `${timestamp}.`))
    return isSignature(headers.get("x-webhook-signature") ?? headers.get("linear-signature") ?? "", hmac(secret, body))
  },
  read({ headers, body }) {
    const payload = readPayload(body)
    const id = headers.get("idempotency-key") || headers.get("linear-delivery") || headers.get("x-request-id")
    return { payload, id, names: known(textAt(payload, "event_type"), textAt(payload, "type")) }
  },
}
