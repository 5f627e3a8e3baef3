// Every run that has ended, each by itself, with the filters of `perks report`.

import { type Ledger, OUTCOMES, searchedProjects } from "@agent-perks/ledger"
import { html } from "hono/html"
import { withTasks } from "../backlog/view.ts"
import { type Filters, findRows } from "../report/filters.ts"
import { toEntry } from "../report/summarise.ts"
import { entryRow } from "./cards.ts"
import type { Page } from "./layout.ts"
import { section, type View } from "./parts.ts"

const PAGE_ROWS = 50

const choices = (all: [value: string, label: string][], chosen = ""): View[] =>
  [["", "Any"], ...all].map(
    ([value, label]) => html`<option value="${value}" ${value === chosen && "selected"}>${label}</option>`,
  )

export function historyPage(
  ledger: Ledger,
  { search = "", project = "", day = "", outcome = "" }: Filters,
  from?: number,
): Page {
  const filters = { search, project, day, outcome }
  const { rows, next } = findRows(ledger, filters, PAGE_ROWS, { from })
  const items = rows.map((row) => entryRow([withTasks(ledger, row.id, toEntry(row))], row.attention === "dismissed"))
  const earlier =
    next &&
    html`<a class="more" href="history?${new URLSearchParams({ ...filters, from: `${next}` }).toString()}">Earlier</a>`
  const body = html`<h1>History</h1>
    <form class="inline filters" action="history" role="search">
      <label>Words <input type="search" name="search" value="${search}" placeholder="In the task, the reply or a path"></label>
      <label>Project <select name="project">${choices(
        searchedProjects(ledger).map((path) => [path, path]),
        project,
      )}</select></label>
      <label>Day <input type="date" name="day" value="${day}"></label>
      <label>Outcome <select name="outcome">${choices(
        Object.entries(OUTCOMES).map(([name, { words }]) => [name, words]),
        outcome,
      )}</select></label>
      <button class="primary">Search</button>
    </form>
    ${section("Newest first", rows.length > 0 ? html`<ul class="rows">${items}</ul>` : html`<p class="box quiet">No run fits. Runs are kept for 90 days.</p>`)}${earlier}`
  return { title: "History", tab: "history", body }
}
