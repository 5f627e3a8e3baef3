// Both lines report a request's cost only when the tools that its reply called have ended, and not at all if they are killed first.
// So each reply is priced as it passes through `fetch`, and that figure is corrected when OpenCode's own arrives.

import type { Event, HookInput } from "@agent-perks/core"
import { type JsonObject, sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import { AGENTS } from "./agents.ts"
import { finishedCall, type Spending, sessionOf, spentBy } from "./events.ts"
import { costOf, type Prices, usageIn } from "./reply-cost.ts"
import { framingOf, serverSentEvents } from "./v2/framing.ts"

/** Names a request for the wrapper on `fetch`. It stays on the request, because Bedrock's signature covers it. */
const HEADER = "x-perks-call"

/** After this long, a request no longer counts as under way. It may have hung, or taken a transport other than `fetch`. */
const LONGEST_REPLY_MS = 120_000

interface Call {
  sessionID: string
  /** Reads the answer to one try, and returns it unchanged. */
  follow(answer: Promise<Response>): Promise<Response>
  startedAt: number
}

/** A reply whose cost OpenCode has yet to report. */
interface Reply extends Spending {
  isReported?: boolean
}

function wrapFetch(): Map<string, Call> {
  const calls = new Map<string, Call>()
  globalThis.fetch = new Proxy(globalThis.fetch, {
    apply(send, _, [input, init]: Parameters<typeof fetch>) {
      const call = calls.get(new Headers(init?.headers ?? (input as Request).headers).get(HEADER) ?? "")
      return call ? call.follow(send(input, init)) : send(input, init)
    },
  })
  return calls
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
  readonly #calls = sharedState(WHOLE_PROCESS, "metered requests", wrapFetch)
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
  onRequest(request: HookInput<"chat.headers"> & { kind?: string }, headers: Record<string, string>): void {
    const { sessionID, agent, model, kind } = request
    const isStep = kind ? kind === "primary" : agent !== AGENTS.title
    // OpenCode 2 has these in the session's total at once. Nothing reports its `generate`, or a title on OpenCode 1.
    const isSideCall = kind === "title" || kind === "compaction"
    const id = crypto.randomUUID()
    const end = (): void => void this.#underWay.delete(call)
    const follow: Call["follow"] = async (answer) => {
      const response = await answer.catch((error) => {
        end()
        throw error
      })
      if (!response.ok || !response.body) {
        end()
        return response
      }
      this.#calls.delete(id)
      const reply: Reply = { cost: 0, tokens: 0, isReported: isSideCall }
      if (isStep) this.#unreported.set(sessionID, [...(this.#unreported.get(sessionID) ?? []), reply])
      return watchUsage(response, (usage) => this.#charge(reply, costOf(usage, model.cost as Prices)), end)
    }
    const call = { sessionID, follow, startedAt: performance.now() }
    headers[HEADER] = id
    this.#calls.set(id, call)
    this.#underWay.add(call)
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
