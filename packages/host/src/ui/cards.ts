// A run as one line or one card of a list.

import { type Change, describeWait, leadOf } from "@agent-perks/ledger"
import { html } from "hono/html"
import { gist } from "../report/render.ts"
import type { Entry } from "../report/summarise.ts"
import { renderSpan, shown } from "../runs/render.ts"
import type { ActiveRun } from "../runs/status.ts"
import { badge, count, meter, money, project, runLink, time, toneOf, type View, withCode } from "./layout.ts"

/** A plain run is better known by the command that it began with, if it began with one. */
export const kindOf = ({ kind, command }: Pick<Entry, "kind" | "command">): string =>
  (kind === "run" && command) || kind

export const size = ({ added, removed }: Pick<Change, "added" | "removed">): View =>
  html`<span class="size"><ins>+${count(added)}</ins> <del>−${count(removed)}</del></span>`

export const changeSize = (change: Change): View =>
  html`<span>${count(change.files)} file${change.files === 1 ? "" : "s"} ${size(change)}</span>`

function facts(group: Entry[]): View {
  const newest = group[0] as Entry
  const { directory, at, change, settled } = newest
  const cost = group.reduce((sum, entry) => sum + (entry.cost ?? 0), 0)
  return html`<p class="facts">
    ${project(directory)}<span>${kindOf(newest)}${group.length > 1 && `, ${group.length} times`}</span>${time(at)}
    ${cost > 0 && html`<span>${money(cost)}</span>`}${change && changeSize(change)}${settled && html`<span>${settled}</span>`}
  </p>`
}

/** The newest of a group of repeats. With `why`, its reason and its warnings follow its verdict. */
export function entryCard(group: Entry[], why: boolean): View {
  const entry = group[0] as Entry
  const { run, outcome, warnings = [] } = entry
  const lead = leadOf(entry)
  return html`<li class="card ${why ? `marked ${toneOf(outcome)}` : "row"}">
    <h3><a href="${runLink(run)}">${shown(entry.title, 140)}</a></h3>${badge(outcome)}
    ${why && html`<p class="why">${lead && html`<strong>${lead}</strong> `}${withCode(shown(gist(entry), 280))}</p>`}
    ${!why && lead && html`<p class="quiet">${lead}</p>`}
    ${why && warnings.slice(0, 2).map((warning) => html`<p class="caution">${shown(warning, 200)}</p>`)}
    ${facts(group)}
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

export function activeCard(run: ActiveRun): View {
  const { id, title, state, turn, tool, providerWait } = run
  const why = providerWait ? `${describeWait(providerWait)}.` : WAITS[state]
  return html`<li class="card marked ${toneOf(state)}">
    <h3><a href="${runLink(id)}">${shown(title, 140)}</a></h3>${badge(state)}
    ${why ? html`<p class="why">${why}</p>` : limitBars(run)}
    <p class="facts">
      ${project(run.project)}<span>${kindOf(run)}</span>${turn > 0 && html`<span>turn ${turn}${run.limits?.maxTurns && ` of ${run.limits.maxTurns}`}</span>`}${tool && html`<code>${shown(tool, 70)}</code>`}
    </p>
  </li>`
}
