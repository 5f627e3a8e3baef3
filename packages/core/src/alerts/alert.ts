import { headOf, OUTCOMES, type Outcome, type OutcomeRecord } from "../runner/outcomes.ts"

export interface Alert {
  event: "idle" | "permission" | "question" | "error" | "outcome"
  /** Our own words, such as "Generation completed". */
  headline: string
  /** Words of a user, a model or a program, which may hold credentials. */
  detail?: string
  directory: string
  sessionID?: string
  outcome?: Outcome
}

/** Nothing happened, or a person made it happen and knows. */
const SILENT: readonly Outcome[] = ["quiet", "skipped", "paused", "cancelled"]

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

/** The alert for an ended goal, loop, run, job or delivery, if it deserves one. */
export function outcomeAlert(record: OutcomeRecord): Alert | undefined {
  const { outcome, directory, sessionID, name, reason } = record
  if (SILENT.includes(outcome)) return undefined
  const detail = `${headOf(name, 500)}\n${reason}`
  return { event: "outcome", headline: describeOutcome(record), detail, directory, sessionID, outcome }
}
