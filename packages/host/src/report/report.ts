import type { Status } from "@agent-perks/builtin"
import { backlogOf, type Ledger, neededBefore, rounded, rowsSince, waitingRows } from "@agent-perks/ledger"
import { type WithTasks, withTasks } from "../backlog/view.ts"
import { type ActiveRun, activeRuns, builtinStatus, noticeMerges, type Today, today } from "../runs/status.ts"
import { type Filters, findRows } from "./filters.ts"
import { type Entry, summarise, toEntry } from "./summarise.ts"

export interface Report {
  since: string
  /** What the entries, the running work and all that was dismissed have cost. */
  cost: number
  today: Today
  running: (ActiveRun & WithTasks)[]
  /** What waits in the queues of builtins. */
  backlog: string[]
  /** The jobs that should have fired and have not. */
  overdue: NonNullable<Status["overdue"]>
  entries: Entry[]
  /** The changes that wait, and that `entries` lacks since they are older or dismissed. */
  waiting: Entry[]
  /** What ended before `since` and still needs a person. */
  older?: { count: number; since: string }
}

export async function buildReport(ledger: Ledger, since: Date): Promise<Report> {
  await noticeMerges(ledger)
  const running = activeRuns(ledger)
  const { cost, entries } = summarise(rowsSince(ledger, since.getTime()))
  const listed = new Set([...entries.map(({ run }) => run), ...running.map(({ id }) => id)])
  const tables = new Set([...entries, ...running].flatMap(({ kind, id }) => (kind === "backlog" ? id : [])))
  // A backlog's table stands for its tasks. While it runs, one that needs a person is listed by itself too.
  const isInTable = ({ kind, id, section }: Entry): boolean =>
    tables.has(backlogOf({ kind, ref: id }) ?? "") &&
    !(section === "needs-you" && running.some((other) => other.id === id))
  const { queued, overdue } = await builtinStatus(ledger.env)
  const { count, oldest } = neededBefore(ledger, since.getTime())
  return {
    since: since.toISOString(),
    cost: rounded(running.reduce((sum, run) => sum + run.cost, cost)),
    today: await today(ledger),
    running: running.map((run) => withTasks(ledger, run.id, run)),
    backlog: queued,
    overdue,
    entries: entries.flatMap((entry) => (isInTable(entry) ? [] : withTasks(ledger, entry.run, entry))),
    waiting: waitingRows(ledger).flatMap((row) =>
      listed.has(row.id) || listed.has(backlogOf(row) ?? "") ? [] : withTasks(ledger, row.id, toEntry(row)),
    ),
    older: oldest === null ? undefined : { count, since: new Date(oldest).toISOString() },
  }
}

export interface Found {
  cost: number
  entries: Entry[]
  /** Whether the limit has left older ones out. */
  hasMore: boolean
}

/** The ended runs that fit the filters, each by itself and the newest first. */
export function searchReport(ledger: Ledger, filters: Filters, limit: number, since?: Date): Found {
  const { rows, next } = findRows(ledger, filters, limit, { since: since?.getTime() })
  const entries = rows.map((row) => withTasks(ledger, row.id, toEntry(row)))
  return { cost: rounded(rows.reduce((sum, { cost }) => sum + cost, 0)), entries, hasMore: next !== undefined }
}
