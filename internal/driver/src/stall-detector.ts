import type { Stop } from "./task.ts"
import type { Turn } from "./turn.ts"

const MAX_REPEATS = 10
const MAX_IDLE_COMPACTIONS = 3

/** Notices a turn that will never end by itself: the same tool calls over and over, or compacting and starting again. */
export class StallDetector {
  readonly #known = new Set<string>()
  #idleCompactions = 0

  compacted({ toolCalls }: Turn): void {
    const before = this.#known.size
    for (const call of toolCalls) this.#known.add(call)
    this.#idleCompactions = this.#known.size > before ? 0 : this.#idleCompactions + 1
  }

  /** Keeps the next compaction, which we asked for, from counting as a sign of a stall. */
  expectCompaction(): void {
    this.#idleCompactions = -1
  }

  check({ repeats }: Turn): Stop | undefined {
    if (repeats >= MAX_REPEATS)
      return {
        outcome: "stalled",
        reason: `The same tool call gave the same result ${repeats} times, with nothing new between.`,
      }
    if (this.#idleCompactions >= MAX_IDLE_COMPACTIONS)
      return {
        outcome: "stalled",
        reason: `The session was compacted ${this.#idleCompactions} times with no new work between.`,
      }
    return undefined
  }
}
