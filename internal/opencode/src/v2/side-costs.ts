// OpenCode 2 has no event for what a title costs, nor, in 2.5, for a summary that it writes in the background and never uses.
// So whatever a session's running total holds beyond its steps is counted, compactions included.

import { type Spending, tokensOf } from "../events.ts"
import type { Usage } from "./host.ts"
import { NO_TOKENS } from "./parts.ts"

const spendingOf = ({ cost = 0, tokens = NO_TOKENS }: Usage): Spending => ({ cost, tokens: tokensOf({ tokens }) })

/** A smaller rise comes from adding the same costs in another order. */
const ROUNDING = 1e-9

/** Finds the part of each session's total that no step explains. */
export class SideCosts {
  /** For each session, the part of its total that has been counted, or that was there before. */
  readonly #counted = new Map<string, Spending>()
  /** The sessions whose total has been read during their present turn. Between turns, another OpenCode may add to it. */
  readonly #read = new Map<string, Promise<unknown>>()

  /** Call this before each request. `total` reads what the session has spent so far. */
  async expect(sessionID: string, total: () => Promise<Usage>): Promise<void> {
    const read = async (): Promise<unknown> => this.#counted.set(sessionID, spendingOf(await total()))
    if (!this.#read.has(sessionID)) this.#read.set(sessionID, read())
    await this.#read.get(sessionID)
  }

  /** Takes each event of a session, and returns an unexplained rise at the event that shows it. */
  follow(type: string, sessionID: string, usage: Usage): Spending | undefined {
    if (/^session\.execution\.(succeeded|failed|interrupted)$/.test(type)) this.#read.delete(sessionID)
    const counted = this.#counted.get(sessionID)
    if (!counted || !/^session\.(step\.ended|step\.failed|usage\.updated)$/.test(type)) return undefined
    const isStep = type !== "session.usage.updated"
    const { cost, tokens } = spendingOf(usage)
    const rise = isStep
      ? { cost, tokens }
      : { cost: Math.max(0, cost - counted.cost), tokens: Math.max(0, tokens - counted.tokens) }
    counted.cost += rise.cost
    counted.tokens += rise.tokens
    return !isStep && (rise.cost > ROUNDING || rise.tokens > 0) ? rise : undefined
  }
}
