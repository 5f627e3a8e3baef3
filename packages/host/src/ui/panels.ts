// The page of jobs and routes. What is on it comes from each builtin that declares a panel.

import type { PanelAction, PanelEvent, PanelItem, PanelModule } from "@agent-perks/builtin"
import { BUILTINS } from "@agent-perks/config"
import { type Ledger, type Row, rowsWithRef } from "@agent-perks/ledger"
import { type Env, messageOf } from "@agent-perks/system"
import { html } from "hono/html"
import { verdictAndReason } from "../report/render.ts"
import { shown, withoutMarkers } from "../runs/render.ts"
import type { Page } from "./layout.ts"
import type { Result } from "./notices.ts"
import { badge, button, project, runLink, time, type View, withCode } from "./parts.ts"

const RECENT_RUNS = 5
/** A job that has been started may be skipped a moment later, and its own lines then say so. */
const NOTICE_MS = 8000
const WITH_PANELS = BUILTINS.filter(({ hasPanel }) => hasPanel)

const load = (module: string): Promise<PanelModule> => import(`${module}/panel`)

const buttons = (perk: string, actions: PanelAction[] = []): View[] =>
  actions.map(({ name, target, label, question }) =>
    button({ label, action: "panel", fields: { perk, name, target }, question }),
  )

/** What the builtins offer for a row, such as the replay of a delivery. */
export async function panelButtons(env: Env, row: Pick<Row, "kind" | "name" | "ref" | "directory">): Promise<View[]> {
  if (row.kind !== "job" && row.kind !== "delivery") return []
  const found = WITH_PANELS.map(async ({ perk, module }) => buttons(perk, (await load(module)).actionsOn?.(env, row)))
  return (await Promise.all(found)).flat()
}

function eventOf(row: Row): PanelEvent & { row: Row } {
  const { at, state, record } = row
  const outcome = state === "ended" && record ? record.outcome : state === "running" ? state : "queued"
  return { at, outcome, text: shown(withoutMarkers(record ? verdictAndReason(record) : "Under way"), 100), row }
}

function itemView(ledger: Ledger, perk: string, item: PanelItem): View {
  const { id, title, status, isHealthy, facts, problem, actions } = item
  const events =
    item.recent?.map((event) => ({ ...event, row: rowsWithRef(ledger, event.ref ?? "", 1)[0] })) ??
    rowsWithRef(ledger, id, RECENT_RUNS).map(eventOf)
  const directory = item.directory ?? events.find(({ row }) => row)?.row?.directory
  const recent = events.map(
    ({ at, outcome, text, reason, row, actions }) =>
      html`<li>${badge(outcome)}${row ? html`<a href="${runLink(row.id)}">${text}</a>` : html`<span>${text}</span>`}${time(at)}${buttons(perk, actions)}${reason && html`<p class="caution">${shown(reason, 300)}</p>`}</li>`,
  )
  return html`<li id="item-${id}" class="box item">
    <div class="toolbar">
      <h3>${shown(title, 100)} ${badge(status, status === "running" ? "busy" : isHealthy ? "calm" : "warn")}</h3>
      <div class="actions">${buttons(perk, actions)}</div>
    </div>
    <p class="facts">${directory && project(directory)}${facts.map((fact) => html`<span>${fact}</span>`)}</p>
    ${problem && html`<p class="caution">${problem}</p>`}${recent.length > 0 && html`<ul class="recent">${recent}</ul>`}
  </li>`
}

export async function panelsPage(ledger: Ledger, directory: string): Promise<Page> {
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
      <ul class="cards">${items.map((item) => itemView(ledger, perk, item))}</ul>
    </section>`,
  )
  return { title: "Jobs and routes", tab: "jobs", body: html`<h1>Jobs and routes</h1>${sections}`, isLive: true }
}

export async function actOnPanel(env: Env, form: URLSearchParams): Promise<Result> {
  const builtin = WITH_PANELS.find(({ perk }) => perk === form.get("perk"))
  if (!builtin) throw new Error("There is no such job or route.")
  const action = { name: form.get("name") ?? "", target: form.get("target") ?? "" }
  return { text: await (await load(builtin.module)).act(env, action), lastsMs: NOTICE_MS }
}
