// Runs inside the private host, which alone can refuse a model request before it is sent.

import type { RunContext } from "@agent-perks/builtin"
import type { Hooks } from "@agent-perks/core"
import { StallDetector } from "@agent-perks/driver/stalls"
import { admitRequest, charge, type OutcomeRecord, openLedger } from "@agent-perks/ledger"
import { AGENTS, sessionOf, spentBy } from "@agent-perks/opencode"
import { messageOf } from "@agent-perks/system"

export type Halt = Pick<OutcomeRecord, "outcome" | "code" | "reason">

/** Counts each request in the ledger, and refuses all from the first that passes a limit or continues a stall. */
export function guardRequests({ account }: RunContext): { hooks: Hooks; halt(): Halt | undefined } {
  const detectors = new Map<string, StallDetector>()
  const unwritten = { cost: 0, tokens: 0 }
  let halt: Halt | undefined

  function detectorOf(sessionID = ""): StallDetector {
    if (!detectors.has(sessionID)) detectors.set(sessionID, new StallDetector())
    return detectors.get(sessionID) as StallDetector
  }

  function writeCost(id: string): void {
    if (unwritten.cost === 0 && unwritten.tokens === 0) return
    charge(openLedger(process.env), id, unwritten)
    Object.assign(unwritten, { cost: 0, tokens: 0 })
  }

  function admit(): Halt | undefined {
    if (!account) return { outcome: "failed", reason: "This OpenCode was not started to call a model." }
    try {
      writeCost(account.id)
      const refusal = admitRequest(openLedger(process.env), account.id, account.caps)
      return refusal && { outcome: "budget", ...refusal }
    } catch (error) {
      return { outcome: "failed", code: "ledger-failed", reason: `The ledger cannot be written: ${messageOf(error)}` }
    }
  }

  const hooks: Hooks = {
    // This is the last hook before a request, and runs for each retry too. So a request that another hook refuses is not counted.
    async "chat.headers"({ sessionID, agent }) {
      const stall = halt || agent === AGENTS.title ? undefined : detectorOf(sessionID).onRequest(performance.now())
      halt ??= stall ?? admit()
      if (halt) throw new Error(`The run has stopped. ${halt.reason}`)
    },
    async event({ event }) {
      if (event.type === "message.part.delta") return
      detectorOf(sessionOf(event)).onEvent(event, performance.now())
      const used = spentBy(event)
      if (!used || !account) return
      unwritten.cost += used.cost
      unwritten.tokens += used.tokens
      try {
        writeCost(account.id)
      } catch {
        // The next request tries again, and is refused if that fails too.
      }
    },
  }
  return { hooks, halt: () => halt }
}
