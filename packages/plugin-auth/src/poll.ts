import { setTimeout as sleep } from "node:timers/promises"
import { type Answer, seconds, Unavailable } from "./http.ts"

export interface Polling {
  intervalSeconds: number
  /** How long the user's code is good for. */
  expiresInSeconds: number
  signal: AbortSignal
  ask(): Promise<Answer>
  isPending(answer: Answer): boolean
}

/** Polls a device login until the server gives a final answer, good or bad (RFC 8628, section 3.5). */
export async function poll({ intervalSeconds, expiresInSeconds, signal, ask, isPending }: Polling): Promise<Answer> {
  const expires = Date.now() + expiresInSeconds * 1000
  let interval = intervalSeconds
  let trouble = ""
  while (true) {
    await sleep(Math.max(0, Math.min(interval * 1000, expires - Date.now())), undefined, { signal })
    if (Date.now() >= expires) throw new Error(`the code expired${trouble}. Start again`)
    try {
      const answer = await ask()
      trouble = ""
      if (answer.body.error === "slow_down") {
        const asked = seconds(answer.body.interval, 0)
        interval = asked > interval ? asked : interval + 5
      } else if (!isPending(answer)) return answer
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error
      trouble = ` (${error.message})`
      interval *= 2
    }
  }
}
