// The page of a backlog: its tasks in their order, each of which unfolds to its whole thread.

import { isRejected, type Ledger, type Row } from "@agent-perks/ledger"
import { plain } from "@agent-perks/system"
import { html } from "hono/html"
import { resumable } from "../backlog/actions.ts"
import { optionsOf } from "../backlog/options.ts"
import { type TaskView, viewOf } from "../backlog/view.ts"
import { shown } from "../runs/render.ts"
import { changeBar, isJoining } from "./change.ts"
import { lazyDiff } from "./diff/view.ts"
import { evidenceView } from "./evidence.ts"
import type { Page } from "./layout.ts"
import {
  badge,
  button,
  lazy,
  money,
  project,
  runLink,
  section,
  time,
  toneOf,
  type View,
  verdictBadge,
  withCode,
} from "./parts.ts"
import { dismissButton, progressLog, resumeForm } from "./run.ts"

const CHANGED_TESTS = "It had to change existing tests. Read those edits before you keep it."

const isAtWork = ({ state }: TaskView): boolean => state === "running" || state === "ready"
const hasChangedTests = ({ state, verdict }: TaskView): boolean => state === "joined" && verdict === "tests-changed"

function toneOfTask(task: TaskView): string {
  const { state, outcome, verdict } = task
  if (hasChangedTests(task)) return "warn"
  if (state === "ended")
    return verdict && isRejected({ verdict }) ? "bad" : outcome === "done" ? "warn" : toneOf(outcome ?? "")
  return { joined: "good", running: "busy", ready: "busy", "no-change": "warn" }[state as string] ?? "calm"
}

function taskView(task: TaskView, ofBacklog: string): View {
  const { number, title, after, run, state, status, cost } = task
  const reason = hasChangedTests(task) ? CHANGED_TESTS : task.reason
  // While a reply is at work, the verdict is still that of the change before it.
  const verdict = state !== "running" && task.verdict
  const tone = toneOfTask(task)
  const summary = html`<span class="place">${number}</span>
    <span class="words"><b>${shown(title, 200)}</b>${after.length > 0 && html` <span class="quiet">after ${after.join(", ")}</span>`}${reason && html`<span class="why">${withCode(shown(reason, 300))}</span>`}</span>
    <span class="states">${verdict && verdictBadge(verdict)}${badge(status, tone)}<span class="size">${run && money(cost)}</span></span>`
  if (!run) return html`<li id="task-${number}" class="task marked ${tone}"><div class="summary">${summary}</div></li>`
  // The address changes with the task's state and its backlog's, which has the browser fetch it again.
  const thread = lazy(`thread?id=${run}&part&at=${encodeURIComponent(`${status} ${ofBacklog}`)}`, runLink(run))
  return html`<li id="task-${number}" class="task marked ${tone}"><details id="open-${number}"><summary class="summary">${summary}</summary>${thread}</details></li>`
}

function canResume(ledger: Ledger, row: Row): boolean {
  try {
    return resumable(ledger, row).id === row.id
  } catch {
    return false
  }
}

export function backlogPage(ledger: Ledger, row: Row): Page {
  const { id, name, directory, state, details } = row
  const { outcome, reason, cost, verification, tasks } = viewOf(ledger, row)
  const [{ maxCost }, log] = [optionsOf(row), progressLog(ledger, id)]
  const joined = tasks.filter((task) => task.joined).length
  // A reply to one of its tasks puts it to work again, and a keep would then miss what the user has asked for.
  const isBusy = !outcome || tasks.some(isAtWork)
  const phase = details.settled ?? (isJoining(ledger, row) ? "joining" : "ended")
  const top = outcome
    ? html`<div class="verdict ${toneOf(outcome)}"><p>${withCode(plain(reason ?? ""))}${verification && html` <strong>${verification.summary}</strong>`}</p></div>
      <div class="actions">${canResume(ledger, row) && resumeForm(id, "The whole list's cap, in dollars")}${dismissButton(row)}</div>`
    : html`<div class="verdict busy"><p>${joined} of ${tasks.length} tasks have joined so far.</p>${button({ label: "Stop", action: "stop", fields: { id }, kind: "danger" })}</div>`
  const whole =
    details.change &&
    html`<details id="whole" class="rest"><summary>The whole branch, as one diff</summary>${lazyDiff("diff", { row }, `&at=${details.change.tip}`)}</details>`
  const body = html`<div class="heading"><h1>${shown(name, 140)}</h1>${badge(outcome ?? state)}</div>
    <p class="facts">${project(directory)}<span>backlog <code>${id}</code></span>${time(row.at)}<span>${money(cost)}${maxCost && ` of ${money(maxCost)}`}</span></p>
    ${top}${details.next && html`<p class="notice calm">What was left goes on as <a href="${runLink(details.next)}">a new backlog</a>.</p>`}
    ${outcome && row.record?.warnings?.map((warning) => html`<p class="notice warn">${plain(warning)}</p>`)}
    <section id="tasks"><h2>Tasks</h2>${changeBar(ledger, row, isBusy)}<ol class="cards">${tasks.map((task) => taskView(task, phase))}</ol>${whole}</section>
    ${evidenceView(verification ?? undefined)}${!outcome && log && section("Activity", log)}`
  // Its summary is written a while after a task has ended, so the page stays live even when nothing seems to run.
  return { title: shown(name, 140), body, isLive: true, isWide: true }
}
