// The last stage, and the only way in which a run, a job's tick or a delivery ends.

import {
  type Announcement,
  appendToLog,
  backlogOf,
  closeOnce,
  holdRow,
  newRunID,
  OUTCOMES,
  type OutcomeRecord,
  openLedger,
  readRow,
  releaseRow,
  setAnnouncement,
  updateDetails,
} from "@agent-perks/ledger"
import { type Env, messageOf } from "@agent-perks/system"
import { attempt } from "./errors.ts"
import type { Ending, Subject } from "./types.ts"

export interface FinishOptions extends Pick<Announcement, "always"> {
  env: Env
  silent?: boolean
}

export interface Finished {
  /** Missing if the run had been finished already. */
  record?: OutcomeRecord
  /** How the alert went on each channel, such as "ntfy sent". */
  alert: string
  /** What the user should be warned of. */
  problems: string[]
}

/** Writes an ending's line in the outcome log and sends its alert, unless that has been done. The row notes what is left. */
export async function announce(
  record: OutcomeRecord,
  announcement: Announcement,
  env: Env,
  isLogged = false,
): Promise<Finished> {
  const { run = "", outcome } = record
  const problems: string[] = []
  try {
    if (!isLogged) appendToLog(record, env)
  } catch (error) {
    problems.push(`Cannot write the outcome log: ${messageOf(error)}`)
  }
  // Alerts load zod and several channels, and an idle tick sends none.
  const alerts = announcement.name !== undefined && OUTCOMES[outcome].alerts && (await import("./alerts.ts"))
  const sent = alerts ? await alerts.alertEnding(record, announcement, env) : { alert: "", problems: [] }
  attempt(() => {
    setAnnouncement(openLedger(env), run, problems.length > 0 ? {} : undefined)
    if (sent.alert) updateDetails(openLedger(env), run, { alert: sent.alert })
  })
  return { record, alert: sent.alert, problems: [...problems, ...sent.problems] }
}

/**
 * Ends the row that `subject.run` names, or adds one. It then writes the line of the outcome log, and sends the one alert.
 * Whatever of that a kill leaves undone, the next command does. It never rejects.
 */
export async function finishRun(subject: Subject, ending: Ending, options: FinishOptions): Promise<Finished> {
  const { env, silent, always } = options
  const run = subject.run ?? newRunID()
  const ledger = attempt(() => openLedger(env))
  try {
    // The process that has run it holds the row already.
    if (ledger && !ledger.locks.has(run)) await holdRow(ledger, run).catch(() => {})
    // A delivery's options hold its confinement, which only the ledger may vouch for.
    const row = ledger && subject.kind !== "delivery" ? attempt(() => readRow(ledger, run)) : undefined
    const { masked, safeName } = ending
    // A backlog has one alert, at its end. Only a question cannot wait for that.
    const isTask = backlogOf({ kind: subject.kind, ref: subject.id }) && ending.outcome !== "blocked"
    const announcement = silent || isTask ? {} : { name: subject.alertName ?? subject.name, always, masked, safeName }
    const { record, isLogged } = closeOnce(
      { ...ending, ...subject, run, id: subject.id, handoff: ending.text, options: row?.details.carryOver },
      env,
      announcement,
    )
    return record ? await announce(record, announcement, env, isLogged) : { alert: "", problems: [] }
  } finally {
    if (ledger) releaseRow(ledger, run)
  }
}
