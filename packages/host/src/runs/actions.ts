// What a person can do to a run.

import { setTimeout as sleep } from "node:timers/promises"
import { runContext } from "@agent-perks/builtin/run-context"
import { builtinCommand } from "@agent-perks/config/catalog"
import {
  dismissRow,
  findRow,
  innerRows,
  type Ledger,
  lastGoalOrLoop,
  type Row,
  readRow,
  requestStop,
  runInSession,
  waitingRows,
} from "@agent-perks/ledger"
import type { CarryOver, RunInternals, RunOptions } from "@agent-perks/runs"
import { recoverRuns } from "@agent-perks/runs/recover"
import { asSameTask } from "../backlog/options.ts"

export const DEFAULT_TIMEOUT_MS: number = 12 * 3_600_000
const STOP_WAIT_MS = 60_000

export const isActive = ({ state }: Row): boolean => state !== "ended" && state !== "queued"

/** An agent with a shell must not grant itself a permission, or hide or end other work. */
export function refuseIfUnattended(what: string): void {
  if (runContext(process.env).unattended) throw new Error(`An unattended run cannot ${what}.`)
}

/** Asks each run to stop, and waits until it has. It returns the rows as they then are. */
export async function stopRuns(ledger: Ledger, ids: string[]): Promise<Row[]> {
  for (const id of ids) requestStop(ledger, id)
  const giveUp = performance.now() + STOP_WAIT_MS
  const rows = (): Row[] => ids.flatMap((id) => readRow(ledger, id) ?? [])
  while (rows().some(isActive) && performance.now() < giveUp) {
    await sleep(100)
    await recoverRuns(ledger.env, { killedOnly: true })
  }
  return rows()
}

/** The command that resumes a row's goal or loop. One that is done goes on too if it checks the work, so that it does so again. */
export function taskToResume(ledger: Ledger, row: Row): string | undefined {
  const own = row.kind === "goal" || row.kind === "loop" ? row : innerRows(ledger, row).at(-1)
  const asked = builtinCommand(row.details.task?.kind) && row.details.task?.kind
  // A goal or loop whose run was killed has no record of its own yet. A reply that was refused never reached it.
  const inner =
    own ?? (asked && row.record?.outcome !== "interrupted" ? lastGoalOrLoop(ledger, row.sessionID ?? "") : undefined)
  const kind = inner?.kind ?? (row.record?.outcome === "interrupted" ? asked : undefined)
  const { minutes, alwaysChecks } = builtinCommand(kind) ?? {}
  const { outcome, check } = inner?.record ?? {}
  return minutes && outcome !== "cancelled" && (outcome !== "done" || check || alwaysChecks) ? kind : undefined
}

/** Throws unless a new run may take over from this one. */
export function refuseToCarryOn(ledger: Ledger, row: Row): void {
  const { id, sessionID, details, kind } = row
  if (kind === "backlog")
    throw new Error(`${id} is a backlog. Give the run of one of its tasks, which this lists: perks show ${id}`)
  if (isActive(row)) throw new Error(`${id} has not ended. Wait for it, or: perks stop ${id}`)
  if (row.state === "queued") throw new Error(`${id} is a delivery that is queued for another try.`)
  if (kind === "delivery" && row.record?.outcome === "interrupted")
    throw new Error(
      `${id} is a delivery that was killed. The gateway tries it again, so a reply would do the work twice.`,
    )
  if (details.stranded) throw new Error(`A reply would begin without the work of ${id}. ${details.stranded}`)
  const busy = runInSession(ledger, sessionID)
  if (busy) throw new Error(`The run ${busy} is working in that session. Wait for it, or: perks stop ${busy}`)
  // Its session holds a stranger's text, and only the ledger knows what its route allowed.
  if (kind === "delivery" && sessionID && !details.carryOver)
    throw new Error(`${id} ran before the ledger existed. Use: perks gateway replay ${row.ref}`)
  if (row.record?.within?.kind === "route")
    throw new Error(`${id} was part of a delivery. Find that with: perks gateway deliveries`)
}

/** What a new run takes over from an ended one: its project, name, agent, model, caps and confinement. */
export function carriedOver(ledger: Ledger, row: Row): Omit<RunOptions, "timeoutMs" | "prompt"> & RunInternals {
  const { directory, name, details } = row
  const { confinedEnv, ...carried } = (details.carryOver ?? {}) as CarryOver
  return {
    // Work from before workspaces, or from a person's own session, was done in the checkout.
    place: (details.carryOver ?? details.workspace) ? "clone" : "in-place",
    ...carried,
    confinedEnv: confinedEnv && Object.fromEntries(confinedEnv),
    directory,
    subject: { kind: "run", name },
    summary: details.summary,
    ...asSameTask(ledger, row),
  }
}

/** The options of a run that answers an ended one, in its session. */
export function replyTo(ledger: Ledger, row: Row, text: string): Omit<RunOptions, "timeoutMs"> & RunInternals {
  // Only the run that a goal or loop was part of knows its caps and its confinement.
  const parent = row.parent && readRow(ledger, row.parent)
  if (parent) return replyTo(ledger, parent, text)
  const { id, sessionID } = row
  refuseToCarryOn(ledger, row)
  if (!sessionID) throw new Error(`${id} ended before it had a session, so there is nothing to carry on.`)
  if (!text.trim()) throw new Error("The reply is empty.")
  const task = taskToResume(ledger, row)
  return {
    ...carriedOver(ledger, row),
    sessionID,
    answers: { row, text },
    ...(task ? { prompt: `/${task} resume`, answer: text } : { prompt: text }),
  }
}

/** The options of a run that moves an ended one's change onto the checkout as it is now. */
export function rebaseOf(ledger: Ledger, row: Row): ReturnType<typeof replyTo> {
  const { id, details } = row
  if (!isActive(row) && !details.change) throw new Error(`${id} has brought back no change.`)
  if (details.settled) throw new Error(`The change of ${id} has been ${details.settled}.`)
  const prompt = "Settle the conflicts between your work and the user's checkout, and make sure that the result works."
  return { ...replyTo(ledger, row, prompt), prompt, answer: undefined, isRebase: true }
}

export const describeStop = (row: Row): string =>
  isActive(row) ? `${row.id} has been asked to stop, and has not done so yet.` : `Stopped ${row.id}.`

/** Takes entries out of the report, and returns the ids of all rows that have gone with them. */
export function dismiss(ledger: Ledger, given: string[]): string[] {
  const rows = given.map((id) => findRow(ledger, id))
  const open = rows.find(({ state }) => state !== "ended")
  if (open) throw new Error(`${open.id} has not ended.`)
  return rows.flatMap((row) => dismissRow(ledger, row))
}

export function describeDismissal(ledger: Ledger, dismissed: string[]): string {
  const waiting = waitingRows(ledger).flatMap(({ id }) => (dismissed.includes(id) ? id : []))
  const note = waiting.length > 0 ? ` A change stays listed until you keep or discard it: ${waiting.join(" ")}` : ""
  return `Dismissed ${dismissed.length === 1 ? dismissed[0] : `${dismissed.length} entries`}.${note}`
}
