// A backlog as a table of its tasks, for people and for `--json`.

import {
  backlogTotals,
  type Change,
  type EndCode,
  isRejected,
  joinedTo,
  type Ledger,
  OUTCOMES,
  type Outcome,
  type Row,
  readRow,
  replyCommandOf,
  rounded,
  type Verdict,
  type Verification,
} from "@agent-perks/ledger"
import { columns } from "@agent-perks/system"
import { renderActive, shown, withoutMarkers } from "../runs/render.ts"
import { type ActiveRun, dollars, toActive } from "../runs/status.ts"
import { isRetried, type TaskState, type TaskStatus, tasksOf } from "./tasks.ts"

/** A table names so many of the tasks that have not begun, and counts the rest. */
const LISTED_WAITING = 10

export interface TaskView {
  number: number
  title: string
  after: number[]
  state: TaskState
  /** `state` in words, with the outcome of a run that has ended. */
  status: string
  /** Its newest run. */
  run: string | null
  outcome: Outcome | null
  code: EndCode | null
  verdict: Verdict | null
  joined: boolean
  /** Of all its runs. */
  cost: number
  /** Why it has not joined, and the command that goes on with it. */
  reason?: string
  next?: string
}

export interface BacklogView {
  id: string
  outcome: Outcome | null
  code: EndCode | null
  reason: string | null
  cost: number
  calls: number
  tokens: number
  change: Change | null
  verification: Verification | null
  tasks: TaskView[]
}

/** The verdict on a task's change, which a later run that changed nothing leaves as it is. */
export function verdictOf({ runs }: TaskStatus): Verdict | null {
  // Further work is verified alone, and must not hide that the work before it had to change tests.
  const parts = runs.filter(({ details }) => joinedTo(details.settled) || details.isFolded)
  if (parts.some(({ record }) => record?.verification?.verdict === "tests-changed")) return "tests-changed"
  const run = runs.findLast(({ details, record }) => record && details.change) ?? runs.at(-1)
  return run?.details.change ? (run.record?.verification?.verdict ?? null) : null
}

export function stateWords({ state, runs, heldBy = [] }: TaskStatus): string {
  const last = runs.at(-1)
  const { outcome = "done", code, verification } = last?.record ?? {}
  if (state === "running" && last) return last.details.providerWait ? "waiting for the provider" : toActive(last).state
  if (state === "held") return `waits for ${heldBy.join(", ")}`
  if (state !== "ended") return { ready: "joining", "no-change": "no change" }[state as string] ?? state
  if (code === "not-joined" || code === "changes-settings") return "does not fit"
  return isRejected(verification) ? "not accepted" : OUTCOMES[outcome].words
}

function toView(backlog: Row, task: TaskStatus): TaskView {
  const { number, title, after, state, runs, joined } = task
  const last = runs.at(-1)
  const record = last?.state === "ended" ? last.record : undefined
  const isOpen = record && (state === "ended" || state === "no-change")
  const reason = state === "no-change" ? `Nothing was changed. ${record?.handoff ?? ""}` : record?.reason
  return {
    number,
    title,
    after,
    state,
    status: stateWords(task),
    run: last?.id ?? null,
    outcome: record?.outcome ?? null,
    code: record ? (state === "no-change" ? "no-change" : (record.code ?? record.outcome)) : null,
    verdict: verdictOf(task),
    joined,
    cost: rounded(runs.reduce((sum, { cost }) => sum + cost, 0)),
    reason: isOpen ? withoutMarkers(reason ?? "") : undefined,
    next: isOpen
      ? isRetried(task)
        ? `perks resume ${backlog.id}`
        : replyCommandOf({ ...record, outcome: "needs-you" })
      : undefined,
  }
}

export function viewOf(ledger: Ledger, row: Row): BacklogView {
  const { id, state, details } = row
  const record = state === "ended" ? row.record : undefined
  const { cost, calls, tokens } = backlogTotals(ledger, [id])
  return {
    id,
    outcome: record?.outcome ?? null,
    code: record ? (record.code ?? record.outcome) : null,
    reason: record?.reason ?? null,
    cost,
    calls,
    tokens,
    change: (!details.settled && details.change) || null,
    verification: record?.verification ?? null,
    tasks: tasksOf(ledger, row).map((task) => toView(row, task)),
  }
}

/** The table, and under it what each task that has not joined needs. */
export function taskLines(tasks: TaskView[]): string[] {
  const unlisted = new Set(tasks.filter(({ run }) => !run).slice(LISTED_WAITING))
  const rows = tasks
    .filter((task) => !unlisted.has(task))
    .map(({ number, run, status, verdict, cost, title }) => [
      `${number}`,
      run ?? "-",
      status,
      verdict ?? "-",
      run ? dollars(cost) : "-",
      shown(title, 60),
    ])
  const table = columns([["#", "RUN", "STATE", "VERDICT", "COST", "TASK"], ...rows]).split("\n")
  // Tasks that one cause has cut off are named together.
  const byNeed = Map.groupBy(
    tasks.filter(({ reason }) => reason),
    ({ reason, next }) => `${reason} ${next}`,
  )
  const needs = [...byNeed.values()].flatMap((group) => {
    const { reason = "", next } = group[0] as TaskView
    const numbers = group.map(({ number }) => number).join(", ")
    return [`Task${group.length > 1 ? "s" : ""} ${numbers}: ${shown(reason, 400)}`, ...(next ? [`  ${next}`] : [])]
  })
  return [...table, ...(unlisted.size > 0 ? [`${unlisted.size} more have not begun.`] : []), ...needs]
}

export interface WithTasks {
  tasks?: TaskView[]
}

/** A backlog's own row has spent nothing, so what is shown of it gets its tasks, and their sums. Anything else stays as it is. */
export function withTasks<Shown extends Pick<Row, "kind">>(
  ledger: Ledger,
  id: string,
  given: Shown,
): Shown & WithTasks {
  const row = given.kind === "backlog" && readRow(ledger, id)
  if (!row) return given
  const { cost, calls, tokens, tasks } = viewOf(ledger, row)
  return { ...given, cost, calls, tokens, tasks }
}

/** The table of what runs, and under it the tasks of each backlog. */
export function renderRunning(runs: (ActiveRun & WithTasks)[]): string {
  const lists = runs.flatMap(({ id, name, tasks }) =>
    tasks ? ["", `Backlog ${id}, ${shown(name, 60)}:`, ...taskLines(tasks)] : [],
  )
  return [renderActive(runs), ...lists].join("\n")
}
