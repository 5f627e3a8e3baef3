import { type Ledger, neededBefore, rounded, rowsSince, waitingRows } from "@agent-perks/ledger"
import { type ActiveRun, activeRuns, backlogs, noticeMerges, type Today, today } from "../runs/status.ts"
import { type Entry, summarise, toEntry } from "./summarise.ts"

export interface Report {
  since: string
  /** What the entries, the running work and all that was dismissed have cost. */
  cost: number
  today: Today
  running: ActiveRun[]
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
  const listed = new Set(entries.map(({ run }) => run))
  const { count, oldest } = neededBefore(ledger, since.getTime())
  return {
    since: since.toISOString(),
    cost: rounded(running.reduce((sum, run) => sum + run.cost, cost)),
    today: await today(ledger),
    running,
    backlog: await backlogs(ledger.env),
    entries,
    waiting: waitingRows(ledger).flatMap((row) => (listed.has(row.id) ? [] : toEntry(row))),
    older: oldest === null ? undefined : { count, since: new Date(oldest).toISOString() },
  }
}
