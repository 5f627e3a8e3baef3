// The page of a run and its replies, which are one thread.

import {
  backlogOf,
  innerRows,
  type Ledger,
  leadOf,
  needsResume,
  type Row,
  readProgress,
  readRow,
  threadOf,
} from "@agent-perks/ledger"
import { plain } from "@agent-perks/system"
import { html } from "hono/html"
import { briefReason, isAnswer } from "../report/render.ts"
import { type Entry, toEntry } from "../report/summarise.ts"
import { isActive } from "../runs/actions.ts"
import { LABELS, renderSpan, shown, withoutMarkers } from "../runs/render.ts"
import { toActive } from "../runs/status.ts"
import { kindOf, limitBars, whyWaiting } from "./cards.ts"
import { changesIn, changeView, draftOf } from "./change.ts"
import { evidenceView, taskView } from "./evidence.ts"
import type { Page } from "./layout.ts"
import { markdown } from "./markdown.ts"
import { panelButtons } from "./panels.ts"
import {
  badge,
  button,
  hiddenFields,
  money,
  plural,
  project,
  runLink,
  section,
  time,
  toneOf,
  type View,
  verdictTone,
  withCode,
} from "./parts.ts"
import { limitFields, replyForm } from "./reply.ts"

const LIVE_LINES = 15
const TITLE_CHARACTERS = 140

export function progressLog(ledger: Ledger, id: string, last = LIVE_LINES): View | undefined {
  const lines = readProgress(ledger, id)
    .filter(({ type }) => type !== "session")
    .slice(-last)
  if (lines.length === 0) return undefined
  return html`<ol class="log">${lines.map(({ at, type, text }) => html`<li class="${type}">${time(at)}<span>${type === "check" && LABELS.check}${plain(text)}</span></li>`)}</ol>`
}

function liveView(ledger: Ledger, row: Row): View {
  const [run, log] = [toActive(row), progressLog(ledger, row.id)]
  const stop = isActive(row) && button({ label: "Stop", action: "stop", fields: { id: row.id }, kind: "danger" })
  return html`<div class="verdict busy"><p>${whyWaiting(run) ?? "It is at work."}</p>${stop}</div>
    <div class="box">${limitBars(run)}${run.tool && html`<pre>${plain(run.tool)}</pre>`}</div>${log && section("Activity", log)}`
}

export const resumeForm = (id: string, cap: string): View =>
  html`<form class="resume" method="post" action="act">${hiddenFields({ id })}<button class="primary" name="action" value="resume">Resume</button>${limitFields(cap)}</form>`

/** The buttons that take an entry off the user's list, or put it back. */
export function dismissButton({ id, attention }: Row): View | false {
  if (attention === "dismissed") return button({ label: "Undo the dismissal", action: "undo", fields: { id } })
  return attention === "needed" && button({ label: "Dismiss from my list", action: "dismiss", fields: { id } })
}

async function verdictView(ledger: Ledger, row: Row, entry: Entry): Promise<View> {
  const { outcome, verification, denied = [], warnings = [] } = entry
  const { resumedBy, change } = row.details
  const lead = leadOf({ ...entry, change })
  const reason = lead && isAnswer(entry) ? "" : briefReason(entry).replace(lead ?? "", "")
  const tone =
    verification && change && (outcome === "done" || entry.code === "suspect")
      ? verdictTone(verification.verdict)
      : toneOf(outcome)
  const canResume =
    !resumedBy && (needsResume(entry) || (row.kind === "run" && ["budget", "timed-out", "cancelled"].includes(outcome)))
  return html`<div class="verdict ${tone}"><p>${lead && html`<strong>${lead}</strong> `}${withCode(plain(reason))}</p></div>
    <div class="actions">${canResume && resumeForm(row.id, "Spending cap, in dollars")}${await panelButtons(ledger.env, row)}${dismissButton(row)}</div>
    ${resumedBy && html`<p>It goes on as <a href="${runLink(resumedBy)}">${resumedBy}</a>.</p>`}
    ${warnings.map((warning) => html`<p class="notice warn">${plain(warning)}</p>`)}
    ${denied.length > 0 && section("Denied", html`<ul class="box denied">${denied.map((what) => html`<li><code>${plain(what)}</code></li>`)}</ul>`)}`
}

