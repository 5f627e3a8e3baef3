// OpenCode 2.2.5 has no event for the model call that writes a title. Its cost shows only in the session's running total.

import type { Spending } from "../events.ts"
import type { Usage } from "./host.ts"
import { NO_TOKENS } from "./parts.ts"

export function spendingOf({ cost = 0, tokens = NO_TOKENS }: Usage): Spending {
  const { input, output, reasoning, cache } = tokens
  return { cost, tokens: input + output + reasoning + cache.read + cache.write }
}

/** Finds what a title cost, as the part of a session's total that no other call explains. */
export class TitleCosts {
  /** For each session that awaits a title, the part of its total that is explained. */
  readonly #explained = new Map<string, Spending & { isKnown?: boolean }>()
  /** A compaction is added to the total before its own event comes. */
  readonly #compacting = new Set<string>()

  /** Call this before a title is requested. `total` reads what the session has spent so far. */
  async expect(sessionID: string, total: () => Promise<Usage>): Promise<void> {
    if (this.#explained.has(sessionID)) return
    const explained = { cost: 0, tokens: 0, isKnown: false }
    this.#explained.set(sessionID, explained)
    this.#explain(sessionID, await total())
    explained.isKnown = true
  }

  /** Takes each event of a session, and returns the title's cost at the event that shows it. */
  follow(type: string, sessionID: string, usage: Usage): Spending | undefined {
    if (type === "session.compaction.started") this.#compacting.add(sessionID)
    if (/^session\.(step|compaction)\.(ended|failed)$/.test(type)) {
      this.#compacting.delete(sessionID)
      this.#explain(sessionID, usage)
    }
    const explained = this.#explained.get(sessionID)
    if (type !== "session.usage.updated" || !explained?.isKnown || this.#compacting.has(sessionID)) return undefined
    const total = spendingOf(usage)
    if (total.tokens <= explained.tokens) return undefined
    this.#explained.delete(sessionID)
    return { cost: Math.max(0, total.cost - explained.cost), tokens: total.tokens - explained.tokens }
  }

  #explain(sessionID: string, usage: Usage): void {
    const explained = this.#explained.get(sessionID)
    if (!explained) return
    const { cost, tokens } = spendingOf(usage)
    explained.cost += cost
    explained.tokens += tokens
  }
}
