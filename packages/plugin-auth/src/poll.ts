import { setTimeout as sleep } from "node:timers/promises"
import { type JsonResponse, parseSeconds, UnavailableError } from "./http.ts"

export interface Polling {
  intervalSeconds: number
  /** How long the user's code is valid. */
  expiresInSeconds: number
  signal: AbortSignal
  request(): Promise<JsonResponse>
  isPending(response: JsonResponse): boolean
}

/** Polls a device login until the server grants or denies it (RFC 8628, section 3.5). */
export async function poll({
  intervalSeconds,
  expiresInSeconds,
  signal,
  request,
  isPending,
}: Polling): Promise<JsonResponse> {
  const expires = Date.now() + expiresInSeconds * 1000
  let interval = intervalSeconds
  let lastFailure = ""
  while (true) {
    await sleep(Math.max(0, Math.min(interval * 1000, expires - Date.now())), undefined, { signal })
    if (Date.now() >= expires) throw new Error(`the code expired${lastFailure}. Start again`)
    try {
      const response = await request()
      lastFailure = ""
      if (response.body.error === "slow_down") {
        const requested = parseSeconds(response.body.interval, 0)
        interval = requested > interval ? requested : interval + 5
      } else if (!isPending(response)) return response
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error
      lastFailure = ` (${error.message})`
      interval *= 2
    }
  }
}
