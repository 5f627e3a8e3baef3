// A run as one line or one card of a list.

import { describeWait, leadOf } from "@agent-perks/ledger"
import { html } from "hono/html"
import type { WithTasks } from "../backlog/view.ts"
import { gist } from "../report/render.ts"
import type { Entry } from "../report/summarise.ts"
import { renderSpan, shown } from "../runs/render.ts"
import type { ActiveRun } from "../runs/status.ts"
import {
  badge,
  changeSize,
  count,
  meter,
  money,
  project,
  runLink,
  time,
  toneOf,
  type View,
  verdictTone,
  withCode,
} from "./parts.ts"

/** A plain run is better known by the command that it began with, if it began with one. */
export const kindOf = ({ kind, command }: Pick<Entry, "kind" | "command">): string =>
  (kind === "run" && command) || kind

function facts(group: Entry[]): View {
  const newest = group[0] as Entry
  const { directory, at, change, settled } = newest
  const cost = group.reduce((sum, entry) => sum + (entry.cost ?? 0), 0)
  return html`<p class="facts">
    ${project(directory)}<span>${kindOf(newest)}${group.length > 1 && `, ${group.length} times`}</span>${time(at)}
    ${cost > 0 && html`<span>${money(cost)}</span>`}${change && changeSize(change)}${settled && html`<span>${settled}</span>`}
  </p>`
}

/** The newest of a group of repeats, with its verdict, its reason and its warnings. `controls` stand at its foot. */
export function entryCard(group: Entry[], controls?: View): View {
  const entry = group[0] as Entry
  const { run, outcome, verification, change, warnings = [] } = entry
  const lead = leadOf(entry)
  const tone = outcome === "done" && change && verification ? verdictTone(verification.verdict) : toneOf(outcome)
  return html`<li id="run-${run}" class="card marked ${tone}">
    <h3><a href="${runLink(run)}">${shown(entry.title, 140)}</a></h3>${badge(outcome)}
    <p class="why">${lead && html`<strong>${lead}</strong> `}${withCode(shown(gist(entry), 280))}</p>
    ${warnings.slice(0, 2).map((warning) => html`<p class="caution">${shown(warning, 200)}</p>`)}
    ${facts(group)}${controls && html`<div class="actions">${controls}</div>`}
  </li>`
}

/** The same as one line. Repeats lead to the history, where each has a line of its own. */
export function entryRow(group: Entry[], isDismissed = false): View {
  const entry = group[0] as Entry
  const { run, outcome, name, directory, title } = entry
  const link = group.length > 1 ? `history?${new URLSearchParams({ search: name, project: directory })}` : runLink(run)
  const words = [isDismissed && "Dismissed.", leadOf(entry)].filter(Boolean).join(" ")
  return html`<li id="run-${run}" class="card row">
    <h3><a href="${link}">${shown(group.length > 1 ? name : title, 140)}</a></h3>${badge(outcome)}
    ${words && html`<p class="quiet">${words}</p>`}${facts(group)}
  </li>`
}

export function limitBars({ cost, calls, limits, startedAt }: ActiveRun): View {
  return html`<div class="meters">
    ${meter("Cost", cost, limits?.maxCost, money)}
    ${meter("Requests", calls, limits?.maxCalls, count)}
    ${meter("Time", startedAt ? Date.now() - Date.parse(startedAt) : 0, limits?.timeoutMs, renderSpan)}
  </div>`
}

const WAITS: Partial<Record<ActiveRun["state"], string>> = {
  waiting: "It starts when a slot is free.",
  queued: "It waits for its next try.",
}

export const whyWaiting = ({ state, providerWait }: ActiveRun): string | undefined =>
  providerWait ? `${describeWait(providerWait)}.` : WAITS[state]

export function activeCard(run: ActiveRun & WithTasks): View {
  const { id, title, state, turn, tool, tasks, cost } = run
  const why = tasks
    ? `${tasks.filter(({ joined }) => joined).length} of ${tasks.length} tasks have joined, for ${money(cost)}.`
    : whyWaiting(run)
  return html`<li id="run-${id}" class="card marked ${toneOf(state)}">
    <h3><a href="${runLink(id)}">${shown(title, 140)}</a></h3>${badge(state)}
    ${why ? html`<p class="why">${why}</p>` : limitBars(run)}
    <p class="facts">
      ${project(run.project)}<span>${kindOf(run)}</span>${turn > 0 && html`<span>turn ${turn}${run.limits?.maxTurns && ` of ${run.limits.maxTurns}`}</span>`}${tool && html`<code>${shown(tool, 70)}</code>`}
    </p>
  </li>`
}
