import type { Ledger } from "./database.ts"
import type { Announcement, Stage } from "./rows.ts"
import { ORPHAN, TICK, UNSETTLED } from "./schema.ts"
import { UNDO_MS } from "./settling.ts"
import { type EndCode, OUTCOMES, type OutcomeRecord } from "./types.ts"

const DAY_MS = 86_400_000
export const KEPT_MS: number = 90 * DAY_MS

/** How many of a job's newest rows are kept however old they are, so that a yearly job still has a history. */
export const KEPT_TICKS = 10

type Totals = Record<"at" | "cost" | "logged" | "calls", number> & { stage: Stage; code: EndCode | null }

export const totalsOf = (ledger: Ledger, id: string): Totals | undefined =>
  ledger.query<Totals>(
    "SELECT stage, at, cost, logged, calls, coalesce(record ->> 'code', record ->> 'outcome') AS code FROM runs WHERE id = ?",
    id,
  )[0]

/** The unattended run that a goal or loop was part of. */
function parentOf(ledger: Ledger, { within, sessionID }: OutcomeRecord): string | undefined {
  const newest = "SELECT id FROM runs WHERE session = ? AND details ->> 'starter' IS NOT NULL ORDER BY seq DESC LIMIT 1"
  return within && ledger.query<{ id: string }>(newest, sessionID)[0]?.id
}

/** A delivery that is replayed gets a new row, which then stands for it. A change that waits is never hidden. */
export function replaceEarlierDeliveries(ledger: Ledger, id: string): void {
  ledger.query(
    `UPDATE runs SET attention = iif(${UNSETTLED}, 'answered', 'dismissed') WHERE id != ?1 AND stage = 'ended'
     AND (ref, kind, name, directory) = (SELECT ref, 'delivery', name, directory FROM runs WHERE id = ?1 AND kind = 'delivery')`,
    id,
  )
}

/** Takes what an ending has dealt with off the list of what needs a person. */
function settleEarlierRows(ledger: Ledger, id: string, { kind, name, directory, sessionID }: OutcomeRecord): void {
  if (kind === "goal" || kind === "loop") {
    // A goal or loop that stopped has been resumed.
    const resumed = "session = ? AND id != ? AND attention = 'needed' AND kind IN (?, 'run')"
    return void ledger.query(`UPDATE runs SET attention = 'answered' WHERE ${resumed}`, sessionID, id, kind)
  }
  // In the log, the record of a goal or loop comes before that of its run.
  ledger.query(`UPDATE runs SET parent = ? WHERE session = ? AND ${ORPHAN}`, id, sessionID)
  if (kind !== "delivery") return
  replaceEarlierDeliveries(ledger, id)
  // The gateway has run a killed delivery again, so whoever resumed its goal or loop would do the work twice.
  const retried = `directory = ? AND ${ORPHAN} AND record ->> '$.within.kind' = 'route' AND record ->> '$.within.name' = ?`
  ledger.query(`UPDATE runs SET attention = coalesce(attention, 'answered') WHERE ${retried}`, directory, name)
}

/** Ends a row, or adds one that has ended. `cost` is its total over all tries. */
export function storeEnding(ledger: Ledger, id: string, record: OutcomeRecord, cost: number): void {
  const { kind, name, directory, sessionID, tokens = 0, within, outcome } = record
  ledger.query(
    `INSERT INTO runs (id, stage, at, kind, name, directory, ref, session, parent, cost, logged, tokens, attention, record)
     VALUES (?, 'ended', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET stage = 'ended', at = excluded.at,
     session = coalesce(excluded.session, session), cost = excluded.cost, logged = excluded.cost,
     tokens = max(tokens, excluded.tokens), attention = excluded.attention, record = excluded.record`,
    ...[id, Date.parse(record.at), kind, name, directory, record.id, sessionID, parentOf(ledger, record), cost, cost],
    ...[tokens, OUTCOMES[outcome]?.needsPerson && !within ? "needed" : null, JSON.stringify(record)],
  )
  if (!within) settleEarlierRows(ledger, id, record)
}

/**
 * Ends a row, and returns the record for the log. That leaves out any cost which the log has from an earlier try. If the row
 * has ended already, this returns nothing.
 */
export function closeRow(ledger: Ledger, record: OutcomeRecord, announce?: Announcement): OutcomeRecord | undefined {
  const id = record.run as string
  return ledger.transaction(() => {
    const row = totalsOf(ledger, id)
    if (row?.stage === "ended") return undefined
    const total = Math.max(row?.cost ?? 0, record.cost ?? 0)
    const closed = total > 0 ? { ...record, cost: Number((total - (row?.logged ?? 0)).toFixed(8)) } : record
    storeEnding(ledger, id, closed, total)
    // Only a delivery that was killed gets another try. Work that is not collected yet gets its result back once it is.
    ledger.query(
      `UPDATE runs SET announce = ?, key = iif(record ->> 'outcome' = 'interrupted', key, NULL),
       details = iif(details ->> 'stranded' IS NULL, json_remove(details, '$.result'), details) WHERE id = ?`,
      ...[announce && JSON.stringify(announce), id],
    )
    return closed
  })
}

/** Corrects the record of a row that has ended. That is news, so the row gets a new time. */
export function amendRecord(ledger: Ledger, id: string, record: OutcomeRecord): void {
  const attention = OUTCOMES[record.outcome].needsPerson ? "needed" : null
  const update = "UPDATE runs SET at = ?, record = ?, attention = iif(attention = 'needed', ?, attention) WHERE id = ?"
  ledger.query(update, Date.now(), JSON.stringify(record), attention, id)
}

/** Notes what is left to do for an ending, if anything is. */
export function setAnnouncement(ledger: Ledger, id: string, left: Announcement | undefined): void {
  ledger.query("UPDATE runs SET announce = ? WHERE id = ?", left && JSON.stringify(left), id)
}

/** Once a day, deletes the rows that are too old. One stays if it needs a person, its change waits, or an undo or its backlog could still want it. */
export function prune(ledger: Ledger): void {
  const now = Date.now()
  if (Math.abs(now - ledger.mark("pruned")) < DAY_MS) return
  ledger.transaction(() => {
    // The age counts from the last pruning, so that a clock that is years ahead for a moment deletes nothing.
    const cutoff = Math.min(now, ledger.mark("pruned") + DAY_MS) - KEPT_MS
    const newestTicks = `SELECT seq FROM runs AS tick WHERE tick.ref = runs.ref AND ${TICK} ORDER BY at DESC LIMIT ${KEPT_TICKS}`
    const old = `FROM runs WHERE at < ?1 AND stage IN ('ended', 'queued') AND attention IS NOT 'needed'
      AND NOT (${UNSETTLED}) AND details ->> 'stranded' IS NULL AND (kind != 'job' OR seq NOT IN (${newestTicks}))
      AND coalesce(ref, '') NOT IN (SELECT id FROM runs WHERE kind = 'backlog' AND (at >= ?1 OR attention = 'needed' OR ${UNSETTLED}))
      AND max(coalesce(details ->> '$.settlement.at', 0), coalesce(details ->> '$.dismissal.at', 0)) < ${now - UNDO_MS}`
    ledger.query(`DELETE FROM progress WHERE run IN (SELECT id ${old})`, cutoff)
    ledger.query(`DELETE ${old}`, cutoff)
    ledger.query("DELETE FROM spending WHERE at < ?", cutoff)
    ledger.setMark("pruned", now)
  })
}
