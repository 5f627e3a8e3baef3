// The page of one run.

import {
  describeCheckRun,
  failureOf,
  innerRows,
  type Ledger,
  leadOf,
  needsResume,
  type OutcomeRecord,
  type Row,
  readProgress,
  readRow,
  successorOf,
} from "@agent-perks/ledger"
import { messageOf, plain } from "@agent-perks/system"
import { html } from "hono/html"
import { briefReason, isAnswer } from "../report/render.ts"
import { type Entry, toEntry } from "../report/summarise.ts"
import { isActive, replyTo } from "../runs/actions.ts"
import { renderSpan, shown, withoutMarkers } from "../runs/render.ts"
import { toActive } from "../runs/status.ts"
import { MAX_REPLY_CHARACTERS } from "./actions.ts"
import { changeSize, kindOf, limitBars } from "./cards.ts"
import { diffView } from "./diff.ts"
import {
  badge,
  count,
  money,
  type Notice,
  noticeAt,
  page,
  project,
  runLink,
  time,
  toneOf,
  type View,
  withCode,
} from "./layout.ts"
import { markdown } from "./markdown.ts"

const LIVE_LINES = 15
const TITLE_CHARACTERS = 140

const button = (id: string, action: string, label: string, kind = ""): View =>
  html`<form method="post" action="${runLink(id)}"><button class="${kind}" name="action" value="${action}">${label}</button></form>`

const section = (title: string, body: View): View => html`<section><h2>${title}</h2>${body}</section>`

function progressLog(ledger: Ledger, id: string, last?: number): View | undefined {
  const lines = readProgress(ledger, id)
    .filter(({ type }) => type !== "session")
    .slice(-(last ?? Number.POSITIVE_INFINITY))
  if (lines.length === 0) return undefined
  return html`<ol class="log">${lines.map(({ at, type, text }) => html`<li class="${type}">${time(at)}<span>${plain(text)}</span></li>`)}</ol>`
}

function liveView(ledger: Ledger, row: Row, notice?: Notice): View {
  const [log, { tool }] = [progressLog(ledger, row.id, LIVE_LINES), row.details]
  return html`${isActive(row) ? html`<div class="actions">${button(row.id, "stop", "Stop", "danger")}</div>` : html`<p class="notice calm">It waits for its next try.</p>`}${noticeAt("stop", notice)}
    <div id="progress" data-live><div class="box">${limitBars(toActive(row))}${tool && html`<pre>${plain(tool)}</pre>`}</div>${log && section("Activity", log)}</div>`
}

function checkView({ check, path }: Pick<OutcomeRecord, "check" | "path">): View {
  const steps =
    path?.length &&
    section("The loop's path", html`<ol class="path">${path.map((step) => html`<li>${step}</li>`)}</ol>`)
  const result =
    check &&
    html`<div class="box marked ${check.passed ? "good" : "bad"}"><p>${withCode(check.summary)}</p>${check.output && html`<pre tabindex="0">${plain(check.output)}</pre>`}</div>`
  return html`${steps || ""}${result && section("Last check", result)}`
}

function evidenceView({ verification }: Entry): View | undefined {
  if (!verification?.checks.length) return undefined
  const { findings, checks, summary } = verification
  const pre = (text?: string): View | "" | undefined => text && html`<pre tabindex="0">${plain(text)}</pre>`
  const found = findings.map(({ text, lines }) => text !== summary && html`<p>${plain(text)}</p>${pre(lines)}`)
  const runs = checks.map((run) => html`<li>${withCode(plain(describeCheckRun(run)))}</li>`)
  return section(
    "Evidence",
    html`<div class="box">${found}<ul>${runs}</ul>${pre(failureOf(verification)?.output)}</div>`,
  )
}

/** The form, or else why there can be no reply. */
function replyView(ledger: Ledger, row: Row, entry: Entry, notice?: Notice): View {
  try {
    replyTo(ledger, row, "A reply")
  } catch (error) {
    return notice?.typed ? html`<pre>${notice.typed}</pre>` : html`<p class="quiet">${messageOf(error)}</p>`
  }
  const grants = (row.details.wanted ?? []).map(
    (grant, index) =>
      html`<label class="grant"><input type="checkbox" name="allow" value="${index}"> Allow <code>${grant}</code></label>`,
  )
  return html`<form class="reply" method="post" action="${runLink(row.id)}">
    <textarea name="text" rows="3" required maxlength="${MAX_REPLY_CHARACTERS}" aria-label="Your reply" placeholder="The agent goes on from here, with the same limits.">${notice?.typed}</textarea>
    ${grants}<button class="${entry.section === "needs-you" ? "primary" : ""}" name="action" value="reply">Send and go on</button>
  </form>`
}

