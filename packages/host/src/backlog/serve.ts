// Opens a backlog's row, has some work done under it, and ends it. A new list, `resume`, a reply and a rebuild all go through this.

import { setMaxListeners } from "node:events"
import {
  addProgress,
  clearProgress,
  isStopRequested,
  type Ledger,
  markRowsAnswered,
  type NewRow,
  newRunID,
  openRow,
  type Plan,
  type Row,
  readRow,
  releaseRow,
  requestStop,
  runsOfBacklogs,
  setStage,
  takeRow,
  updateDetails,
  type Verification,
} from "@agent-perks/ledger"
import type { Progress, Verdict } from "@agent-perks/runs"
import { attempt, verdictOf } from "@agent-perks/runs/errors"
import { finishRun } from "@agent-perks/runs/finish"
import { closeBranch, openBranch, readTip } from "@agent-perks/workspace/backlog"
import { endingOf, verifyBranch } from "./ending.ts"
import { checkAtStart, type Night } from "./gate.ts"
import { type BacklogOptions, STARTER } from "./options.ts"
import { lineageOf, tasksOf } from "./tasks.ts"

const STOP_POLL_MS = 200

/** Who has a backlog served, and what they have given on the command line. */
export interface Attendee {
  signal: AbortSignal
  onProgress?(progress: Progress): void
  /** The id for a new row, if one is needed. */
  id?: string
  options?: BacklogOptions
  check?: string
  /** Set where a person waits for the result, and no agent works. */
  silent?: boolean
}

export interface Service {
  /** Comes before the branch is opened for the work, with the branch as it was. */
  first?(night: Night): Promise<void>
  /** Whether a branch that no task is on keeps its base, where it would otherwise begin from the checkout as it is now. */
  keepsBase?: boolean
  work(night: Night): Promise<void>
}

const busy = (id: string): Error => new Error(`The backlog ${id} is at work. Wait for it, or: perks stop ${id}`)

export type List = Pick<Row, "directory" | "name"> & { plan: Plan }

export function newBacklog({ directory, name, plan }: List, id = newRunID()): NewRow {
  return { id, kind: "backlog", name, directory, details: { plan, starter: STARTER } }
}

/** A backlog that has been kept stays as it is, for `perks undo`. A new one goes on with what is left of its plan. */
function successorOf(row: Row, id?: string): NewRow {
  const { plan, check, carryOver } = row.details
  const next = newBacklog({ ...row, plan: { ...(plan as Plan), earlier: lineageOf(row) } }, id)
  return { ...next, details: { ...next.details, check, carryOver } }
}

/** Takes the row's lock, and writes the row. */
function open(ledger: Ledger, given: NewRow, { id, options, check }: Attendee): Row {
  if (!takeRow(ledger, given.id)) throw busy(given.id)
  const known = readRow(ledger, given.id)
  const { settled, next, start } = known?.details ?? {}
  const row = known && settled ? successorOf(known, id) : (known ?? given)
  const isRefused = next || settled === "discarded"
  if (isRefused || row.id !== given.id) releaseRow(ledger, given.id)
  if (isRefused)
    throw next
      ? busy(next)
      : new Error(`The backlog ${given.id} has been discarded. This brings it back: perks undo ${given.id}`)
  takeRow(ledger, row.id)
  ledger.transaction(() => {
    openRow(ledger, row === known ? { ...row, details: { start } } : row)
    setStage(ledger, row.id, "backlog")
    clearProgress(ledger, row.id)
    const isNewCheck = check !== undefined && check !== row.details.check
    updateDetails(ledger, row.id, {
      carryOver: { ...options },
      ...(isNewCheck && { check: check || null, hasPassed: null }),
    })
    if (row.id === given.id) return
    updateDetails(ledger, given.id, { next: row.id })
    markRowsAnswered(ledger, [given.id])
  })
  return readRow(ledger, row.id) as Row
}

/** Resolves with the row once it has ended. It throws only if the backlog cannot be taken in hand. */
export async function serve(ledger: Ledger, given: NewRow, attendee: Attendee, service: Service): Promise<Row> {
  const row = open(ledger, given, attendee)
  const { id, kind, name, directory } = row
  const now = (): Row => readRow(ledger, id) ?? row
  const stop = new AbortController()
  const { signal: interrupt } = attendee
  // Each task that is at work listens to it.
  setMaxListeners(0, interrupt)
  const signal = AbortSignal.any([interrupt, stop.signal])
  const warnings: string[] = []
  function report(progress: Progress): void {
    if (progress.type === "warning") warnings.push(progress.text)
    attempt(() => addProgress(ledger, id, progress.type, progress.text))
    attempt(() => attendee.onProgress?.(progress))
  }
  function passOnStop(): void {
    if (!isStopRequested(ledger, id)) return
    stop.abort()
    for (const run of runsOfBacklogs(ledger, lineageOf(row))) requestStop(ledger, run.id)
  }
  const poll = setInterval(() => attempt(passOnStop), STOP_POLL_MS)

  let night: Night | undefined
  let cause: Verdict | undefined
  let verification: Verification | undefined
  try {
    const { first, keepsBase, work } = service
    if (first) await first({ branch: await openBranch(ledger, row, { keepsBase: true }), signal, interrupt, report })
    night = { branch: await openBranch(ledger, now(), { keepsBase }), signal, interrupt, report }
    await checkAtStart(night, (await readTip(night.branch)).commit)
    await work(night)
    cause = night.pause
    verification = await verifyBranch(night)
  } catch (error) {
    cause = verdictOf(error, "workspace-failed")
  }
  clearInterval(poll)
  if (night) await closeBranch(night.branch).catch(() => {})
  if (interrupt.aborted) cause = { outcome: "interrupted", reason: "It was stopped from outside." }
  else if (signal.aborted) cause = { outcome: "cancelled", code: "stopped", reason: "You stopped it." }

  // Only a task's last run can still need a person.
  markRowsAnswered(
    ledger,
    tasksOf(ledger, now()).flatMap(({ runs }) => runs.slice(0, -1).map((run) => run.id)),
  )
  const ending = {
    ...endingOf(ledger, now(), cause, verification),
    change: now().details.change,
    verification,
    warnings,
  }
  const how = { env: ledger.env, silent: attendee.silent || interrupt.aborted }
  const { problems } = await finishRun({ run: id, kind, name, directory }, ending, how)
  for (const text of problems) report({ type: "warning", text })
  return now()
}
