import { createPublicKey, verify } from "node:crypto"
import { nonEmpty, readPayload, textAt } from "../event.ts"
import { hmac, isFresh, type Sender, signatureMatches } from "./signatures.ts"

/** Decodes a Standard Webhooks secret, which is base64, unlike Stripe's `whsec_`. Too short a key is rejected. */
export function standardKey(secret: string): Buffer | undefined {
  const [, kind, encoded = ""] = /^(?:wh(sec|pk)_)?([A-Za-z0-9+/]+=*)$/.exec(secret) ?? []
  const key = Buffer.from(encoded, "base64")
  return (kind === "pk" ? key.length === 32 : key.length >= 16) ? key : undefined
}

const header = (headers: Headers, name: string): string | null =>
  headers.get(`webhook-${name}`) ?? headers.get(`svix-${name}`)

export const standard: Sender = {
  verify({ headers, body }, { secret }) {
    const [id, timestamp, key] = [header(headers, "id"), header(headers, "timestamp"), standardKey(secret)]
    if (!id || !key || !isFresh(timestamp)) return false
    const prefix = `${id}.${timestamp}.`
    const given = (version: string): string[] =>
      (header(headers, "signature") ?? "")
        .split(" ", 10)
        .flatMap((entry) => (entry.startsWith(version) ? entry.slice(version.length) : []))
    if (!secret.startsWith("whpk_")) {
      const expected = hmac(key, body, prefix)
      return given("v1,").some((signature) => signatureMatches(signature, expected, "base64"))
    }
    const publicKey = createPublicKey({
      format: "jwk",
      key: { kty: "OKP", crv: "Ed25519", x: key.toString("base64url") },
    })
    const signed = Buffer.concat([Buffer.from(prefix), body])
    return given("v1a,").some((signature) => verify(null, signed, publicKey, Buffer.from(signature, "base64")))
  },
  read({ headers, body }) {
    const payload = readPayload(body)
    return {
      payload,
      id: header(headers, "id"),
      names: nonEmpty(textAt(payload, "type"), textAt(payload, "event_type")),
    }
  },
}
