// Both lines report a request's cost only when the tools that its reply called have ended, and not at all if they are killed first.
// So each reply is priced as it passes, and that figure is corrected when OpenCode's own arrives.

import type { Event, HookInput } from "@agent-perks/core"
import type { JsonObject } from "@agent-perks/system"
import { kindOf } from "./agents.ts"
import { finishedCall, type Spending, sessionOf, spentBy } from "./events.ts"
import { costOf, type Prices, usageIn } from "./reply-cost.ts"
import type { RequestWatcher } from "./types.ts"
import { framingOf, serverSentEvents } from "./v2/framing.ts"

/** After this long, a request no longer counts as under way. It may have hung, or taken a transport other than `fetch`. */
const LONGEST_REPLY_MS = 120_000

interface Call {
  sessionID: string
  prices: Prices
  /** Whether OpenCode reports its cost with a step, reports it at once with the session's total, or never does. */
  report: "step" | "total" | "never"
  startedAt: number
}

/** A reply whose cost OpenCode has yet to report. */
interface Reply extends Spending {
  isReported?: boolean
}

/** Passes a response on, and calls `onUsage` with all the counts so far whenever an event brings some. */
function watchUsage(response: Response, onUsage: (usage: JsonObject) => void, onEnd: () => void): Response {
  const copy = new TransformStream()
  const writer = copy.writable.getWriter()
  const { readable, writable } = new TransformStream({
    transform(chunk, output) {
      writer.write(chunk).catch(() => {})
      output.enqueue(chunk)
    },
  })
  // OpenCode sees a broken stream for itself, and reports the cost of one that cannot be read here.
  void response.body
    ?.pipeTo(writable)
    .finally(() => writer.close())
    .catch(() => {})
  async function read(): Promise<void> {
    const usage = {}
    const framing = framingOf(response.headers.get("content-type") ?? "") ?? serverSentEvents
    for await (const { data } of framing.decode(copy.readable)) {
      const counts = usageIn(data)
      if (counts) onUsage(Object.assign(usage, counts))
    }
  }
  void read()
    .catch(() => {})
    .then(onEnd)
  return new Response(readable, response)
}

/** Tells what a private host's model requests cost, as soon as that is known. A correction can be negative. */
export class RequestMeter {
  /** The newest request of each session and kind. */
  readonly #calls = new Map<string, Call>()
  readonly #underWay = new Set<Call>()
  /** For each session, oldest first. One that was cut off is never reported, and stays charged. */
  readonly #unreported = new Map<string, Reply[]>()
  readonly #onSpent: (spent: Spending) => void
  #dearest = 0

  constructor(onSpent: (spent: Spending) => void) {
    this.#onSpent = onSpent
  }

  /** What the replies that other sessions are waiting for will cost, if each is as dear as the dearest so far. */
  expectedBesides(sessionID: string): number {
    const since = performance.now() - LONGEST_REPLY_MS
    return (
      [...this.#underWay].filter((call) => call.sessionID !== sessionID && call.startedAt > since).length *
      this.#dearest
    )
  }

  /** Call this in `chat.headers`, for a request that is going to be sent. Only OpenCode 2's adapter gives a `kind`. */
  onRequest(request: HookInput<"chat.headers"> & { kind?: string }): void {
    const { sessionID, model, kind } = request
    const key = sessionID + kindOf(request)
    const report =
      kindOf(request) === "primary" ? "step" : kind === "title" || kind === "compaction" ? "total" : "never"
    const call: Call = { sessionID, report, prices: model.cost as Prices, startedAt: performance.now() }
    // OpenCode 2 does not tell of a request that got no answer, but tries it again.
    this.#underWay.delete(this.#calls.get(key) as Call)
    this.#calls.set(key, call)
    this.#underWay.add(call)
  }

  /** Give this to `onModelRequest`. */
  readonly follow: NonNullable<RequestWatcher["follow"]> = async ({ sessionID, kind }, answer) => {
    const call = this.#calls.get(sessionID + kind)
    if (!call) return answer
    const end = (): void => void this.#underWay.delete(call)
    const response = await answer.catch((error) => {
      end()
      throw error
    })
    if (!response.ok || !response.body) {
      end()
      return response
    }
    const reply: Reply = { cost: 0, tokens: 0, isReported: call.report === "total" }
    if (call.report === "step") this.#unreported.set(sessionID, [...(this.#unreported.get(sessionID) ?? []), reply])
    return watchUsage(response, (usage) => this.#charge(reply, costOf(usage, call.prices)), end)
  }

  onEvent(event: Event): void {
    const [sessionID = "", spent] = [sessionOf(event), spentBy(event)]
    if (event.type === "session.idle")
      for (const call of this.#underWay) if (call.sessionID === sessionID) this.#underWay.delete(call)
    if (!spent) return
    // If this event is so late that the next reply has begun, the two replies trade places, which leaves the sum right.
    const reply: Reply = (finishedCall(event) && this.#unreported.get(sessionID)?.pop()) ?? { cost: 0, tokens: 0 }
    this.#charge(reply, spent)
    reply.isReported = true
  }

  /** Charges the difference from what this reply has been charged so far. */
  #charge(reply: Reply, { cost, tokens }: Spending): void {
    if (reply.isReported) return
    const difference = { cost: cost - reply.cost, tokens: tokens - reply.tokens }
    Object.assign(reply, { cost, tokens })
    this.#dearest = Math.max(this.#dearest, cost)
    this.#onSpent(difference)
  }
}
