// Discarding a backlog or one of its tasks, and taking that back.

import { backlogOf, type Ledger, markRowsAnswered, type Row, readRow } from "@agent-perks/ledger"
import { takeOff } from "@agent-perks/workspace/backlog"
import { type Discarded, discardChange, type Undone, undoChange } from "@agent-perks/workspace/changes"
import { type Night, rowOf } from "./gate.ts"
import { canJoin, joinSome, leaveOut } from "./join.ts"
import { type Attendee, serve } from "./serve.ts"
import { dependantsOf, type TaskStatus, tasksOf } from "./tasks.ts"

/** The backlog whose branch has been built again. */
export interface Rebuilt {
  backlog?: Row
  /** The tasks that have been taken off it. */
  dropped?: number[]
}

/** Has every change that waits join, with no agent. One that does not fit is left for `perks resume`. */
async function joinAll(night: Night): Promise<void> {
  while (canJoin(tasksOf(night.branch.ledger, rowOf(night)))) {
    const misfit = await joinSome(night)
    if (misfit) leaveOut(night, misfit, "not-joined", misfit.why)
  }
}

/** Does `first`, and then has the branch hold all that fits. It throws if `first` has. */
async function rebuild(
  ledger: Ledger,
  row: Row,
  attendee: Attendee,
  first: (night: Night) => Promise<void>,
): Promise<Row> {
  let failure: unknown
  const caught = (night: Night): Promise<void> =>
    first(night).catch((error) => {
      failure = error
    })
  const ended = await serve(
    ledger,
    row,
    { ...attendee, silent: true },
    { first: caught, keepsBase: true, work: joinAll },
  )
  if (failure) throw failure
  return ended
}

/** The tasks that go together with a row: all of a backlog's, or else a task and those that wait for it. */
function tasksWith(ledger: Ledger, row: Row): { backlog?: Row; tasks: TaskStatus[] } {
  if (row.kind === "backlog") return { tasks: tasksOf(ledger, row) }
  const backlog = readRow(ledger, backlogOf(row) ?? "")
  if (!backlog || backlog.details.settled) return { tasks: [] }
  const [all, { number = 0 }] = [tasksOf(ledger, backlog), row.details]
  return { backlog, tasks: [...all.filter((task) => task.number === number), ...dependantsOf(all, number)] }
}

const runsWith = (ledger: Ledger, row: Row): Row[] => tasksWith(ledger, row).tasks.flatMap(({ runs }) => runs)

const isWaiting = ({ details }: Row): boolean => Boolean(details.change) && !details.settled

async function discardBacklog(ledger: Ledger, row: Row): Promise<Discarded> {
  const waiting = runsWith(ledger, row).filter(isWaiting)
  // The changes that never joined go too, even if there is no other.
  const isEmpty = row.state === "ended" && !row.details.change && waiting.length > 0
  const own: Discarded = isEmpty ? { settled: "discarded", branches: [] } : await discardChange(ledger, row)
  if (own.settled === "kept") return own
  for (const run of waiting) own.branches.push(...(await discardChange(ledger, run)).branches)
  markRowsAnswered(
    ledger,
    [row, ...runsWith(ledger, row)].map(({ id }) => id),
  )
  return own
}

/** For a task that has joined, this builds the branch again without it and those that wait for it, and checks that. */
export async function discardInBacklog(ledger: Ledger, row: Row, attendee: Attendee): Promise<Discarded & Rebuilt> {
  if (row.kind === "backlog") return discardBacklog(ledger, row)
  const { backlog, tasks } = tasksWith(ledger, row)
  if (!backlog || !tasks[0]?.joined) return discardChange(ledger, row)
  const [discarded, dropped] = [[] as Discarded[], new Set<number>()]
  const ended = await rebuild(ledger, backlog, attendee, async ({ branch }) => {
    await takeOff(branch)
    for (const run of runsWith(ledger, row).filter(isWaiting)) {
      discarded.push(await discardChange(ledger, run))
      dropped.add(run.details.number ?? 0)
    }
  })
  return { settled: "discarded", commit: discarded[0]?.commit, branches: [], dropped: [...dropped], backlog: ended }
}

/** Takes back a discard, with all that went with it. A task that was done joins again. */
export async function undoInBacklog(ledger: Ledger, row: Row, attendee: Attendee): Promise<Undone & Rebuilt> {
  const since = row.details.settlement?.at ?? 0
  const undone = await undoChange(ledger, row)
  if (undone.undone !== "discard") return undone
  for (const run of runsWith(ledger, row)) {
    const { settled, settlement } = run.details
    if (settled === "discarded" && settlement && settlement.at >= since) await undoChange(ledger, run)
  }
  const { backlog } = tasksWith(ledger, row)
  // A backlog that is at work finds the change by itself.
  if (backlog?.state !== "ended" || !canJoin(tasksOf(ledger, backlog))) return undone
  return { ...undone, backlog: await rebuild(ledger, backlog, attendee, async () => {}) }
}
