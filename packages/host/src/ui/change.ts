// A change with what can be done to it: keep, commit, rebase, discard, or take one of those back.

import { backlogOf, joinedTo, type Ledger, type Row, readRow, successorOf, UNDO_MS } from "@agent-perks/ledger"
import { messageOf } from "@agent-perks/system"
import { html } from "hono/html"
import { tasksOf } from "../backlog/tasks.ts"
import { diffView, lazyDiff } from "./diff/view.ts"
import { evidenceView } from "./evidence.ts"
import { button, changeSize, type Offer, runLink, type View, verdictBadge } from "./parts.ts"

const HINT = html`<p class="quiet hint">Click a line's number to comment on it. <span class="keys"><kbd>n</kbd> <kbd>p</kbd> next and previous file, <kbd>j</kbd> <kbd>k</kbd> change, <kbd>↓</kbd> <kbd>↑</kbd> line, <kbd>c</kbd> comment</span></p>`

/** Whether a backlog's branch is in use, or is about to be. It cannot be built again meanwhile. */
export const isJoining = (ledger: Ledger, backlog: Row): boolean =>
  backlog.state !== "ended" || tasksOf(ledger, backlog).some(({ state }) => state === "ready")

function offersFor(ledger: Ledger, row: Row): Offer[] {
  const { id, kind, record, details } = row
  const { settled, settlement } = details
  const fields = { id }
  const backlog = readRow(ledger, joinedTo(settled) ?? "")
  if (backlog) {
    if (backlog.details.settled || isJoining(ledger, backlog)) return []
    const question =
      "Drop this task? The branch is built again without it and the tasks that wait for it. You can undo that."
    return [{ label: "Drop this task…", action: "discard", fields, question }]
  }
  const canUndo = settlement && Date.now() - settlement.at < UNDO_MS
  if (settled)
    return canUndo ? [{ label: settled === "kept" ? "Undo the keep" : "Undo the discard", action: "undo", fields }] : []
  const isDone = record?.outcome === "done" || (kind === "backlog" && record?.verification?.verdict !== "fails")
  const question = `Discard this ${kind === "backlog" ? "backlog" : "change"}? Its branch is deleted, and your own files stay as they are. You can undo that.`
  const discard: Offer = { label: "Discard…", action: "discard", fields, question }
  // Keeping a task that its backlog has left out takes the change past that judgement.
  const alone = backlogOf(row) && "This task has not joined its backlog. Keep its change by itself, all the same?"
  return [
    {
      label: kind === "backlog" ? "Keep as commits" : "Keep as a commit",
      action: "commit",
      fields,
      kind: isDone && !alone && "primary",
      question: alone,
    },
    { label: "Keep as files", action: "keep", fields, question: alone },
    { label: "Rebase", action: "rebase", fields },
    discard,
  ]
}

function fateOf(ledger: Ledger, { details: { settled } }: Row): View | undefined {
  const backlog = readRow(ledger, joinedTo(settled) ?? "")
  const later = backlog && isJoining(ledger, backlog) && " It can be dropped once that has ended or been stopped."
  if (backlog) return html`<span>It has joined <a href="${runLink(backlog.id)}">its backlog</a>.${later}</span>`
  return settled ? html`<span>It has been ${settled}.</span>` : undefined
}

/** The size of a row's change, and its buttons. There are none while a run is at work on it. */
export function changeBar(ledger: Ledger, row: Row, isAtWork: boolean): View | undefined {
  const { change, settled } = row.details
  if (!change) return undefined
  const branches = settled ? [] : [change.branch, ...change.others].map((branch) => html`<code>${branch}</code>`)
  return html`<div class="toolbar">
    <p class="facts">${changeSize(change)}${branches}${fateOf(ledger, row)}</p>
    <div class="actions">${!isAtWork && offersFor(ledger, row).map(button)}</div>
  </div>`
}

/** The runs of a thread that have ended with a change. */
export const changesIn = (thread: Row[]): Row[] =>
  thread.filter(({ state, details }) => state === "ended" && details.change)

/** A thread's draft keeps its name while replies and rebases add runs to it. */
export const draftOf = (thread: Row[]): string => thread[0]?.id ?? ""

const folded = (row: Row, label: View | string, evidence?: View): View =>
  html`<details id="whole-${row.id}" class="rest"><summary>${label}</summary>${evidence}${lazyDiff("diff", { row })}</details>`

/**
 * Whether a later verdict says nothing of a run's change. Each part of a task that has joined was verified alone, even if a
 * rebuild of the backlog's branch has since made one change of them.
 */
function isOwnPart(row: Row): boolean {
  const { details, record } = row
  if (!successorOf(details.settled)) return Boolean(details.settled)
  return Boolean(backlogOf(row)) && record?.verification?.verdict === "tests-changed"
}

function earlierPart(row: Row): View {
  const verification = row.record?.verification
  const label = html`An earlier change ${verification && verdictBadge(verification.verdict)}`
  return folded(row, label, evidenceView(verification))
}

/** The change of a thread. After a reply, what is new comes first. */
export async function changeView(ledger: Ledger, thread: Row[], isAtWork: boolean): Promise<View | undefined> {
  const changes = changesIn(thread)
  const [row, reviewed] = [changes.pop(), changes.at(-1)]
  if (!row) return undefined
  const { change, answer } = row.details
  const earlier = answer ? reviewed?.details.change : undefined
  // A reply to a task that has joined begins from its backlog's branch, so all of its change is new.
  const since = earlier?.tip && earlier.base === change?.base ? reviewed?.id : undefined
  const parts = changes.filter(isOwnPart)
  const diff = await diffView(ledger, { row, since }).catch(
    (error) => html`<p class="notice calm">${messageOf(error)}</p>`,
  )
  const isNew = since || (answer && parts.length > 0)
  return html`<section class="change" data-comments="${draftOf(thread)}"><h2>${isNew ? "Changed since your reply" : "Change"}</h2>
    ${changeBar(ledger, row, isAtWork)}${HINT}${diff}${since && folded(row, "The whole change")}${parts.toReversed().map(earlierPart)}
  </section>`
}
