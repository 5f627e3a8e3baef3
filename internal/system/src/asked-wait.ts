import { parseDuration } from "./duration.ts"

/** A reset is given as seconds from now, as a Unix time in seconds or milliseconds, as a date, or as a span such as `6m0s`. */
function msUntil(text: string | undefined, now: number): number {
  if (!text) return 0
  const number = Number(text)
  if (Number.isNaN(number)) return parseDuration(text) ?? (Date.parse(text) - now || 0)
  return number > 1e12 ? number - now : number > 1e9 ? number * 1000 - now : number * 1000
}

/** How long a response's headers ask us to wait: `Retry-After`, or else the last reset among the rate limits that are used up. */
export function askedWaitMs(given: Iterable<[string, string]>, localNow: number): number {
  const headers = new Map([...given].map(([name, value]) => [name.toLowerCase(), value]))
  // The server's times are on its own clock, which ours may not agree with.
  const now = Date.parse(headers.get("date") ?? "") || localNow
  const resets = [...headers]
    .filter(([name, value]) => /rate-?limit.*-remaining/.test(name) && value === "0")
    .map(([name]) => msUntil(headers.get(name.replace("remaining", "reset")), now))
  const after = Number(headers.get("retry-after-ms")) || msUntil(headers.get("retry-after"), now)
  return after > 0 ? after : Math.max(0, ...resets)
}
