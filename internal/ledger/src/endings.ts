import { readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import type { Ledger } from "./database.ts"
import { releaseRow } from "./locks.ts"
import { logFiles, outcomeFolder, parseLine } from "./log.ts"
import { needsPerson, type OutcomeRecord } from "./types.ts"

const DAY_MS = 86_400_000
const KEPT_DAYS = 90

type Before = { state: string; at: number; cost: number; logged: number }

const before = (ledger: Ledger, id: string | undefined): Before | undefined =>
  ledger.query<Before>("SELECT state, at, cost, logged FROM runs WHERE id = ?", id)[0]

/** The unattended run that a goal or loop was part of. */
function parentOf(ledger: Ledger, { within, sessionID }: OutcomeRecord): string | undefined {
  const newest = "SELECT id FROM runs WHERE session = ? AND details ->> 'starter' IS NOT NULL ORDER BY seq DESC LIMIT 1"
  return within && ledger.query<{ id: string }>(newest, sessionID)[0]?.id
}

function store(ledger: Ledger, id: string, record: OutcomeRecord, cost: number): void {
  const { kind, name, directory, sessionID, tokens = 0, within, outcome } = record
  if (sessionID && !within && (kind === "goal" || kind === "loop")) {
    // A goal or loop that stopped and was then resumed no longer waits for anyone.
    const answer =
      "UPDATE runs SET attention = 'answered' WHERE session = ? AND attention = 'needed' AND kind IN (?, 'run')"
    ledger.query(answer, sessionID, kind)
  }
  ledger.query(
    `INSERT INTO runs (id, state, at, kind, name, directory, ref, session, parent, cost, logged, tokens, attention, record)
     VALUES (?, 'ended', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET state = 'ended', at = excluded.at,
     session = coalesce(excluded.session, session), cost = excluded.cost, logged = excluded.cost,
     tokens = max(tokens, excluded.tokens), attention = excluded.attention, record = excluded.record`,
    ...[id, Date.parse(record.at), kind, name, directory, record.id, sessionID, parentOf(ledger, record), cost, cost],
    ...[tokens, needsPerson(outcome) && !within ? "needed" : null, JSON.stringify(record)],
  )
}

/**
 * Ends a row, or adds one that has ended, and returns the record for the log. That leaves out any cost which the log has from
 * an earlier try. If the row has ended already, this returns nothing.
 */
export function closeRow(ledger: Ledger, record: OutcomeRecord): OutcomeRecord | undefined {
  const id = record.run as string
  try {
    return ledger.transaction(() => {
      const row = before(ledger, id)
      if (row?.state === "ended") return undefined
      const total = Math.max(row?.cost ?? 0, record.cost ?? 0)
      const closed = total > 0 ? { ...record, cost: Number((total - (row?.logged ?? 0)).toFixed(8)) } : record
      store(ledger, id, closed, total)
      // Only a delivery that was killed gets another try. Any other that comes again under its key starts afresh.
      if (row && record.outcome !== "interrupted")
        ledger.query("UPDATE runs SET key = NULL, details = json_remove(details, '$.result') WHERE id = ?", id)
      return closed
    })
  } finally {
    releaseRow(ledger, id)
  }
}

function importLine(ledger: Ledger, line: string): void {
  const [record] = parseLine(line)
  if (!record || ![record.kind, record.name, record.directory].every((text) => typeof text === "string")) return
  const id = record.run ?? process.getBuiltinModule("node:crypto").hash("sha1", line).slice(0, 10)
  const [row, at] = [before(ledger, id), Date.parse(record.at)]
  // A delivery's row is opened again for its next try, which the record of an earlier try must not end.
  if (Number.isNaN(at) || (row && (row.state === "ended" || row.at >= at))) return
  store(ledger, id, record, Math.max(row?.cost ?? 0, (row?.logged ?? 0) + (record.cost ?? 0)))
}

/** Adds what only the outcome log has: the records of earlier releases, and those made while the ledger could not be written. */
export function importLog(ledger: Ledger): void {
  const folder = outcomeFolder(ledger.env)
  for (const file of logFiles(folder).map((name) => join(folder, name))) {
    // A file keeps these when the log is rotated, and a new file that reuses its number has another time of birth.
    const { ino, birthtimeMs, size } = statSync(file, { throwIfNoEntry: false }) ?? {}
    const mark = `read ${ino} ${birthtimeMs}`
    if (!size || ledger.mark(mark) === size) continue
    ledger.transaction(() => {
      const bytes = readFileSync(file)
      const [from, end] = [ledger.mark(mark), bytes.lastIndexOf("\n") + 1]
      const lines = bytes.toString("utf8", from > end ? 0 : from, end).split("\n")
      for (const line of lines) if (line) importLine(ledger, line)
      ledger.setMark(mark, end)
    })
  }
}

/** Once a day, deletes the rows that are too old. One that needs a person stays until it is dismissed. */
export function prune(ledger: Ledger): void {
  const now = Date.now()
  if (Math.abs(now - ledger.mark("pruned")) < DAY_MS) return
  ledger.transaction(() => {
    // The age counts from the last pruning, so that a clock that is years ahead for a moment deletes nothing.
    const cutoff = Math.min(now, ledger.mark("pruned") + DAY_MS) - KEPT_DAYS * DAY_MS
    const old = "FROM runs WHERE at < ? AND state IN ('ended', 'queued') AND attention IS NOT 'needed'"
    ledger.query(`DELETE FROM progress WHERE run IN (SELECT id ${old})`, cutoff)
    ledger.query(`DELETE ${old}`, cutoff)
    ledger.query("DELETE FROM spending WHERE at < ?", cutoff)
    ledger.setMark("pruned", now)
  })
}
