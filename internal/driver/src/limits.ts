import type { Allowance } from "@agent-perks/builtin"
import type { EndCode, Outcome } from "@agent-perks/ledger"
import { z } from "zod"

/** A week. */
export const MAX_MINUTES = 10_080

export const limitsSchema = z.object({
  /** How many prompts we may send after the first turn. */
  maxTurns: z.number().optional(),
  maxMinutes: z.number(),
  /** The size of the context, not a running total. */
  maxTokens: z.number().optional(),
  /** The size of the context at which the session is compacted, for a task that has no `maxTokens`. */
  compactAt: z.number().optional(),
  maxCost: z.number().optional(),
  cooldownMs: z.number(),
  /** Minutes, in all, that may go on waiting for a provider's quota. They do not count against `maxMinutes`. */
  quotaMinutes: z.number(),
})
export type Limits = z.infer<typeof limitsSchema>

const COUNTERS = ["turns", "prompts", "tokens", "cost", "context", "ms", "quotaMs", "quotaResumes"] as const
export const spentSchema = z.record(z.enum(COUNTERS), z.number())
/** `prompts` are those that count against `maxTurns`. `quotaMs` is the part of `ms` that went on waiting for a provider. */
export type Spent = z.infer<typeof spentSchema>

export const nothingSpent = (): Spent => Object.fromEntries(COUNTERS.map((name) => [name, 0])) as Spent

export interface Gauge {
  /** How much of the limit is used, from 0 to 1. */
  share: number
  /** "the time limit of 15 minutes" */
  limit: string
  outcome: Outcome
  code?: EndCode
  /** For limits of time: how long until a share is reached. */
  msUntil?(share: number): number
}

const WARN_AT = 0.7
export const WRAP_UP_AT = 0.8

function timeGauge(usedMs: number, totalMs: number, limit: string, outcome: Outcome): Gauge {
  return { share: usedMs / totalMs, limit, outcome, msUntil: (share) => totalMs * share - usedMs }
}

function costGauge(cost: number, maxCost: number | undefined, limit: string, code?: EndCode): Gauge[] {
  // Sums of prices are inexact, and a limit that is met exactly must count as met.
  return maxCost === undefined
    ? []
    : [{ share: cost / maxCost + 1e-9, limit: `${limit} of $${maxCost}`, outcome: "budget", code }]
}

/** When this process took a task over, and what it had cost by then. */
export interface Since {
  at: number
  cost: number
}

/** How near each limit is, nearest first. The `allowance` of an unattended run counts from `since`. */
export function readGauges(limits: Limits, spent: Spent, allowance: Allowance, since: Since, now: number): Gauge[] {
  const { maxMinutes, maxTokens } = limits
  const gauges = [
    timeGauge(spent.ms - spent.quotaMs, maxMinutes * 60_000, `the time limit of ${maxMinutes} min`, "budget"),
    ...costGauge(spent.cost, limits.maxCost, "the cost limit"),
    ...costGauge(spent.cost - since.cost, allowance.maxCost, "the run's cost limit", "run-cost-limit"),
  ]
  if (maxTokens)
    gauges.push({
      share: spent.context / maxTokens,
      limit: `the limit of ${maxTokens} context tokens`,
      outcome: "budget",
    })
  if (allowance.deadline) {
    // We stop a little before the runner would, so that the stop is recorded.
    const total = allowance.deadline - since.at
    gauges.push(
      timeGauge(now - since.at, Math.max(1, total - Math.min(total / 10, 3000)), "the run's timeout", "timed-out"),
    )
  }
  return gauges.sort((a, b) => b.share - a.share)
}

export function msUntil(gauges: Gauge[], share: number): number {
  return Math.max(0, Math.min(...gauges.flatMap((gauge) => gauge.msUntil?.(share) ?? [])))
}

const HANDOFF =
  "End your reply with a handoff that someone could resume from: what is done, what is left, and the next step."

export function wrapUpText({ limit }: Gauge): string {
  return `Wrap up now: most of ${limit} is used. Start nothing new, and leave the work in a consistent state. ${HANDOFF}`
}

/** What a continuation says of the nearest limit before it is time to wrap up, if anything. */
export function warningText(nearest: Gauge, turnsLeft: number): string | undefined {
  const advice = "Put what matters most first."
  if (turnsLeft === 0) return `This is your last turn. ${HANDOFF}`
  if (nearest.share >= WARN_AT)
    return `Warning: ${Math.floor(nearest.share * 100)}% of ${nearest.limit} is used. ${advice}`
  return turnsLeft <= 2 ? `Warning: only ${turnsLeft} more after this turn. ${advice}` : undefined
}
