import { backlogOf, type Ledger, neededBefore, rounded, rowsSince, waitingRows } from "@agent-perks/ledger"
import { type WithTasks, withTasks } from "../backlog/view.ts"
import { type ActiveRun, activeRuns, backlogs, noticeMerges, type Today, today } from "../runs/status.ts"
import { type Entry, summarise, toEntry } from "./summarise.ts"

export interface Report {
  since: string
  /** What the entries, the running work and all that was dismissed have cost. */
  cost: number
  today: Today
  running: (ActiveRun & WithTasks)[]
  backlog: string[]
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
  const { count, oldest } = neededBefore(ledger, since.getTime())
  return {
    since: since.toISOString(),
    cost: rounded(running.reduce((sum, run) => sum + run.cost, cost)),
    today: await today(ledger),
    running: running.map((run) => withTasks(ledger, run.id, run)),
    backlog: await backlogs(ledger.env),
    entries: entries.flatMap((entry) => (isInTable(entry) ? [] : withTasks(ledger, entry.run, entry))),
    waiting: waitingRows(ledger).flatMap((row) =>
      listed.has(row.id) || listed.has(backlogOf(row) ?? "") ? [] : withTasks(ledger, row.id, toEntry(row)),
    ),
    older: oldest === null ? undefined : { count, since: new Date(oldest).toISOString() },
  }
}
