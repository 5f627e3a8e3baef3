// Lets in only whoever holds the link. The token is in the path, because a cookie would also go to every other port of this machine.

import { randomBytes } from "node:crypto"
import { isToken } from "../http/token.ts"

type Handler = (request: Request) => Response | Promise<Response>

const OPENING_MS = 120_000
/** Any port will do, since a tunnel may change it. Another name is a site that has pointed its own address at this machine. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/

const OWN_FILES = ["style-src", "script-src", "img-src", "connect-src", "form-action"].map((kind) => `${kind} 'self'`)
const HEADERS = {
  "content-security-policy": ["default-src 'none'", ...OWN_FILES, "base-uri 'none'", "frame-ancestors 'none'"].join(
    "; ",
  ),
  // With `no-referrer`, a browser would also leave the `Origin` of our own forms empty.
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "cache-control": "no-store",
}

const newToken = (): string => randomBytes(24).toString("base64url")
const refuse = (status: number, text: string): Response => new Response(`${text}\n`, { status })

/**
 * Puts a site under a secret `path`. Other users of the machine can read the command line that starts a browser, so that gets
 * `openingPath`, which leads there only once.
 */
export function guardSite(site: Handler): { fetch: Handler; path: string; openingPath: string } {
  const [token, opening] = [newToken(), newToken()]
  const path = `/${token}/`
  let opensUntil = performance.now() + OPENING_MS

  function answer(request: Request): Response | Promise<Response> {
    const [host, origin] = [request.headers.get("host") ?? "", request.headers.get("origin")]
    if (!LOOPBACK_HOST.test(host)) return refuse(403, "This page answers only at 127.0.0.1.")
    const onlyReads = request.method === "GET" || request.method === "HEAD"
    if (origin === null ? !onlyReads : origin !== `http://${host}`)
      return refuse(403, "This request comes from another site.")

    const url = new URL(request.url)
    const [, given = "", ...rest] = url.pathname.split("/")
    const opens = isToken(given, opening) && performance.now() < opensUntil
    if (opens) opensUntil = 0
    else if (!isToken(given, token))
      return refuse(401, "Open the link that `perks ui` has printed. It is new at each start.")
    if (opens || rest.length === 0) return new Response(null, { status: 303, headers: { location: path } })
    return site(new Request(`${url.origin}/${rest.join("/")}${url.search}`, request))
  }

  async function guarded(request: Request): Promise<Response> {
    const response = await answer(request)
    for (const [name, value] of Object.entries(HEADERS)) response.headers.set(name, value)
    return response
  }
  return { fetch: guarded, path, openingPath: `/${opening}` }
}
