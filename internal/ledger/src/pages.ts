// Reads the ledger a screenful at a time. Each query uses an index, so none slows down as the ledger grows.

import type { Ledger } from "./database.ts"
import { type Row, rounded, selectRows } from "./rows.ts"
import { HELD, TICK, UNSETTLED } from "./schema.ts"

const LISTS = {
  needed: "attention = 'needed'",
  changed: `${UNSETTLED} AND stage = 'ended' AND attention IS NOT 'needed'`,
  ended: `stage = 'ended' AND record ->> 'within' IS NULL AND attention IS NOT 'dismissed'`,
}

/** What needs a person, what else has a change to review, or all that has ended. */
export type List = keyof typeof LISTS

/** The tasks of the backlogs `except` are left out, since each of those stands for its tasks. */
const whereOf = (list: List, except: string[]): string =>
  `${LISTS[list]} AND (${except.length > 0 ? "coalesce(ref, '') NOT IN (SELECT value FROM json_each(?1))" : "?1 IS NOT NULL"})`

/** The newest rows of a list, or those from the row with the id `from` on. */
export function newestRows(
  ledger: Ledger,
  list: List,
  limit: number,
  { from = "", except = [] as string[] } = {},
): Row[] {
  const older = from ? "AND (at, seq) <= (SELECT at, seq FROM runs WHERE id = ?2)" : ""
  return selectRows(
    ledger,
    `${whereOf(list, except)} ${older} ORDER BY at DESC, seq DESC LIMIT ?3`,
    JSON.stringify(except),
    from,
    limit,
  )
}

export const countRows = (ledger: Ledger, list: Exclude<List, "ended">, except: string[] = []): number =>
  ledger.query<{ count: number }>(
    `SELECT count(*) AS count FROM runs WHERE ${whereOf(list, except)}`,
    JSON.stringify(except),
  )[0]?.count ?? 0

/** The ids of the backlogs that need a person or have a change that waits. */
export const openBacklogs = (ledger: Ledger): string[] =>
  [LISTS.needed, UNSETTLED].flatMap((where) =>
    ledger
      .query<{ id: string }>(`SELECT id FROM runs WHERE ${where} AND kind = 'backlog' AND stage = 'ended'`)
      .map(({ id }) => id),
  )

/** How many rows have ended since a time, and what those and the rows that are still at work have cost. The report counts alike. */
export function totalsSince(ledger: Ledger, since: number): { ended: number; cost: number } {
  const sums = `SELECT count(*) FILTER (WHERE kind != 'backlog') AS ended, total(cost) + (SELECT total(cost) FROM runs WHERE ${HELD}) +
    (SELECT total(cost) FROM runs WHERE stage = 'queued' AND at >= ?1) AS cost FROM runs WHERE at >= ?1 AND stage = 'ended' AND parent IS NULL`
  const { ended = 0, cost = 0 } = ledger.query<{ ended: number; cost: number }>(sums, since)[0] ?? {}
  return { ended, cost: rounded(cost) }
}

/** A row and the replies, rebases and retries in its session, oldest first. A job's next tick begins a thread of its own. */
export function threadOf(ledger: Ledger, row: Row): Row[] {
  if (!row.sessionID) return [row]
  const starts = "FROM runs WHERE session = ?1 AND parent IS NULL AND kind != 'run'"
  const own = "(SELECT seq FROM runs WHERE id = ?2)"
  const range = `seq >= coalesce((SELECT max(seq) ${starts} AND seq <= ${own}), 0) AND seq < coalesce((SELECT min(seq) ${starts} AND seq > ${own}), 1e18)`
  return selectRows(ledger, `session = ?1 AND parent IS NULL AND ${range} ORDER BY seq`, row.sessionID, row.id)
}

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
