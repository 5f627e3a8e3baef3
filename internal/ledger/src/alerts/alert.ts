import { headOf } from "@agent-perks/system"
import { describeChange, describeOutcome } from "../describe.ts"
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

/** The alert for an ended goal, loop, run, job or delivery, if it deserves one. */
export function outcomeAlert(record: OutcomeRecord): Alert | undefined {
  const { outcome, directory, sessionID, run, name, reason } = record
  // The daily limit has one alert of its own, however many runs it ends.
  if (!OUTCOMES[outcome].alerts || record.code === "daily-limit") return undefined
  const headline = [describeOutcome(record), ...describeChange(record)].join("\n")
  const detail = `${headOf(name, 500)}\n${reason}`
  return { event: "outcome", headline, detail, directory, sessionID, run, outcome }
}
