// The page of jobs and routes. What is on it comes from each builtin that declares a panel.

import type { PanelAction, PanelEvent, PanelItem, PanelModule } from "@agent-perks/builtin"
import { BUILTINS } from "@agent-perks/config"
import { type Ledger, type Row, rowsWithRef } from "@agent-perks/ledger"
import { type Env, messageOf } from "@agent-perks/system"
import { html } from "hono/html"
import { verdictAndReason } from "../report/render.ts"
import { shown, withoutMarkers } from "../runs/render.ts"
import { badge, type Notice, noticeAt, page, project, runLink, time, type View, withCode } from "./layout.ts"

const RECENT_RUNS = 5
const WITH_PANELS = BUILTINS.filter(({ hasPanel }) => hasPanel)

const load = (module: string): Promise<PanelModule> => import(`${module}/panel`)

function buttons(perk: string, item: string, actions: PanelAction[] = []): View[] {
  return actions.map(({ name, target, label }) => {
    const fields = Object.entries({ perk, item, target }).map(
      ([key, value]) => html`<input type="hidden" name="${key}" value="${value}">`,
    )
    return html`<form method="post" action="jobs">${fields}<button name="action" value="${name}">${label}</button></form>`
  })
}

function eventOf(row: Row): PanelEvent & { row: Row } {
  const { at, state, record } = row
  const outcome = state === "ended" && record ? record.outcome : state === "running" ? state : "queued"
  return { at, outcome, text: shown(withoutMarkers(record ? verdictAndReason(record) : "Under way"), 100), row }
}

function itemView(ledger: Ledger, perk: string, item: PanelItem, notice?: Notice): View {
  const { id, title, status, isHealthy, facts, problem, actions } = item
  const events =
    item.recent?.map((event) => ({ ...event, row: rowsWithRef(ledger, event.ref ?? "", 1)[0] })) ??
    rowsWithRef(ledger, id, RECENT_RUNS).map(eventOf)
  const directory = item.directory ?? events.find(({ row }) => row)?.row?.directory
  const recent = events.map(
    ({ at, outcome, text, row, actions }) =>
      html`<li>${badge(outcome)}${row ? html`<a href="${runLink(row.id)}">${text}</a>` : html`<span>${text}</span>`}${time(at)}${buttons(perk, id, actions)}</li>`,
  )
  return html`<li class="box item">
    <div class="toolbar">
      <h3>${shown(title, 100)} ${badge(status, status === "running" ? "busy" : isHealthy ? "calm" : "warn")}</h3>
      <div class="actions">${buttons(perk, id, actions)}</div>
    </div>
    <p class="facts">${directory && project(directory)}${facts.map((fact) => html`<span>${fact}</span>`)}</p>
    ${problem && html`<p class="caution">${problem}</p>`}${noticeAt(id, notice)}${recent.length > 0 && html`<ul class="recent">${recent}</ul>`}
  </li>`
}

export async function panelsPage(ledger: Ledger, directory: string, notice?: Notice): Promise<View> {
  const panels = await Promise.all(
    WITH_PANELS.map(async ({ perk, module }) => {
      const panel = await load(module)
      const found = await panel
        .list(ledger.env, directory)
        .catch((error) => ({ items: [], problems: [messageOf(error)] }))
      return { perk, panel, ...found }
    }),
  )
  const sections = panels.map(
    ({ perk, panel, items, problems }) => html`<section>
      <h2>${panel.title} <span class="count">${items.length}</span></h2>
      ${problems.map((problem) => html`<p class="notice bad">${problem}</p>`)}
      ${items.length === 0 && html`<p class="box quiet">There are none. ${withCode(panel.whenEmpty)}</p>`}
      <ul class="cards">${items.map((item) => itemView(ledger, perk, item, notice))}</ul>
    </section>`,
  )
  // An action may fail just because its job is gone.
  const isHomeless = notice && !panels.some(({ items }) => items.some(({ id }) => id === notice.at))
  return page(
    "Jobs and routes",
    "jobs",
    html`<h1>Jobs and routes</h1>${isHomeless && noticeAt(notice.at, notice)}<div id="panels" data-live>${sections}</div>`,
  )
}

export async function actOnPanel(env: Env, form: URLSearchParams): Promise<string> {
  const builtin = WITH_PANELS.find(({ perk }) => perk === form.get("perk"))
  if (!builtin) throw new Error("There is no such job or route.")
  return (await load(builtin.module)).act(env, { name: form.get("action") ?? "", target: form.get("target") ?? "" })
}
