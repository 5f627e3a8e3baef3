// What a failed model request says about its provider. Both lines' errors and the providers' own answers are read here.

import { askedWaitMs, dig, messageOf, oneLine, parseDuration } from "@agent-perks/system"
import { isAbort, type TurnError } from "./events.ts"

export interface Trouble {
  /**
   * `outage`: it is down, overloaded or silent. `rate-limit`: it wants fewer requests. `quota`: a period's allowance is spent.
   * Those three pass with time. `no-credit` and `auth` need a person, and `refused` is about the request itself.
   */
  kind: "outage" | "rate-limit" | "quota" | "no-credit" | "auth" | "refused"
  message: string
  /** How long the provider has asked us to wait. */
  waitMs?: number
}

const NO_CREDIT =
  /insufficient[_ ](quota|balance|credits|funds)|exceeded_current_quota_error|check your plan and billing details\. For more information on this error, read the docs|credit balance is too low/i
const QUOTA = /quota|usage.?limit/i
const RATE_LIMIT = /rate.?limit|limit (reached|exceeded)|too many requests/i
/** Google answers a wrong key with 400 and AWS with 403, which others use for a request that they will not serve. */
const WRONG_KEY = /api.?key.{0,20}(invalid|not valid|expired)|(invalid|incorrect).{0,5}api.?key|security token/i
/** An error with no status is a broken connection, or comes from inside a stream. */
const BROKEN =
  /overloaded|unavailable|(internal|server).error|(unable to|cannot) connect|connection.?(refused|reset|closed|lost|error)|socket|timed out|ECONN|ENOTFOUND|EAI_AGAIN|getaddrinfo/i

function askedWait({ responseHeaders = {} }: NonNullable<TurnError["data"]>, said: string, now: number): number {
  const inBody = (name: string): number => Number(new RegExp(`"${name}"\\s*:\\s*"?([\\d.]+)`).exec(said)?.[1]) * 1000
  const inWords = /(?:try again|retry|resets?) (?:in|after) ((?:[\d.]+(?:ms|[hms]))+)\b/i.exec(said)?.[1] ?? ""
  return (
    askedWaitMs(Object.entries(responseHeaders), now) ||
    inBody("resets_in_seconds") ||
    inBody("resets_at") - now ||
    inBody("retryDelay") ||
    (parseDuration(inWords) ?? 0)
  )
}

function kindOf({ name, data = {} }: TurnError, said: string, hasWait: boolean): Trouble["kind"] | undefined {
  const { statusCode = 0, message = "", isRetryable } = data
  // OpenCode 2 gives an error from inside a stream the status with which that began.
  const status = statusCode >= 400 ? statusCode : undefined
  if (NO_CREDIT.test(said)) return "no-credit"
  // "Payment required" is worth a wait only if the provider says when its quota is renewed.
  if (status === 402) return hasWait ? "quota" : "no-credit"
  if (status === 401 || (status ? status < 429 && WRONG_KEY.test(said) : name === "ProviderAuthError")) return "auth"
  if (status && (status >= 500 || status === 408)) return "outage"
  if (status === 429) return QUOTA.test(said) ? "quota" : "rate-limit"
  if (QUOTA.test(message)) return "quota"
  // A 400 or 413 that speaks of a limit is about the request's size, which no wait changes.
  if (status) return status === 403 && RATE_LIMIT.test(message) ? "rate-limit" : "refused"
  if (RATE_LIMIT.test(message)) return "rate-limit"
  return isRetryable || BROKEN.test(message) ? "outage" : undefined
}

/** There is none for an error that is not the provider's. `now` is the calendar's time. */
export function troubleOf(error: TurnError, now: number): Trouble | undefined {
  if (isAbort(error) || error.name === "ContextOverflowError") return undefined
  const { data = {} } = error
  const said = `${data.message} ${data.responseBody}`
  const waitMs = askedWait(data, said, now)
  const kind = kindOf(error, said, waitMs > 0)
  return kind && { kind, message: oneLine(data.message ?? messageOf(error), 500), ...(waitMs > 0 && { waitMs }) }
}

function messageIn(body: string): string | undefined {
  try {
    const json: unknown = [JSON.parse(body)].flat()[0]
    const found = [["error", "message"], ["error"], ["message"], ["detail"]].map((path) => dig(json, path))
    return found.find((text) => typeof text === "string")
  } catch {
    // A proxy answers with a page of HTML, of which the status says enough.
    return undefined
  }
}

/** The error that OpenCode will make of a provider's answer. */
export function errorIn({ status, headers }: Response, body: string): TurnError {
  const message = messageIn(body) ?? `The provider answered ${status}.`
  return {
    name: "APIError",
    data: { message, statusCode: status, responseHeaders: Object.fromEntries(headers), responseBody: body },
  }
}

/** The same answer, but one that both lines retry without a wait of their own, so that the next request can be held instead. */
export function withoutWait(response: Response, body: string): Response {
  const headers = new Headers(response.headers)
  for (const name of ["retry-after", "content-encoding", "content-length"]) headers.delete(name)
  headers.set("retry-after-ms", "1")
  return new Response(body, { status: response.status, statusText: response.statusText, headers })
}

/** Passes a response on, and breaks its stream as a lost connection would if nothing arrives for `limitMs`. Both lines retry that. */
export function cutWhenSilent(
  response: Response,
  limitMs: number,
  on: { reading(isReading: boolean): void; cut(): void },
): Response {
  const reader = response.body?.getReader()
  if (!reader) return response
  const body = new ReadableStream({
    async pull(output) {
      let isCut = false
      const timer = setTimeout(() => {
        isCut = true
        on.cut()
        output.error(Object.assign(new Error("The stream timed out."), { code: "ECONNRESET" }))
        reader.cancel().catch(() => {})
      }, limitMs)
      on.reading(true)
      const { done, value } = await reader.read().finally(() => {
        clearTimeout(timer)
        on.reading(false)
      })
      if (isCut) return
      if (done) output.close()
      else output.enqueue(value)
    },
    cancel: (reason) => reader.cancel(reason),
  })
  return new Response(body, response)
}
