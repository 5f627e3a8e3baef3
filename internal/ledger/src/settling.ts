// What a person does with a row that has ended, and how each of those steps is taken back.

import type { SqlValue } from "@agent-perks/system"
import type { Ledger } from "./database.ts"
import { type Row, readRow, selectRows, successorOf, updateDetails } from "./rows.ts"
import { UNSETTLED } from "./schema.ts"
import type { Settlement } from "./types.ts"

export const UNDO_DAYS = 30
export const UNDO_MS: number = UNDO_DAYS * 86_400_000

/** The rows whose change waits, however old, and oldest first. */
export const waitingRows = (ledger: Ledger): Row[] =>
  selectRows(ledger, `${UNSETTLED} AND stage = 'ended' ORDER BY at, seq`)

/** A rebase is a run of its own, but people go on calling the change by the id that they know. */
export function afterRebases(ledger: Ledger, row: Row): Row {
  const next = readRow(ledger, successorOf(row.details.settled) ?? "")
  return next?.details.isRebase ? afterRebases(ledger, next) : row
}

/** Notes what a person has done with a row's change. The row then no longer needs them. */
export function settleRow(ledger: Ledger, id: string, settled: string, how?: Omit<Settlement, "at">): void {
  ledger.transaction(() => {
    const answer = "UPDATE runs SET attention = 'answered' WHERE id = ? AND attention = 'needed' RETURNING id"
    const wasNeeded = ledger.query(answer, id).length > 0
    updateDetails(ledger, id, { settled, settlement: how && { ...how, wasNeeded, at: Date.now() } })
  })
}

/** Has a row's change wait again. */
export function unsettleRow(ledger: Ledger, { id, details }: Row): void {
  ledger.transaction(() => {
    updateDetails(ledger, id, { settled: null, settlement: null })
    if (details.settlement?.wasNeeded)
      ledger.query("UPDATE runs SET attention = 'needed' WHERE id = ? AND attention = 'answered'", id)
  })
}

function dismiss(ledger: Ledger, through: string | null, where: string, ...values: (SqlValue | undefined)[]): string[] {
  const dismissal = "json_object('at', ?, 'through', coalesce(?, id), 'attention', attention)"
  const update = `UPDATE runs SET attention = 'dismissed', details = iif(attention = 'dismissed', details,
    json_set(details, '$.dismissal', ${dismissal})) WHERE ${where} RETURNING id`
  return ledger.query<{ id: string }>(update, Date.now(), through, ...values).map(({ id }) => id)
}

/** Dismisses a row, and returns the ids. The report shows a job's repeats of one outcome as one entry, and so it does a backlog's tasks, so they go too. */
export function dismissRow(ledger: Ledger, { id, kind, ref, at, record }: Row): string[] {
  if (kind === "backlog") return dismiss(ledger, id, "id = ? OR (ref = ? AND attention = 'needed')", id, id)
  const repeats = `ref = ? AND at <= ? AND attention IS NOT 'dismissed' AND record ->> 'outcome' = ? AND NOT (${UNSETTLED})`
  return dismiss(ledger, id, `id = ? OR (${repeats})`, id, kind === "job" ? ref : null, at, record?.outcome)
}

/** Dismisses all that needs a person, and returns the ids. */
export const dismissAll = (ledger: Ledger): string[] => dismiss(ledger, null, "attention = 'needed'")

/** Brings back a row, with the repeats that were dismissed through it. */
export function undismissRow(ledger: Ledger, { id, ref }: Row): void {
  ledger.query(
    `UPDATE runs SET attention = details ->> '$.dismissal.attention', details = json_remove(details, '$.dismissal')
     WHERE attention = 'dismissed' AND (id = ?1 OR (ref = ?2 AND details ->> '$.dismissal.through' = ?1))`,
    ...[id, ref ?? id],
  )
}

/** Notes that a row's project is now in another folder. */
export function moveRow(ledger: Ledger, id: string, directory: string): void {
  ledger.query(
    "UPDATE runs SET directory = ?1, record = json_set(record, '$.directory', ?1) WHERE id = ?2",
    directory,
    id,
  )
}
