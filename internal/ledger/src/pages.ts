// Reads the ledger a screenful at a time. Each query uses an index, so none slows down as the ledger grows.

import type { Ledger } from "./database.ts"
import { type Row, rounded, selectRows } from "./rows.ts"
import { TICK, UNSETTLED } from "./schema.ts"

const LISTS = {
  needed: "attention = 'needed'",
  changed: `${UNSETTLED} AND stage = 'ended' AND attention IS NOT 'needed'`,
  ended: `stage = 'ended' AND record ->> 'within' IS NULL AND attention IS NOT 'dismissed'`,
}

/** What needs a person, what else has a change to review, or all that has ended. */
export type List = keyof typeof LISTS

/** The newest rows of a list, or those from the row with the id `from` on. */
export function newestRows(ledger: Ledger, list: List, limit: number, from?: string): Row[] {
  const older = from ? "AND (at, seq) <= (SELECT at, seq FROM runs WHERE id = ?)" : ""
  return selectRows(
    ledger,
    `${LISTS[list]} ${older} ORDER BY at DESC, seq DESC LIMIT ?`,
    ...(from ? [from] : []),
    limit,
  )
}

export const countRows = (ledger: Ledger, list: Exclude<List, "ended">): number =>
  ledger.query<{ count: number }>(`SELECT count(*) AS count FROM runs WHERE ${LISTS[list]}`)[0]?.count ?? 0

/** The newest runs of a job, or of a delivery. */
export const rowsWithRef = (ledger: Ledger, ref: string, limit: number): Row[] =>
  selectRows(ledger, "ref = ? ORDER BY at DESC, seq DESC LIMIT ?", ref, limit)

/** A job's newest ticks that have ended and were not skipped. */
export const newestTicks = (ledger: Ledger, job: string, limit: number): Row[] =>
  selectRows(ledger, `ref = ? AND ${TICK} ORDER BY at DESC, seq DESC LIMIT ?`, job, limit)

/** What a job's runs have cost that began since a time. As in `spentToday`, one that a wrong clock has dated is left out. */
export function jobSpending(ledger: Ledger, job: string, since: number): number {
  const sum = `SELECT total(cost) AS cost FROM runs WHERE ref = ?1 AND kind = 'job' AND at >= ?2 AND at < ?3
    AND coalesce(details ->> 'startedAt', at) >= ?2`
  return rounded(ledger.query<{ cost: number }>(sum, job, since, since + 3 * 86_400_000)[0]?.cost ?? 0)
}

export interface DailySpending {
  midnight: number
  /** Dollars, by project. */
  costs: Record<string, number>
}

/** The spending of each of the last days, today last. */
export function spendingByDay(ledger: Ledger, days: number): DailySpending[] {
  const midnightOf = (day: number): number => new Date().setHours(24 * (day - days + 1), 0, 0, 0)
  const sums = "SELECT directory, total(cost) AS cost FROM spending WHERE at >= ? AND at < ? GROUP BY directory"
  return Array.from({ length: days }, (_, day) => {
    const rows = ledger.query<{ directory: string; cost: number }>(sums, midnightOf(day), midnightOf(day + 1))
    return {
      midnight: midnightOf(day),
      costs: Object.fromEntries(rows.map(({ directory, cost }) => [directory, rounded(cost)])),
    }
  })
}
