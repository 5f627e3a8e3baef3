import { type Ledger, neededBefore, rounded, rowsSince } from "@agent-perks/ledger"
import { type ActiveRun, activeRuns, backlogs, type Today, today } from "../runs/status.ts"
import { type Entry, summarise } from "./summarise.ts"

export interface Report {
  since: string
  /** What the entries, the running work and all that was dismissed have cost. */
  cost: number
  today: Today
  running: ActiveRun[]
  backlog: string[]
  entries: Entry[]
  /** What ended before `since` and still needs a person. */
  older?: { count: number; since: string }
}

export async function buildReport(ledger: Ledger, since: Date): Promise<Report> {
  const running = activeRuns(ledger)
  const { cost, entries } = summarise(rowsSince(ledger, since.getTime()))
  const { count, oldest } = neededBefore(ledger, since.getTime())
  return {
    since: since.toISOString(),
    cost: rounded(running.reduce((sum, run) => sum + run.cost, cost)),
    today: await today(ledger),
    running,
    backlog: await backlogs(ledger.env),
    entries,
    older: oldest === null ? undefined : { count, since: new Date(oldest).toISOString() },
  }
}
