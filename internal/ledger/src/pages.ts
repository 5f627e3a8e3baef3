// Reads the ledger a screenful at a time. Each query uses an index, so none slows down as the ledger grows.

import { HELD, type Ledger, UNSETTLED } from "./database.ts"
import { type Row, rounded, selectRows } from "./rows.ts"

const LISTS = {
  needed: "attention = 'needed'",
  changed: `${UNSETTLED} AND state = 'ended' AND attention IS NOT 'needed' AND attention IS NOT 'dismissed'`,
  ended: `NOT ${HELD} AND record ->> 'within' IS NULL AND attention IS NOT 'dismissed'`,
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
  selectRows(ledger, "ref = ? ORDER BY seq DESC LIMIT ?", ref, limit)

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
