// Where each task of a backlog stands. This follows from its runs, so there is nothing else to keep in step.

import {
  joinedTo,
  type Ledger,
  OUTCOMES,
  type PlannedTask,
  type Row,
  readRow,
  runsOfBacklogs,
  successorOf,
} from "@agent-perks/ledger"

/**
 * A task is `held` if one that it waits for is not going to join without a person, and `ready` while its change waits to join.
 * It has `ended` if its run was not done. It is `kept` if its change has gone into the checkout by another way than this branch.
 */
export type TaskState =
  "waiting" | "held" | "running" | "ready" | "joined" | "no-change" | "ended" | "kept" | "discarded"

export interface TaskStatus extends PlannedTask {
  state: TaskState
  /** Oldest first. A reply, a retry and a return to the newest tree are each a run. */
  runs: Row[]
  /** Whether the backlog's branch has a commit of it. */
  joined: boolean
  /** Whether tasks that wait for it can start. */
  isMet: boolean
  /** Of a task that is `held`, the tasks that hold it up. */
  heldBy?: number[]
}

/** A backlog, and those whose plan it has taken over. They share their tasks' runs and one cap. */
export const lineageOf = ({ id, details }: Row): string[] => [...(details.plan?.earlier ?? []), id]

/** The backlog that works on a plan now. */
export function newestOf(ledger: Ledger, backlog: Row): Row {
  const next = readRow(ledger, backlog.details.next ?? "")
  return next ? newestOf(ledger, next) : backlog
}

/** Whether a run has a change that is done, and that is not on the branch yet. */
export const isReady = ({ state, record, details }: Row): boolean =>
  state === "ended" && record?.outcome === "done" && Boolean(details.change) && !details.settled

function stateOf(backlog: Row, runs: Row[]): TaskState {
  const last = runs.at(-1)
  if (!last) return "waiting"
  if (last.state !== "ended") return "running"
  if (isReady(last)) return "ready"
  const { settled } = last.details
  if (settled === "discarded") return "discarded"
  if (successorOf(settled)) return "ended"
  if (settled) return joinedTo(settled) === backlog.id ? "joined" : "kept"
  if (last.record?.outcome !== "done") return "ended"
  // A reply that only answers a question leaves the task where it was.
  const before = stateOf(backlog, runs.slice(0, -1))
  return before === "joined" || before === "kept" ? before : "no-change"
}

export function tasksOf(ledger: Ledger, backlog: Row): TaskStatus[] {
  const { plan, startedAt = 0 } = backlog.details
  const byNumber = Map.groupBy(runsOfBacklogs(ledger, lineageOf(backlog)), ({ details }) => details.number)
  const tasks = new Map<number, TaskStatus>()
  for (const planned of plan?.tasks ?? []) {
    const runs = byNumber.get(planned.number) ?? []
    const state = stateOf(backlog, runs)
    const joined = runs.some(({ details }) => joinedTo(details.settled) === backlog.id)
    // What the user kept before this branch began is in its base.
    const isInBase = state === "kept" && runs.some(({ details }) => (details.settlement?.at ?? startedAt) < startedAt)
    tasks.set(planned.number, { ...planned, state, runs, joined, isMet: joined || isInBase || state === "no-change" })
  }
  const known = new Map<number, boolean>()
  function isStuck(number: number): boolean {
    const { state, isMet, after } = tasks.get(number) as TaskStatus
    if (!known.has(number))
      known.set(
        number,
        !isMet && state !== "running" && (state === "waiting" || state === "ready" ? after.some(isStuck) : true),
      )
    return known.get(number) as boolean
  }
  return [...tasks.values()].map((task) =>
    (task.state === "waiting" || task.state === "ready") && isStuck(task.number)
      ? { ...task, state: "held", heldBy: task.after.filter(isStuck) }
      : task,
  )
}

export const metIn = (tasks: TaskStatus[]): Set<number> =>
  new Set(tasks.flatMap(({ number, isMet }) => (isMet ? number : [])))

/** The tasks that wait for the one with this number, however indirectly. */
export function dependantsOf(tasks: TaskStatus[], number: number): TaskStatus[] {
  const found = new Set([number])
  for (const known of found) for (const task of tasks) if (task.after.includes(known)) found.add(task.number)
  return tasks.filter((task) => task.number !== number && found.has(task.number))
}

/** Whether a task was cut off or turned away through no fault of its agent, so that `perks resume` tries it again. */
export function isRetried({ state, runs }: TaskStatus): boolean {
  const { outcome = "done", code } = runs.at(-1)?.record ?? {}
  if (state !== "ended") return false
  if (outcome === "budget") return code === "daily-limit" || code === "backlog-cost-limit"
  return !OUTCOMES[outcome].answered || code === "not-verified" || code === "not-joined"
}
