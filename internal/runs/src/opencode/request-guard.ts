// Runs inside the private host, which alone can refuse a model request before it is sent.

import { setTimeout as sleep } from "node:timers/promises"
import { type HostContext, mergeHooks } from "@agent-perks/builtin"
import type { Hooks } from "@agent-perks/core"
import { StallDetector } from "@agent-perks/driver/stalls"
import { admitRequest, type Caps, charge, type OutcomeRecord, openLedger } from "@agent-perks/ledger"
import { AGENTS, sessionOf } from "@agent-perks/opencode"
import { RequestMeter } from "@agent-perks/opencode/meter"
import { messageOf } from "@agent-perks/system"
import { guardOutages, type OutageGuard } from "./outage-guard.ts"

export type Halt = Pick<OutcomeRecord, "outcome" | "code" | "reason">

const ADMISSION_POLL_MS = 100

function lowered({ maxCost, maxDailyCost, backlog, ...calls }: Caps, by: number): Caps {
  const shared = backlog && { ...backlog, maxCost: backlog.maxCost - by }
  return {
    ...calls,
    maxCost: maxCost && maxCost - by,
    maxDailyCost: maxDailyCost && maxDailyCost - by,
    backlog: shared,
  }
}

/** Counts each request in the ledger, and refuses all from the first that passes a limit or continues a stall. */
export function guardRequests(context: HostContext): { hooks: Hooks; halt(): Halt | undefined; outage: OutageGuard } {
  const { registry, opencode } = context
  const { account } = context.run
  const detectors = new Map<string, StallDetector>()
  const unwritten = { cost: 0, tokens: 0 }
  let halt: Halt | undefined
  const outage = guardOutages(context, (verdict) => {
    halt ??= verdict
  })
  const meter = new RequestMeter(({ cost, tokens }) => {
    unwritten.cost += cost
    unwritten.tokens += tokens
    try {
      if (account) writeCost(account.id)
    } catch {
      // The next request tries again, and is refused if that fails too.
    }
  })

  function detectorOf(sessionID = ""): StallDetector {
    if (!detectors.has(sessionID)) detectors.set(sessionID, new StallDetector())
    return detectors.get(sessionID) as StallDetector
  }

  function writeCost(id: string): void {
    if (unwritten.cost === 0 && unwritten.tokens === 0) return
    charge(openLedger(process.env), id, unwritten)
    Object.assign(unwritten, { cost: 0, tokens: 0 })
  }

  function admit(reserved: number): Halt | undefined {
    if (!account) return { outcome: "failed", reason: "This OpenCode was not started to call a model." }
    try {
      writeCost(account.id)
      const refusal = admitRequest(openLedger(process.env), account.id, lowered(account.caps, reserved))
      return refusal && { outcome: "budget", ...refusal }
    } catch (error) {
      return { outcome: "failed", code: "ledger-failed", reason: `The ledger cannot be written: ${messageOf(error)}` }
    }
  }

  const hooks: Hooks = {
    // This is the last hook before a request, and runs for each retry too. So a request that another hook refuses is not counted.
    async "chat.headers"(request) {
      const { sessionID, agent } = request
      const reason = await registry.sandboxFailure
      if (reason) halt ??= { outcome: "failed", code: "load-failed", reason }
      if (agent !== AGENTS.title) halt ??= detectorOf(sessionID).onRequest(performance.now(), outage.isRetry(sessionID))
      if (!halt) await outage.hold(request)
      while (!halt) {
        // Subagents that asked at once would all pass a cap. So near one, a request waits to see what the others have cost.
        const reserved = meter.expectedBesides(sessionID)
        const refusal = admit(reserved)
        if (!refusal) return meter.onRequest(request)
        if (reserved > 0 && refusal.outcome === "budget") await sleep(ADMISSION_POLL_MS)
        else halt = refusal
      }
      throw new Error(`The run has stopped. ${halt.reason}`)
    },
    async event({ event }) {
      if (event.type === "message.part.delta") return
      detectorOf(sessionOf(event)).onEvent(event, performance.now())
      meter.onEvent(event)
    },
  }
  const follow: typeof meter.follow = (request, answer) => meter.follow(request, outage.follow(request, answer))
  return {
    hooks: mergeHooks(hooks, outage.hooks, opencode.onModelRequest({ name: "Perks", follow })),
    halt: () => halt,
    outage: { ...outage, goesOn: (sessionID, error) => !halt && outage.goesOn(sessionID, error) },
  }
}
