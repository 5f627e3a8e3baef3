import { describeOutcome, describeSpending, OUTCOMES } from "@agent-perks/ledger"
import { slash } from "@agent-perks/opencode"
import { tailOf } from "@agent-perks/system"
import type { Stop, TaskKind, TaskState } from "./task.ts"

/** "active", "done", or "paused (stalled)". */
export function describeStatus({ status, stop }: TaskState<unknown>): string {
  if (!stop) return status
  return status === "ended" || stop.outcome === "paused"
    ? OUTCOMES[stop.outcome].words
    : `paused (${OUTCOMES[stop.outcome].words})`
}

/** Why a task stopped, what it has used of each limit, and the last handoff. */
export function describeProgress({ stop, limits, spent, handoff }: TaskState<unknown>): string[] {
  const used = [
    limits.maxTurns === undefined
      ? describeSpending({ turns: spent.turns })
      : `${spent.prompts} of ${limits.maxTurns} continuations`,
    `${(Math.max(0, spent.ms - spent.quotaMs) / 60_000).toFixed(1)} of ${limits.maxMinutes} min`,
    limits.maxTokens ? `${spent.context} of ${limits.maxTokens} context tokens` : "",
    `${describeSpending({ cost: spent.cost }) || "$0"}${limits.maxCost ? ` of $${limits.maxCost}` : ""}`,
  ]
  return [
    ...(stop ? [`Why: ${stop.reason}`] : []),
    `Used: ${used.filter(Boolean).join(", ")}`,
    ...(stop && handoff ? [`Last words: ${tailOf(handoff, 600)}`] : []),
  ]
}

/** The note that tells a session why its task stopped. */
export function describeStop(kind: TaskKind, { status, spent }: TaskState<unknown>, { outcome, reason }: Stop): string {
  const next = status === "paused" ? `\nGo on with ${slash(kind)} resume` : ""
  return `${describeOutcome({ kind, outcome, ...spent })}. ${reason}${next}`
}
