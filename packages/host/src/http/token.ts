import { createHash, timingSafeEqual } from "node:crypto"
import { failure } from "./routes.ts"

type Handler = (request: Request) => Promise<Response>

/** `timingSafeEqual` needs inputs of one length, so digests are compared. */
const digest = (text: string): Buffer => createHash("sha256").update(text).digest()

export const isToken = (given: string, token: string): boolean => timingSafeEqual(digest(given), digest(token))

/** Answers 401, before any of the body is read, unless a request carries the token. */
export function requireToken(token: string, handler: Handler): Handler {
  return async function authenticated(request) {
    const given = /^Bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "")?.[1] ?? ""
    if (isToken(given, token)) return handler(request)
    return failure(401, "Send the token of perks serve as: Authorization: Bearer <token>", {
      "www-authenticate": "Bearer",
    })
  }
}
