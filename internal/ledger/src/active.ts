// The life of a row while its work is under way.

import { headOf } from "@agent-perks/system"
import { HELD, type Ledger } from "./database.ts"
import { releaseRow, takeRow } from "./locks.ts"
import { recordOnce } from "./record.ts"
import { heldRows, type Row, type RunDetails, type RunState, readRow } from "./rows.ts"
import type { OutcomeRecord } from "./types.ts"

export interface NewRow extends Pick<Row, "id" | "kind" | "name" | "directory" | "ref"> {
  key?: string
  details: RunDetails
}

/** Adds a row at the end of the line for a slot, or puts an earlier try's row there. This process then holds it. */
export function openRow(ledger: Ledger, { id, kind, name, directory, ref, key, details }: NewRow): void {
  if (!ledger.locks.has(id) && !takeRow(ledger, id)) throw new Error(`another process holds the run ${id}`)
  try {
    ledger.query(
      `INSERT INTO runs (id, state, at, kind, name, directory, ref, key, details) VALUES (?, 'waiting', ?, ?, ?, ?, ?, ?, ?)
       ON CONFLICT (id) DO UPDATE SET state = 'waiting', at = excluded.at, seq = (SELECT max(seq) + 1 FROM runs), stop = 0,
       attention = NULL, details = json_patch(details, excluded.details)`,
      ...[id, Date.now(), kind, headOf(name, 500), directory, ref, key, JSON.stringify(details)],
    )
  } catch (error) {
    releaseRow(ledger, id)
    throw error
  }
}

/** Starts a waiting row, if a slot is free and no row has waited longer. */
export function takeSlot(ledger: Ledger, id: string, slots: number): boolean {
  // A row that waits for its checkout lets those behind it pass.
  const busyPlaces = `SELECT details ->> 'inPlace' AS place FROM runs WHERE ${HELD} AND state = 'running' AND place IS NOT NULL`
  const first = `SELECT id FROM runs WHERE ${HELD} AND state = 'waiting'
    AND coalesce(details ->> 'inPlace', '') NOT IN (${busyPlaces}) ORDER BY seq LIMIT 1`
  const running = `SELECT count(*) FROM runs WHERE ${HELD} AND state = 'running'`
  const isNext = `id = ? AND id = (${first}) AND (${running}) < ?`
  // Reading first keeps a waiting run from taking the write lock.
  if (ledger.query(`SELECT 1 FROM runs WHERE ${isNext}`, id, slots).length === 0) return false
  return (
    ledger.query(`UPDATE runs SET state = 'running', at = ? WHERE ${isNext} RETURNING 1`, Date.now(), id, slots)
      .length > 0
  )
}

/** Whether a run that came now would start at once. */
export function hasFreeSlot(ledger: Ledger, slots: number): boolean {
  return ledger.query(`SELECT 1 FROM runs WHERE ${HELD} AND state != 'finishing'`).length < slots
}

/** The run that is working in a session, if one is. */
export function runInSession(ledger: Ledger, sessionID: string): string | undefined {
  return ledger.query<{ id: string }>("SELECT id FROM runs WHERE session = ? AND state = 'running'", sessionID)[0]?.id
}

/** Gives a session to a run, unless another is working in it. It returns the id of that other run. */
export function claimSession(ledger: Ledger, id: string, sessionID: string): string | undefined {
  return ledger.transaction(() => {
    const holder = runInSession(ledger, sessionID)
    if (holder && holder !== id) return holder
    ledger.query("UPDATE runs SET session = ? WHERE id = ?", sessionID, id)
    return undefined
  })
}

/** Notes that a person has taken up the work of a session, so that its earlier endings no longer wait for one. */
export function markAnswered(ledger: Ledger, sessionID: string): void {
  ledger.query("UPDATE runs SET attention = 'answered' WHERE session = ? AND attention = 'needed'", sessionID)
}

function setState(ledger: Ledger, id: string, state: RunState): void {
  ledger.query("UPDATE runs SET state = ?, at = ? WHERE id = ?", state, Date.now(), id)
}

/** Frees a run's slot and its session. The row stays held until its ending is recorded. */
export const freeSlot = (ledger: Ledger, id: string): void => setState(ledger, id, "finishing")

/** Lets go of a delivery's row until its next try, or until its reply has been posted. */
export function queueRow(ledger: Ledger, id: string): void {
  try {
    setState(ledger, id, "queued")
  } finally {
    releaseRow(ledger, id)
  }
}

export function requestStop(ledger: Ledger, id: string): void {
  ledger.query(`UPDATE runs SET stop = 1 WHERE id = ? AND ${HELD}`, id)
}

export const isStopRequested = (ledger: Ledger, id: string): boolean =>
  ledger.query("SELECT 1 FROM runs WHERE id = ? AND stop", id).length > 0

const KILLED =
  "Its process was killed, or the machine went down. The cost leaves out any model call that was under way."

/** Records each row whose process has gone as interrupted. Of several processes that look at once, only one gets the record. */
export function closeAbandoned(ledger: Ledger): { row: Row; record: OutcomeRecord }[] {
  return heldRows(ledger).flatMap(({ id }) => {
    if (ledger.locks.has(id) || !takeRow(ledger, id)) return []
    try {
      // Its process may have let go of it in good order since the list was read.
      const row = readRow(ledger, id)
      if (!row || row.state === "ended" || row.state === "queued") return []
      const { kind, name, directory, ref, sessionID, tokens, details } = row
      const about = { run: id, kind, name, directory, id: ref, sessionID, tokens, turns: details.turn }
      const record = recordOnce({ ...about, outcome: "interrupted", reason: KILLED }, ledger.env)
      return record ? [{ row, record }] : []
    } finally {
      releaseRow(ledger, id)
    }
  })
}
