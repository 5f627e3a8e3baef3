// The last stage, and the only way in which a run, a job's tick or a delivery ends.

import {
  type Announcement,
  holdRow,
  markAnnounced,
  newRunID,
  OUTCOMES,
  type OutcomeRecord,
  openLedger,
  recordOnce,
  releaseRow,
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

/** Sends the alert that is due for an ending, and notes in its row that this has been done. */
export async function announce(record: OutcomeRecord, announcement: Announcement, env: Env): Promise<Finished> {
  const { run = "", outcome } = record
  // Alerts load zod and several channels, and an idle tick sends none.
  const alerts = announcement.name !== undefined && OUTCOMES[outcome].alerts && (await import("./alerts.ts"))
  const { alert, problems } = alerts ? await alerts.alertEnding(record, announcement, env) : { alert: "", problems: [] }
  attempt(() => {
    markAnnounced(openLedger(env), run)
    if (alert) updateDetails(openLedger(env), run, { alert })
  })
  return { record, alert, problems }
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
    const announcement = silent ? {} : { name: subject.alertName ?? subject.name, always, masked: ending.masked }
    const record = recordOnce({ ...ending, ...subject, run, id: subject.id, handoff: ending.text }, env, announcement)
    return record ? await announce(record, announcement, env) : { alert: "", problems: [] }
  } catch (error) {
    return { alert: "", problems: [`Cannot write the outcome log: ${messageOf(error)}`] }
  } finally {
    if (ledger) releaseRow(ledger, run)
  }
}