async function changeView(
  ledger: Ledger,
  row: Row,
  { change, settled, outcome }: Entry,
  notice?: Notice,
): Promise<View | undefined> {
  const notices = ["keep", "discard"].map((action) => noticeAt(action, notice))
  const successor = successorOf(settled)
  const fate = successor ? html`continued by <a href="${runLink(successor)}">${successor}</a>` : settled
  if (!change) return html`${notices}${settled && section("Change", html`<p class="quiet">It has been ${fate}.</p>`)}`
  const diff = await diffView(ledger, row).catch((error) => html`<p class="notice bad">${messageOf(error)}</p>`)
  return html`<section id="change"><h2>Change</h2>
    <div class="toolbar">
      <p class="facts">${changeSize(change)}${[change.branch, ...change.others].map((branch) => html`<code>${branch}</code>`)}</p>
      <div class="actions">${button(row.id, "keep", "Keep", outcome === "done" ? "primary" : "")}<button popovertarget="confirm">Discard…</button></div>
    </div>
    <dialog id="confirm" popover aria-labelledby="question">
      <h3 id="question">Discard this change?</h3><p>Its branch is deleted. Your own files stay as they are.</p>
      <div class="actions"><button popovertarget="confirm" popovertargetaction="hide" autofocus>Cancel</button>${button(row.id, "discard", "Discard", "danger")}</div>
    </dialog>
    ${notices}${diff}
  </section>`
}

async function endedView(ledger: Ledger, row: Row, notice?: Notice): Promise<View> {
  const entry = toEntry(row)
  const { outcome, denied = [], warnings = [], reopen } = entry
  const task = innerRows(ledger, row).at(-1)?.record ?? entry
  const lead = leadOf(entry)
  const reason = lead && isAnswer(entry) ? "" : briefReason(entry).replace(lead ?? "", "")
  const reply = withoutMarkers(entry.handoff ?? "")
  const log = progressLog(ledger, row.id)
  const canDismiss = row.state === "ended" && row.attention !== "dismissed"
  return html`
    <div class="verdict ${toneOf(outcome)}"><p>${lead && html`<strong>${lead}</strong> `}${withCode(plain(reason))}</p>${entry.section === "needs-you" && needsResume(entry) && button(row.id, "resume", "Resume", "primary")}${canDismiss && button(row.id, "dismiss", "Dismiss")}</div>
    ${["stop", "resume", "dismiss"].map((action) => noticeAt(action, notice))}
    ${warnings.map((warning) => html`<p class="notice warn">${plain(warning)}</p>`)}
    ${evidenceView(entry)}
    ${denied.length > 0 && section("Denied", html`<ul class="box denied">${denied.map((what) => html`<li><code>${plain(what)}</code></li>`)}</ul>`)}
    ${reply && reply !== reason && section("Last reply", html`<div class="box">${markdown(plain(reply))}</div>`)}
    ${entry.section === "needs-you" && section("Your reply", html`${noticeAt("reply", notice)}${replyView(ledger, row, entry, notice)}`)}
    ${checkView(entry.verification?.checks.length ? { path: task.path } : task)}
    ${await changeView(ledger, row, entry, notice)}
    ${entry.section !== "needs-you" && (row.sessionID || notice?.at === "reply") && section("Ask for more", html`${noticeAt("reply", notice)}${replyView(ledger, row, entry, notice)}`)}
    ${reopen && section("The whole conversation", html`<p class="quiet">Open it in OpenCode${entry.change && ", where it works in your checkout, without this change until you keep it"}:</p><pre class="command" tabindex="0">${reopen}</pre>`)}
    ${log && html`<details class="history"><summary>Activity</summary>${log}</details>`}`
}

export async function runPage(ledger: Ledger, given: Row, notice?: Notice): Promise<View> {
  // A goal or loop inside a run is shown as part of it.
  const row = (given.parent && readRow(ledger, given.parent)) || given
  const run = toActive(row)
  const { name, state, cost, calls } = run
  const title = shown(run.title, TITLE_CHARACTERS)
  const { outcome = state, durationMs, turns } = state === "ended" ? toEntry(row) : {}
  const spent = [
    turns && `${turns} turn${turns === 1 ? "" : "s"}`,
    calls && `${count(calls)} requests`,
    durationMs && renderSpan(durationMs),
    cost && money(cost),
  ]
  const body = html`${noticeAt("", notice)}
    <div class="heading" data-state="${state}"><h1>${title}</h1>${badge(outcome)}</div>
    <p class="facts">
      ${project(row.directory)}<span>${kindOf(run)} <code>${row.id}</code></span>${time(row.at)}
      ${!isActive(row) && spent.filter(Boolean).map((fact) => html`<span>${fact}</span>`)}
    </p>
    ${title !== name && html`<pre class="task">${plain(name)}</pre>`}
    ${state === "ended" ? await endedView(ledger, row, notice) : liveView(ledger, row, notice)}`
  return page(title, undefined, body)
}
