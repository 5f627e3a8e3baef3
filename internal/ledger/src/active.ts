// The life of a row while its work is under way.

import { headOf } from "@agent-perks/system"
import type { Ledger } from "./database.ts"
import { replaceEarlierDeliveries } from "./endings.ts"
import type { Row, RunDetails, Stage } from "./rows.ts"
import { HELD } from "./schema.ts"

/** Checks take the machine's time, and may send a run back to work, so a run with a check keeps its slot until it is verified. */
const IN_SLOT = `${HELD} AND (stage IN ('prepare', 'work', 'verify') OR stage = 'collect' AND details ->> 'check' IS NOT NULL)`

export interface NewRow extends Pick<Row, "id" | "kind" | "name" | "directory" | "ref" | "key"> {
  details: RunDetails
}

/** Adds a row behind all others, or puts an earlier try's row there. The caller holds its lock. */
export function openRow(ledger: Ledger, { id, kind, name, directory, ref, key, details }: NewRow): void {
  ledger.query(
    `INSERT INTO runs (id, stage, at, kind, name, directory, ref, key, details) VALUES (?, 'submit', ?, ?, ?, ?, ?, ?, ?)
     ON CONFLICT (id) DO UPDATE SET stage = 'submit', at = excluded.at, seq = (SELECT max(seq) + 1 FROM runs), stop = 0,
     key = excluded.key, attention = NULL,
     details = json_patch(json_remove(details, '$.result', '$.start', '$.providerWait'), excluded.details)`,
    ...[id, Date.now(), kind, headOf(name, 500), directory, ref, key, JSON.stringify(details)],
  )
  if (kind === "delivery") replaceEarlierDeliveries(ledger, id)
}

export function setStage(ledger: Ledger, id: string, stage: Exclude<Stage, "ended">): void {
  ledger.query("UPDATE runs SET stage = ?, at = ? WHERE id = ?", stage, Date.now(), id)
}

/** Moves a row on from `admit`, if a slot is free and no row has waited longer. */
export function takeSlot(ledger: Ledger, id: string, slots: number): boolean {
  // A row that waits for its checkout, or for its provider, lets those behind it pass.
  const busyPlaces = `SELECT details ->> 'inPlace' AS place FROM runs WHERE ${IN_SLOT} AND place IS NOT NULL`
  const first = `SELECT id FROM runs WHERE ${HELD} AND stage = 'admit' AND details ->> 'providerWait' IS NULL
    AND coalesce(details ->> 'inPlace', '') NOT IN (${busyPlaces}) ORDER BY seq LIMIT 1`
  const isNext = `id = ? AND id = (${first}) AND (SELECT count(*) FROM runs WHERE ${IN_SLOT}) < ?`
  // Reading first keeps a waiting run from taking the write lock.
  if (ledger.query(`SELECT 1 FROM runs WHERE ${isNext}`, id, slots).length === 0) return false
  const take = `UPDATE runs SET stage = 'prepare', at = ? WHERE ${isNext} RETURNING 1`
  return ledger.query(take, Date.now(), id, slots).length > 0
}

/** Whether a run that came now would start at once. */
export const hasFreeSlot = (ledger: Ledger, slots: number): boolean =>
  ledger.query(`SELECT 1 FROM runs WHERE ${HELD} AND (stage IN ('submit', 'admit') OR ${IN_SLOT})`).length < slots

/** The run that has a session, if one does. It keeps the session until its work is on a branch. */
export function runInSession(ledger: Ledger, sessionID: string | undefined): string | undefined {
  const holder = `SELECT id FROM runs WHERE session = ? AND ${HELD} AND stage != 'finish'`
  return ledger.query<{ id: string }>(holder, sessionID)[0]?.id
}

export function setSession(ledger: Ledger, id: string, sessionID: string | undefined): void {
  ledger.query("UPDATE runs SET session = ? WHERE id = ?", sessionID, id)
}

/** Notes that a person has taken up the work of a session, so that its earlier endings no longer wait for one. */
export function markAnswered(ledger: Ledger, sessionID: string): void {
  ledger.query("UPDATE runs SET attention = 'answered' WHERE session = ? AND attention = 'needed'", sessionID)
}

/** Notes that another run takes an ended one's place, and so that of a job's earlier failures too. It is false if one has already. */
export function markResumed(ledger: Ledger, id: string, by: string): boolean {
  const claim = `UPDATE runs SET details = json_set(details, '$.resumedBy', ?)
    WHERE id = ? AND details ->> 'resumedBy' IS NULL RETURNING 1`
  if (ledger.query(claim, by, id).length === 0) return false
  ledger.query(
    `UPDATE runs SET attention = 'answered' FROM (SELECT * FROM runs WHERE id = ?) AS resumed
     WHERE runs.attention = 'needed' AND (runs.id = resumed.id OR resumed.kind = 'job' AND runs.ref = resumed.ref
     AND runs.at <= resumed.at AND runs.record ->> 'outcome' = resumed.record ->> 'outcome')`,
    id,
  )
  return true
}

export function markRowsAnswered(ledger: Ledger, ids: string[]): void {
  const answer =
    "UPDATE runs SET attention = 'answered' WHERE id IN (SELECT value FROM json_each(?)) AND attention = 'needed'"
  ledger.query(answer, JSON.stringify(ids))
}

export function requestStop(ledger: Ledger, id: string): void {
  ledger.query(`UPDATE runs SET stop = 1 WHERE id = ? AND ${HELD}`, id)
}

export const isStopRequested = (ledger: Ledger, id: string): boolean =>
  ledger.query("SELECT 1 FROM runs WHERE id = ? AND stop", id).length > 0

/** The rows that have something left to do, whether or not their process is still there to do it. */
export const unfinishedRuns = (ledger: Ledger): string[] =>
  [HELD, "announce IS NOT NULL"].flatMap((where) =>
    ledger.query<{ id: string }>(`SELECT id FROM runs WHERE ${where} ORDER BY seq`).map(({ id }) => id),
  )
