// Trying a run again that has ended before its agent had the last word.

import { type Ledger, needsResume, OUTCOMES, type Row, readRow, rounded, rowsNeeded } from "@agent-perks/ledger"
import type { Retry, RunInternals, RunOptions } from "@agent-perks/runs"
import { backlogFor } from "../backlog/options.ts"
import { carriedOver, DEFAULT_TIMEOUT_MS, refuseToCarryOn, taskToResume } from "./actions.ts"

const GO_ON = "Your work was cut off before it was finished. Go on with the task from where you were."

/** What is left of a run's spending cap. One that has reached it gets it afresh, or resuming would do nothing. */
function capLeft({ details: { limits }, cost }: Row): number | undefined {
  const left = limits?.maxCost && rounded(limits.maxCost - cost)
  return left && left > 0 ? left : undefined
}

/**
 * The options of a run that takes over from an ended one, with its work, check, grants and limits. It goes on in the session if the
 * model has been asked there, and otherwise sends the prompt that never arrived. It throws if there is nothing to resume.
 */
export function resumeOf(ledger: Ledger, given: Row): RunOptions & RunInternals {
  const row = (given.parent && readRow(ledger, given.parent)) || given
  const { id, kind, record, details, calls, sessionID } = row
  refuseToCarryOn(ledger, row)
  if (details.resumedBy)
    throw new Error(`${id} has been resumed as ${details.resumedBy}. See: perks show ${details.resumedBy}`)
  if (record && OUTCOMES[record.outcome].answered)
    throw new Error(`${id} did not fail: its outcome is ${record.outcome}. To carry it on: perks reply ${id} "<text>"`)
  const { timeoutMs = details.limits?.timeoutMs ?? DEFAULT_TIMEOUT_MS, allow, unsent } = (details.retry ?? {}) as Retry
  const carried = carriedOver(ledger, row)
  const same = {
    ...carried,
    timeoutMs,
    allow,
    maxCost: capLeft(row) ?? carried.maxCost,
    replyMaxCost: carried.maxCost,
    answers: { row },
  }
  if (calls === 0 && unsent) return { ...same, ...unsent }
  if (!sessionID) {
    const advice = kind === "delivery" ? `Use: perks gateway replay ${row.ref}` : "Start it again."
    throw new Error(`${id} ended before it had a session, and its prompt was not kept. ${advice}`)
  }
  const task = !details.isRebase && taskToResume(ledger, row)
  return { ...same, sessionID, prompt: task ? `/${task} resume` : GO_ON }
}

/** The runs that have failed and still need a person, oldest first. Of a job that is only its newest, since each does the same work. */
export function runsToResume(ledger: Ledger): Row[] {
  const failed = rowsNeeded(ledger)
    .filter(({ record }) => record && needsResume(record))
    // A backlog resumes its own tasks.
    .map((row) => backlogFor(ledger, row) ?? row)
    .filter(({ state }) => state === "ended")
  const sameWork = ({ kind, ref, id, sessionID }: Row): string => (kind === "job" && ref) || sessionID || id
  return [...Map.groupBy(failed, sameWork).values()].flatMap((rows) => rows.slice(-1))
}
