// A change with what can be done to it: keep, commit, rebase, discard, or take one of those back.

import { backlogOf, joinedTo, type Ledger, type Row, UNDO_MS } from "@agent-perks/ledger"
import { messageOf } from "@agent-perks/system"
import { html } from "hono/html"
import { diffView, lazyDiff } from "./diff/view.ts"
import { button, changeSize, type Offer, runLink, type View } from "./parts.ts"

const HINT = html`<p class="quiet hint">Click a line's number to comment on it. <span class="keys"><kbd>n</kbd> <kbd>p</kbd> next and previous file, <kbd>j</kbd> <kbd>k</kbd> change, <kbd>↓</kbd> <kbd>↑</kbd> line, <kbd>c</kbd> comment</span></p>`

function offersFor(row: Row): Offer[] {
  const { id, kind, record, details } = row
  const { settled, settlement } = details
  const fields = { id }
  if (joinedTo(settled)) {
    const question =
      "Drop this task? The branch is built again without it and the tasks that wait for it. You can undo that."
    return [{ label: "Drop this task…", action: "discard", fields, question }]
  }
  const canUndo =
    settlement && !settlement.byHand && !settlement.commits?.length && Date.now() - settlement.at < UNDO_MS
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

function fateOf({ details: { settled, settlement } }: Row): View | undefined {
  const [backlog, commits = []] = [joinedTo(settled), settlement?.commits]
  if (backlog) return html`<span>It has joined <a href="${runLink(backlog)}">its backlog</a>.</span>`
  const revert = commits
    .map((commit) => commit.slice(0, 12))
    .reverse()
    .join(" ")
  return settled
    ? html`<span>It has been ${settled}.${revert && html` To take that back: <code>git revert ${revert}</code>`}</span>`
    : undefined
}

/** The size of a row's change, and its buttons. There are none while a run is at work on it. */
export function changeBar(row: Row, isAtWork: boolean): View | undefined {
  const { change, settled } = row.details
  if (!change) return undefined
  const branches = settled ? [] : [change.branch, ...change.others].map((branch) => html`<code>${branch}</code>`)
  return html`<div class="toolbar">
    <p class="facts">${changeSize(change)}${branches}${fateOf(row)}</p>
    <div class="actions">${!isAtWork && offersFor(row).map(button)}</div>
  </div>`
}

/** The change of a thread. `withChanges` are its runs that have brought one back. After a reply, what is new comes first. */
export async function changeView(ledger: Ledger, withChanges: Row[], isAtWork: boolean): Promise<View | undefined> {
  const [row, reviewed] = [withChanges.at(-1), withChanges.at(-2)]
  if (!row) return undefined
  const { change, answer } = row.details
  const earlier = answer ? reviewed?.details.change : undefined
  // A reply to a task that has joined begins from its backlog's branch, so all of its change is new.
  const since = earlier?.tip && earlier.base === change?.base ? reviewed?.id : undefined
  const other = since ? row : earlier && joinedTo(reviewed?.details.settled) ? reviewed : undefined
  const diff = await diffView(ledger, { row, since }).catch(
    (error) => html`<p class="notice calm">${messageOf(error)}</p>`,
  )
  const rest =
    other &&
    html`<details id="whole-${other.id}" class="rest"><summary>${since ? "The whole change" : "The earlier change"}</summary>${lazyDiff("diff", { row: other })}</details>`
  return html`<section class="change" data-comments="${row.id}"><h2>${other ? "Changed since your reply" : "Change"}</h2>
    ${changeBar(row, isAtWork)}${HINT}${diff}${rest}
  </section>`
}
