import type { Event } from "@agent-perks/core"
import { finishedCall } from "@agent-perks/opencode"
import type { ToolPart } from "@opencode-ai/sdk"
import { digest, digestCall } from "./digest.ts"
import type { Stop } from "./task.ts"

const MAX_REPEATS = 10
const MAX_IDLE_REQUESTS = 12
const MAX_IDLE_COMPACTIONS = 3

/** Waiting for something slow is honest work, so this many waits in a row are allowed with nothing new between them. */
const MAX_WAITS = 120
const WAITING_CALL = /\b(sleep|wait|watch|poll)\b/i
const SHORTEST_WAIT_MS = 500
/** The host has backed off this far only if the provider is down, and a request that fails costs nothing. */
const LONG_RETRY_MS = 20_000

/** Sets the digest of a reply apart from that of a call. A summary is a reply too, and is no sign of new work. */
const REPLY = "reply "

const stalled = (reason: string): Stop => ({ outcome: "stalled", reason })

/**
 * Notices a turn of one session that will never end by itself. Progress is a tool call or result that is new since the last
 * compaction, or a new reply that the model finished.
 */
export class StallDetector {
  /** What has been seen since the last compaction, with how often since the last progress. */
  #seen = new Map<string, { progress: number; count: number }>()
  readonly #beforeCompaction = new Set<string>()
  /** When each tool call began. One that has ended is kept as `undefined`, since the host may report it again. */
  readonly #began = new Map<string, number | undefined>()
  #progress = 0
  #requests = 0
  #repeats = 0
  #waits = 0
  #idleCompactions = 0
  #text = ""
  #retriedAt: number | undefined

  onEvent(event: Event, now: number): void {
    if (event.type === "session.idle") {
      this.#restart()
      this.#waits = 0
      this.#began.clear()
    }
    if (event.type === "session.compacted") this.#compacted()
    if (event.type === "session.status" && event.properties.status.type === "retry") this.#retriedAt = now
    if (event.type !== "message.part.updated") return
    const { part } = event.properties
    if (part.type === "tool") this.#onCall(part, now)
    if (part.type === "text" && part.time?.end) this.#text = part.text
    const call = finishedCall(event)
    if (call?.reason === "stop" && this.#text) this.#see(REPLY + digest(this.#text))
    if (call || part.type === "tool") this.#text = ""
  }

  /** Keeps the next compaction, which we asked for, from counting as a sign of a stall. */
  expectCompaction(): void {
    this.#idleCompactions = -1
  }

  /** Counts a model request that is about to start, and says if it should not. A retry that a run waits for is not counted. */
  onRequest(now: number, isRetry = false): Stop | undefined {
    if (isRetry) return undefined
    if (now - (this.#retriedAt ?? now) >= LONG_RETRY_MS) this.#waited()
    this.#retriedAt = undefined
    if (this.#repeats >= MAX_REPEATS)
      return stalled(`The same tool call gave the same result ${this.#repeats} times, with nothing new between.`)
    if (this.#idleCompactions >= MAX_IDLE_COMPACTIONS)
      return stalled(`The session was compacted ${this.#idleCompactions} times with no new work between.`)
    if (this.#requests++ < MAX_IDLE_REQUESTS) return undefined
    return stalled(`${MAX_IDLE_REQUESTS} model requests in a row brought no new tool call and no finished reply.`)
  }

  #restart(): void {
    this.#progress++
    this.#requests = 0
    this.#repeats = 0
  }

  #waited(): void {
    if (this.#waits++ < MAX_WAITS) this.#restart()
  }

  /** Returns how often this has been seen since the last progress, which it is itself if it is new. */
  #see(signature: string): number {
    const last = this.#seen.get(signature)
    if (!last) {
      this.#restart()
      this.#waits = 0
    }
    const count = last?.progress === this.#progress ? last.count + 1 : 1
    this.#seen.set(signature, { progress: this.#progress, count })
    return count
  }

  #onCall(part: ToolPart, now: number): void {
    if (!this.#began.has(part.id)) this.#began.set(part.id, now)
    const began = this.#began.get(part.id)
    const signature = digestCall(part)
    if (!signature || began === undefined) return
    this.#began.set(part.id, undefined)
    const { command = part.tool.replaceAll("_", " ") } = part.state.input
    if (now - began >= SHORTEST_WAIT_MS && WAITING_CALL.test(String(command))) this.#waited()
    this.#repeats = this.#see(signature)
  }

  /** After a compaction the model has to read its files again, so they count as new. */
  #compacted(): void {
    const before = this.#beforeCompaction.size
    for (const signature of this.#seen.keys()) if (!signature.startsWith(REPLY)) this.#beforeCompaction.add(signature)
    this.#idleCompactions = this.#beforeCompaction.size > before ? 0 : this.#idleCompactions + 1
    this.#seen = new Map()
  }
}
