import { OUTCOMES, type OutcomeRecord } from "./types.ts"

/** "3 turns, $0.12", or as much of that as is known. */
export function describeSpending({ turns, cost }: { turns?: number; cost?: number }): string {
  const dollars = cost ? `$${cost.toFixed(cost < 0.1 ? 4 : 2)}` : ""
  return [turns ? `${turns} turn${turns === 1 ? "" : "s"}` : "", dollars].filter(Boolean).join(", ")
}

/** "Goal done (3 turns, $0.12)" */
export function describeOutcome(record: Pick<OutcomeRecord, "kind" | "outcome" | "turns" | "cost">): string {
  const spending = describeSpending(record)
  const kind = record.kind.replace(/^./, (letter) => letter.toUpperCase())
  return `${kind} ${OUTCOMES[record.outcome]}${spending && ` (${spending})`}`
}
