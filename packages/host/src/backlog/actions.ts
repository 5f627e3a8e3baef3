// The ways in which a backlog is put to work.

import { heldRows, type Ledger, type NewRow, type Plan, type Row, waitingRows } from "@agent-perks/ledger"
import { takeOff } from "@agent-perks/workspace/backlog"
import { canJoin } from "./join.ts"
import { workThrough } from "./night.ts"
import { backlogFor } from "./options.ts"
import { type Attendee, type List, newBacklog, serve } from "./serve.ts"
import { dependantsOf, isRetried, newestOf, type TaskStatus, tasksOf } from "./tasks.ts"

const isOpen = (task: TaskStatus): boolean => task.runs.length === 0 || isRetried(task)

/** Gives a run to each task that has not begun, was cut off or has failed. */
export const resumeBacklog = (ledger: Ledger, row: NewRow, attendee: Attendee): Promise<Row> =>
  serve(ledger, row, attendee, { work: (night) => workThrough(night, isOpen) })

export const startBacklog = (ledger: Ledger, list: List, attendee: Attendee): Promise<Row> =>
  resumeBacklog(ledger, newBacklog(list, attendee.id), attendee)

/** Names each backlog that has some of these tasks already. After a kill, people type the first command again. */
export function repeatWarnings(ledger: Ledger, { file, tasks }: Plan): string[] {
  const sources = new Set(tasks.map(({ source }) => source))
  const hasSome = ({ details: { plan } }: Row): boolean =>
    file !== undefined && plan?.file === file && plan.tasks.some(({ source }) => sources.has(source))
  return [...heldRows(ledger), ...waitingRows(ledger)]
    .filter(hasSome)
    .map(
      ({ id }) =>
        `The backlog ${id} has some of these tasks too, and they are now paid for again. See: perks show ${id}`,
    )
}

/** The backlog that `perks resume` goes on with. It throws if there is nothing to go on with. */
export function resumable(ledger: Ledger, given: Row): Row {
  const row = newestOf(ledger, given)
  const { id, state, details, record } = row
  if (state !== "ended") throw new Error(`The backlog ${id} is at work. Follow it with: perks watch ${id}`)
  if (details.settled === "discarded")
    throw new Error(`The backlog ${id} has been discarded. This brings it back: perks undo ${id}`)
  if (!details.plan)
    throw new Error(
      `The plan of the backlog ${id} was lost with the ledger. Keep what it has, and start the list again.`,
    )
  const tasks = tasksOf(ledger, row)
  const isCutOff = record?.outcome !== "done" && record?.outcome !== "needs-you" && !details.settled
  if (isCutOff || canJoin(tasks) || tasks.some((task) => isOpen(task) && task.state !== "held")) return row
  throw new Error(`No task of the backlog ${id} can go on by itself. This says what each needs: perks show ${id}`)
}

/** Moves every task onto the checkout as it is now. One that no longer fits goes back to its run. */
export function rebaseBacklog(ledger: Ledger, row: Row, attendee: Attendee): Promise<Row> {
  return serve(ledger, row, attendee, {
    first: ({ branch }) => takeOff(branch),
    work: (night) => workThrough(night, () => false),
  })
}

/** Once a run in another process has ended, has its change join, and starts the tasks that waited for it. */
export async function carryOnAfter(ledger: Ledger, run: Row, attendee: Attendee): Promise<Row | undefined> {
  const row = backlogFor(ledger, run)
  // A backlog that is at work sees the run by itself.
  if (row?.state !== "ended" || run.record?.outcome !== "done") return undefined
  const waiting = dependantsOf(tasksOf(ledger, row), run.details.number ?? 0).map(({ number }) => number)
  if (!run.details.change && waiting.length === 0) return undefined
  const isWanted = (task: TaskStatus): boolean => isOpen(task) && waiting.includes(task.number)
  return serve(ledger, row, attendee, { work: (night) => workThrough(night, isWanted) })
}
