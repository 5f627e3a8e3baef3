import { expect, test } from "bun:test"
import { askedWaitMs } from "./asked-wait.ts"

const NOW = Date.UTC(2026, 0, 1)
const LATER = new Date(NOW + 90_000)
const usedUp = (name, reset) => ({ [name.replace("*", "remaining")]: "0", [name.replace("*", "reset")]: String(reset) })

test.each([
  { "Retry-After": "90" },
  { "retry-after": LATER.toUTCString() },
  { "retry-after-ms": "90000" },
  usedUp("x-ratelimit-*", +LATER / 1000),
  usedUp("X-RateLimit-*", +LATER),
  usedUp("ratelimit-*", 90),
  usedUp("anthropic-ratelimit-tokens-*", LATER.toISOString()),
  { ...usedUp("x-ratelimit-*-tokens", "1m30s"), ...usedUp("x-ratelimit-*-requests", "2s") },
])("%j asks for 90 s, even if our clock is 8 hours ahead", (headers) => {
  expect(askedWaitMs(Object.entries(headers), NOW)).toBe(90_000)
  expect(askedWaitMs(Object.entries({ ...headers, date: new Date(NOW).toUTCString() }), NOW + 8 * 3_600_000)).toBe(
    90_000,
  )
})

test("a limit that is not used up, or a reset that cannot be read, asks for no wait", () => {
  expect(askedWaitMs(Object.entries({ "ratelimit-remaining": "7", "ratelimit-reset": "90" }), NOW)).toBe(0)
  expect(askedWaitMs(Object.entries(usedUp("ratelimit-*", "soon")), NOW)).toBe(0)
})
