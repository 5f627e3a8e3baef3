// The first stage: a run gets its task, its row in the ledger, its session and the commit that it starts from.

import { statSync } from "node:fs"
import { resolve } from "node:path"
import { parseTask, type Task } from "@agent-perks/config/task"
import {
  holdRow,
  type Ledger,
  lastRunInSession,
  markResumed,
  type NewRow,
  newRunID,
  openLedger,
  openRow,
  type Row,
  readRow,
  releaseRow,
  rowWithKey,
  runInSession,
  setSession,
  successorOf,
  updateDetails,
  withRow,
} from "@agent-perks/ledger"
import { headOf } from "@agent-perks/system"
import { captureStart, rootOf, type Start } from "@agent-perks/workspace/start"
import { failAs, RunError } from "./errors.ts"
import { knowsWorkspaces, recoverRuns } from "./recover.ts"
import type { CarryOver, Retry, RunRequest, Subject } from "./types.ts"

const STORED_TASK_CHARACTERS = 20_000
/** Each reader of a row parses its details, so a prompt and data that are longer than this are not kept there. */
const STORED_PROMPT_CHARACTERS = 200_000

export interface Submitted {
  ledger: Ledger
  request: RunRequest
  task: Task
  row: NewRow
  /** The row as an earlier try left it. */
  earlier?: Row
}

export function subjectOf({ subject, starter, prompt, directory }: RunRequest): Subject {
  const kind = starter.kind === "route" ? "delivery" : starter.kind
  return { kind, name: kind === "run" ? prompt : starter.name, ...subject, directory: resolve(directory) }
}

/** The run that a request resumes, if it resumes one. */
const resumedBy = ({ answers }: RunRequest): Row | undefined => (answers?.text === undefined ? answers?.row : undefined)

function retryOf(request: RunRequest): Retry {
  const { timeoutMs, allow, prompt, outside, instructions, answer, sessionID, title, isRebase } = request
  const unsent = { prompt, outside, instructions, answer, sessionID, title, isRebase }
  // The gateway keeps a delivery itself.
  const isKept = request.starter.kind !== "route" && JSON.stringify(unsent).length <= STORED_PROMPT_CHARACTERS
  return { timeoutMs, allow, unsent: isKept ? unsent : undefined }
}

function rowFor(request: RunRequest, task: Task, id: string): NewRow {
  const { key, answers, starter, summary, agent, model, permission, plugins, maxCalls, place, isRebase } = request
  const maxCost = request.replyMaxCost ?? request.maxCost
  const { id: ref, ...subject } = subjectOf(request)
  const confinedEnv = request.confinedEnv && Object.entries(request.confinedEnv)
  const carryOver: CarryOver = { agent, model, permission, plugins, maxCost, maxCalls, place, confinedEnv }
  const asked = answers ? (answers.row.details.task ?? parseTask(answers.row.name)) : task
  const check = task.check ?? request.check ?? asked.check
  const stored = { ...asked, check, text: headOf(asked.text, STORED_TASK_CHARACTERS) }
  return {
    ...subject,
    id,
    ref,
    key,
    details: {
      starter,
      task: stored,
      answer: answers?.text && !isRebase ? headOf(answers.text, STORED_TASK_CHARACTERS) : undefined,
      // The run that resumes a rebase must leave no conflict markers either.
      isRebase: isRebase ?? resumedBy(request)?.details.isRebase,
      number: request.listed?.number,
      summary,
      carryOver,
      retry: retryOf(request),
    },
  }
}

/** Finds the run's row, or the id for a new one, and takes its lock. */
export async function hold(request: RunRequest): Promise<Submitted> {
  const ledger = openLedger(request.env)
  const earlierTry = (): Row | undefined => (request.key === undefined ? undefined : rowWithKey(ledger, request.key))
  // A killed run may still have this session, or this delivery's work in its clone. A new ledger has to learn of old clones.
  if (request.sessionID || earlierTry() || !knowsWorkspaces(ledger)) await recoverRuns(request.env)
  const id = earlierTry()?.id ?? request.id ?? newRunID()
  await holdRow(ledger, id)
  const task = parseTask(request.prompt)
  return { ledger, request, task, row: rowFor(request, task, id), earlier: earlierTry() }
}

/** Two runs in one session would take each other's replies for their own. */
function refuseIfBusy(ledger: Ledger, sessionID: string | undefined): void {
  const other = runInSession(ledger, sessionID)
  const advice = `Wait for it, or: perks stop ${other}`
  if (other) throw new RunError("session-busy", `The run ${other} is working in that session. ${advice}`)
}

/** Writes the row. Nothing may be spent before this has succeeded. A reply that has to be refused gets no row. */
export function writeRow({ ledger, request, row }: Submitted): void {
  try {
    ledger.transaction(() => {
      if (request.answers) refuseIfBusy(ledger, request.sessionID)
      const resumed = resumedBy(request)?.id
      if (resumed && !markResumed(ledger, resumed, row.id))
        throw new RunError("session-busy", `${resumed} has just been resumed by another command.`)
      openRow(ledger, row)
      setSession(ledger, row.id, request.answers && request.sessionID)
    })
  } catch (error) {
    releaseRow(ledger, row.id)
    throw error
  }
}

/** The run whose work this one goes on from: an earlier try, the run that it answers, or the last in its session. */
function predecessorOf({ ledger, row, earlier, request: { answers, sessionID, starter } }: Submitted): Row | undefined {
  const hasWork = (run: Row | undefined): boolean => Boolean(run?.details.change ?? run?.details.stranded)
  // A job always starts afresh.
  const inSession =
    sessionID && starter.kind !== "job" ? (answers?.row ?? lastRunInSession(ledger, sessionID, row.id)) : undefined
  let found = hasWork(earlier) ? earlier : (inSession ?? earlier)
  // A run that ended before it had a workspace has left the work where it was.
  if (!hasWork(found) && found?.details.from) found = readRow(ledger, found.details.from)
  for (let next = found?.id; next; next = successorOf(found?.details.settled)) found = readRow(ledger, next)
  return found
}

/** Claims the session, checks what can be checked at once, and notes the checkout as it is now. */
export async function submit(submitted: Submitted): Promise<Start | undefined> {
  const { ledger, request, task, row } = submitted
  const { sessionID, env, place = "clone" } = request
  const { id, directory } = row
  if (sessionID && readRow(ledger, id)?.sessionID !== sessionID)
    ledger.transaction(() => {
      refuseIfBusy(ledger, sessionID)
      setSession(ledger, id, sessionID)
    })
  // A `keep` or `discard` that began before the claim finishes first. One that begins later sees the claim, and is refused.
  const from = predecessorOf(submitted)?.id
  if (from && from !== id) await withRow(ledger, from, () => {})
  updateDetails(ledger, id, { from })

  if (!request.prompt.trim()) throw new RunError("invalid-input", "The prompt is empty.")
  if (task.error) throw new RunError("invalid-input", task.error)
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory())
    throw new RunError("invalid-input", `${directory} is not a folder`)
  if (request.listed?.start) return undefined
  const start =
    place === "clone" || place === "clean-clone"
      ? await captureStart(ledger, { run: id, directory, env, clean: place === "clean-clone" }).catch(
          failAs("workspace-failed"),
        )
      : undefined
  // Runs that edit one checkout in place take turns.
  const inPlace = start || place === "read-only" ? undefined : rootOf(directory)
  updateDetails(ledger, id, { start, inPlace })
  return start
}
