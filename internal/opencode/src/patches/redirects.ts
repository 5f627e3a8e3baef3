// `webfetch` and the `fetch` of `execute` follow redirects, so a host that is allowed could send them on to one that is not.

import { sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import { type Layer, patchEffectFetch, patchFetch, type Send } from "./fetch.ts"
import type { FiberPrototype } from "./fibers.ts"

type CheckUrl = (url: string) => void

const MAX_REDIRECTS = 20
const MAX_EXPECTED = 1000

async function follow(send: Send, first: string, given: RequestInit, check: CheckUrl): Promise<Response> {
  let [url, init] = [first, given]
  for (let count = 0; count <= MAX_REDIRECTS; count++) {
    const response = await send(url, { ...init, redirect: "manual" })
    const location = [301, 302, 303, 307, 308].includes(response.status) && response.headers.get("location")
    if (!location) return response
    await response.body?.cancel()
    const next = new URL(location, url)
    check(next.href)
    const headers = new Headers(init.headers)
    if (next.origin !== new URL(url).origin) for (const name of ["authorization", "cookie"]) headers.delete(name)
    init = response.status >= 307 ? { ...init, headers } : { ...init, headers, method: "GET", body: undefined }
    url = next.href
  }
  throw new Error(`${first} redirects too often.`)
}

/** The addresses that a tool is about to fetch, each with the check for where it may lead. */
const expected = sharedState(WHOLE_PROCESS, "expected fetches", () => new Map<string, CheckUrl>())

const redirects: Layer = (send, input, init) => {
  const url = input instanceof Request || init?.redirect === "manual" ? undefined : URL.parse(input)?.href
  const check = url && expected.get(url)
  return check ? follow(send, url, init ?? {}, check) : send(input, init)
}

/** Checks an address that a tool is about to fetch, and has each redirect from it checked too. */
export function expectFetch(url: string, check: CheckUrl, fibers: FiberPrototype | undefined): void {
  check(url)
  if (!fibers) throw new Error("Not fetched: the sandbox cannot check redirects in this version of OpenCode.")
  // `execute` calls the global `fetch`, and `webfetch` the one that Effect remembers.
  patchFetch({ redirects })
  patchEffectFetch(fibers, { redirects })
  const { href } = new URL(url)
  expected.delete(href)
  expected.set(href, check)
  if (expected.size > MAX_EXPECTED) expected.delete(expected.keys().next().value as string)
}

export function forgetFetches(check: CheckUrl): void {
  for (const [url, owner] of expected) if (owner === check) expected.delete(url)
}
