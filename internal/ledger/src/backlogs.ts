// A backlog is a row with a plan. Its tasks are ordinary runs, whose `ref` is the backlog's id.

import type { Task } from "@agent-perks/config/task"
import type { Ledger } from "./database.ts"
import { type Row, selectRows } from "./rows.ts"

/** An unticked item of the user's list. */
export interface PlannedTask {
  /** Its place in the list. Ticked items count too, so that a number outlasts a keep. */
  number: number
  line: number
  /** Its first line as it was typed, by which a keep finds it again. */
  source: string
  title: string
  /** The goal or loop, with the item's own flags. */
  task: Task
  /** What is indented under it. */
  detail?: string
  /** Which of the plan's `notes` stand above it. */
  notes: number[]
  after: number[]
}

/** What a backlog was asked to do. Only its options can change, when it is resumed. */
export interface Plan {
  /** There is none if the list came from stdin. */
  file?: string
  /** The text around the list's items. */
  notes: string[]
  tasks: PlannedTask[]
  /** The backlogs that worked on the same plan, and were kept before it was finished. */
  earlier?: string[]
}

/** The id of the backlog that a run is a task of. */
export const backlogOf = ({ kind, ref }: Pick<Row, "kind" | "ref">): string | undefined =>
  kind === "run" ? ref : undefined

const TASK_OF = "kind = 'run' AND ref IN (SELECT value FROM json_each(?))"

/** The runs of these backlogs, in the order in which they began. */
export const runsOfBacklogs = (ledger: Ledger, ids: string[]): Row[] =>
  selectRows(ledger, `${TASK_OF} ORDER BY seq`, JSON.stringify(ids))

export type BacklogTotals = Record<"cost" | "calls" | "tokens" | "runs" | "times", number>

/** What the runs of these backlogs have used. `runs` or `times` changes whenever one of them begins or changes its stage. */
export function backlogTotals(ledger: Ledger, ids: string[]): BacklogTotals {
  const sums = `SELECT round(total(cost), 8) AS cost, total(calls) AS calls, total(tokens) AS tokens, count(*) AS runs,
    total(at) AS times FROM runs WHERE ${TASK_OF}`
  return ledger.query<BacklogTotals>(sums, JSON.stringify(ids))[0] as BacklogTotals
}

/** What a task's row has as `settled` while its change is on the branch of a backlog. */
export const joinedMark = (backlog: string): string => `joined to the backlog ${backlog}`

export const joinedTo = (settled = ""): string | undefined => /^joined to the backlog (\w+)$/.exec(settled)?.[1]