/** What was said to the agent in one run of a thread, and what it answered. */
function exchange(row: Row, index: number, thread: Row[]): View {
  const { id, details, record, state, cost, at } = row
  const asked = index === 0 ? details.task?.text || row.name : details.answer
  const how = details.isRebase ? "Its change was moved onto newer work." : "It was resumed."
  // A run that is cut off before it has said anything has the session's last words, which are the earlier run's.
  const isStale =
    record?.handoff === thread[index - 1]?.record?.handoff && !["done", "blocked"].includes(record?.outcome ?? "")
  const words = record && state === "ended" && ((!isStale && withoutMarkers(record.handoff ?? "")) || record.reason)
  return html`<li id="turn-${id}">
    ${asked ? html`<div class="said"><h3>${index > 0 || row.kind === "run" ? "You" : "The task"}</h3><p>${plain(asked)}</p></div>` : html`<p class="quiet">${how}</p>`}
    ${words && html`<div class="box"><div class="toolbar"><h3>The agent ${badge(record.outcome)}</h3><p class="facts">${time(at)}<span>${money(cost)}</span><code>${id}</code></p></div>${markdown(plain(words))}</div>`}
  </li>`
}

/** A goal or loop inside a run is shown as part of it. */
const threadFor = (ledger: Ledger, row: Row): Row[] =>
  threadOf(ledger, (row.parent && readRow(ledger, row.parent)) || row)

/** All of a thread but its heading. A backlog's page shows this for each of its tasks. */
export async function threadView(ledger: Ledger, given: Row): Promise<View> {
  const thread = threadFor(ledger, given)
  const row = thread.at(-1) as Row
  const conversation = section("Conversation", html`<ol class="thread">${thread.map(exchange)}</ol>`)
  if (row.state !== "ended")
    return html`${liveView(ledger, row)}${conversation}${await changeView(ledger, thread, true)}`

  const entry = toEntry(row)
  const verification = changesIn(thread).at(-1)?.record?.verification ?? entry.verification
  const isDue = entry.section === "needs-you"
  const reply =
    row.sessionID && section(isDue ? "Your reply" : "Ask for more", replyForm(ledger, row, draftOf(thread), isDue))
  const log = progressLog(ledger, row.id, Number.POSITIVE_INFINITY)
  const caution = entry.change && ", where it works in your checkout, without this change until you keep it"
  return html`${await verdictView(ledger, row, entry)}${evidenceView(verification)}
    ${taskView(innerRows(ledger, row).at(-1)?.record ?? entry, Boolean(verification?.checks.length))}
    ${conversation}${await changeView(ledger, thread, false)}${reply}
    <details id="more-${row.id}" class="history"><summary>Activity, and the whole conversation</summary>${log}
      ${entry.reopen && html`<p class="quiet">Open it in OpenCode${caution}:</p><pre class="command" tabindex="0">${entry.reopen}</pre>`}
    </details>`
}

export async function runPage(ledger: Ledger, given: Row): Promise<Page> {
  const thread = threadFor(ledger, given)
  const [first, row] = [thread[0], thread.at(-1)] as [Row, Row]
  const run = toActive(first)
  const title = shown(run.title, TITLE_CHARACTERS)
  const sum = (amountOf: (row: Row) => number | undefined): number =>
    thread.reduce((total, one) => total + (amountOf(one) ?? 0), 0)
  const [calls, ms, cost] = [
    sum(({ calls }) => calls),
    sum(({ record }) => record?.durationMs),
    sum(({ cost }) => cost),
  ]
  const backlog = backlogOf(row)
  const facts = [
    calls && plural(calls, "request"),
    ms && renderSpan(ms),
    cost && money(cost),
    row.details.inPlace && "worked in place, in your own files",
    backlog && html`<a href="${runLink(backlog)}">task ${row.details.number} of a backlog</a>`,
  ]
  const body = html`<div class="heading"><h1>${title}</h1>${badge((row.state === "ended" && row.record?.outcome) || row.state)}</div>
    <p class="facts">
      ${project(row.directory)}<span>${kindOf(run)} <code>${row.id}</code></span>${time(row.at)}${facts.filter(Boolean).map((fact) => html`<span>${fact}</span>`)}
    </p>${await threadView(ledger, row)}`
  // A task joins its backlog a while after it has ended.
  const isLive = row.state !== "ended" || Boolean(backlog && row.details.change && !row.details.settled)
  return { title, body, isLive, isWide: thread.some(({ details }) => details.change) }
}
