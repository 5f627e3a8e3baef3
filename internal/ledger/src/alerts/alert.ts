import { headOf } from "@agent-perks/system"
import { describeChange, describeOutcome, leadOf, replyCommandOf } from "../describe.ts"
import { OUTCOMES, type Outcome, type OutcomeRecord } from "../types.ts"

export interface Alert {
  event: "idle" | "permission" | "question" | "error" | "outcome"
  /** Our own words, such as "Generation completed". */
  headline: string
  /** Words of a user, a model or a program, which may hold credentials. */
  detail?: string
  directory: string
  sessionID?: string
  /** The id of the run that it is about. */
  run?: string
  outcome?: Outcome
}

/** The task, and why it ended, unless the headline says that already. */
export const alertDetail = (record: OutcomeRecord): string =>
  [headOf(record.name, 500), record.reason !== leadOf(record) && record.reason].filter(Boolean).join("\n")

/** The alert for an ended goal, loop, run, job or delivery, if it deserves one. */
export function outcomeAlert(record: OutcomeRecord): Alert | undefined {
  const { outcome, directory, sessionID, run } = record
  // The daily limit has one alert of its own, however many runs it ends.
  if (!OUTCOMES[outcome].alerts || record.code === "daily-limit") return undefined
  // A goal or loop of its own is answered in its session.
  const isUnattended = record.kind !== "goal" && record.kind !== "loop"
  // Such a run has had no session in which to mask its reason, so the headline may be all that is sent.
  const cause = record.code === "check-cannot-work" && "Its check cannot work in a workspace."
  const first = [describeOutcome(record), cause || leadOf(record)].filter(Boolean).join(". ")
  const headline = [first, ...describeChange(record), isUnattended && replyCommandOf(record)].filter(Boolean).join("\n")
  return { event: "outcome", headline, detail: alertDetail(record), directory, sessionID, run, outcome }
}
