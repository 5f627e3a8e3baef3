// The first page: the night, what needs the user, what is ready, and what still runs.

import type { Status } from "@agent-perks/builtin"
import {
  countRows,
  type Ledger,
  newestRows,
  openBacklogs,
  type Row,
  spendingByDay,
  totalsSince,
} from "@agent-perks/ledger"
import { html } from "hono/html"
import { withTasks } from "../backlog/view.ts"
import { type Entry, groupRepeats, toEntry } from "../report/summarise.ts"
import { shown } from "../runs/render.ts"
import { activeRuns, builtinStatus, noticeMerges, today } from "../runs/status.ts"
import { activeCard, entryCard, entryRow } from "./cards.ts"
import { spendingChart } from "./chart.ts"
import { dailyLimitForm } from "./daily-limit.ts"
import type { Page } from "./layout.ts"
import { lastLook } from "./looks.ts"
import { panelButtons } from "./panels.ts"
import { badge, button, count, meter, money, plural, project, time, type View } from "./parts.ts"

const TITLES = { needed: "Needs you", changed: "Ready for review" }
/** So many rows are read for one list. Repeats among them become one entry. */
const ROWS = 300
const TODAY_ENTRIES = 20
const CHART_DAYS = 30
const DAY_MS = 86_400_000

const groupsOf = (ledger: Ledger, rows: Row[]): Entry[][] =>
  groupRepeats(rows.map((row) => withTasks(ledger, row.id, toEntry(row))))

async function neededCard(ledger: Ledger, group: Entry[]): Promise<View> {
  const { run: id, kind, name, id: ref, directory, title } = group[0] as Entry
  const box = html`<label class="pick"><input type="checkbox" form="dismissal" name="id" value="${id}" aria-label="Select ${shown(title, 60)}"> Select</label>`
  const dismiss = button({ label: "Dismiss", action: "dismiss", fields: { id } })
  return entryCard(group, html`${box}${await panelButtons(ledger.env, { kind, name, ref, directory })}${dismiss}`)
}

const DISMISSAL = html`<form id="dismissal" class="actions" method="post" action="act">
  <button type="button" data-select-all>Select all</button><button name="action" value="dismiss">Dismiss the selected</button>
</form>`

async function cards(ledger: Ledger, list: keyof typeof TITLES, groups: Entry[][], first: View[] = []): Promise<View> {
  const items = await Promise.all(
    groups.map((group) => (list === "needed" ? neededCard(ledger, group) : entryCard(group))),
  )
  return html`<ul id="${list}" class="cards">${first}${items}</ul>${list === "needed" && groups.length > 1 && DISMISSAL}`
}

const overdueCard = ({ id, title, directory, text }: NonNullable<Status["overdue"]>[number]): View =>
  html`<li id="job-${id}" class="card marked warn"><h3><a href="jobs#item-${id}">${shown(title, 140)}</a></h3>${badge("did not fire", "warn")}
    <p class="why">${text}</p><p class="facts">${project(directory)}<span>job</span></p></li>`

function headline(needed: number, changed: number): string {
  const things =
    needed > 0 ? `${count(needed)} ${needed === 1 ? "thing needs" : "things need"} you.` : "Nothing needs you."
  return changed > 0
    ? `${things} ${plural(changed, "change")} ${changed === 1 ? "is" : "are"} ready for review.`
    : things
}

function nightView(ledger: Ledger): View {
  const looked = lastLook(ledger)
  const day = totalsSince(ledger, Date.now() - DAY_MS)
  const { ended, cost } = looked ? totalsSince(ledger, looked) : day
  const when = looked ? html`Since you last looked, at ${time(looked)}` : "In the last 24 hours"
  return html`<p id="night">${when}: ${plural(ended, "run")} ended, and <strong>${money(cost)}</strong> was spent.
    ${day.cost !== cost && html`<span class="quiet">The last 24 hours have cost ${money(day.cost)}.</span>`}</p>`
}

const EMPTY = html`<div class="empty">
  <h1>No runs yet</h1>
  <p>Hand over a list or a task in one of your projects. The agent works in a clone, so your own files stay as they are.</p>
  <pre>perks backlog TODO.md --check "npm test" --detach --max-cost 20</pre>
  <pre>perks run --detach --max-cost 5 '/goal Make the tests pass --check "npm test"'</pre>
  <p>It appears here at once, and its diff when it has ended.</p>
</div>`

export async function todayPage(ledger: Ledger): Promise<Page> {
  await noticeMerges(ledger)
  const active = activeRuns(ledger).map((run) => withTasks(ledger, run.id, run))
  const [working, open] = [active.flatMap(({ id, tasks }) => (tasks ? id : [])), openBacklogs(ledger)]
  // A backlog stands for its tasks, but a question need not wait for its end.
  const hidden = { needed: open, changed: [...open, ...working], ended: [...open, ...working] }
  const [needed = [], changed = [], all = []] = (["needed", "changed", "ended"] as const).map((list) =>
    newestRows(ledger, list, ROWS, { except: hidden[list] }),
  )
  const above = new Set([...needed, ...changed].map(({ id }) => id))
  const backlogs = new Set(all.flatMap(({ id, kind }) => (kind === "backlog" ? id : [])))
  const ended = groupsOf(
    ledger,
    all.filter(({ id, ref = "" }) => !above.has(id) && !backlogs.has(ref)),
  )
  const inTasks = new Set(active.flatMap(({ tasks = [] }) => tasks.map(({ run }) => run)))
  const running = active.filter(({ id }) => !inTasks.has(id))
  const [spent, { queued, overdue }] = [await today(ledger), await builtinStatus(ledger.env)]
  const totals = {
    needed: countRows(ledger, "needed", hidden.needed) + overdue.length,
    changed: countRows(ledger, "changed", hidden.changed),
  }
  const days = spendingByDay(ledger, CHART_DAYS)

  async function section(list: keyof typeof TITLES, rows: Row[], first?: View[]): Promise<View | undefined> {
    if (totals[list] === 0) return undefined
    const groups = groupsOf(ledger, rows)
    const hasMore = rows.length === ROWS || groups.length > TODAY_ENTRIES
    return html`<section id="all-${list}"><h2>${TITLES[list]} <span class="count">${count(totals[list])}</span></h2>
      ${await cards(ledger, list, groups.slice(0, TODAY_ENTRIES), first)}${hasMore && html`<a class="more" href="${list}">Show more</a>`}
    </section>`
  }
  const isEmpty =
    all.length + active.length + queued.length + totals.needed === 0 &&
    days.every(({ costs }) => Object.keys(costs).length === 0)
  const body = html`
    <p class="date">${new Date().toLocaleDateString("en", { weekday: "long", month: "long", day: "numeric" })}</p>
    <h1>${headline(totals.needed, totals.changed)}</h1>${nightView(ledger)}
    <div class="columns">
      <section id="spent"><h2>Spent since midnight</h2><div class="box meters">
        ${meter("Cost", spent.cost, spent.max_daily_cost, money)}${meter("Requests", spent.calls, spent.max_daily_calls, count)}
        ${spent.max_daily_cost !== null && dailyLimitForm(spent.max_daily_cost)}
      </div></section>
      <div id="lists">
        ${await section("needed", needed, overdue.map(overdueCard))}${await section("changed", changed)}
        ${running.length > 0 && html`<section id="running"><h2>Running <span class="count">${running.length}</span></h2><ul class="cards">${running.map(activeCard)}</ul></section>`}
        ${queued.map((sentence) => html`<p class="notice calm">${sentence}</p>`)}
        ${ended.length > 0 && html`<section id="ended"><h2>Ended</h2><ul class="rows">${ended.slice(0, TODAY_ENTRIES).map((group) => entryRow(group))}</ul></section>`}
        <a class="more" href="history">The whole history</a>
      </div>
      <section id="days"><h2>Last ${CHART_DAYS} days</h2><div class="box">${spendingChart(days)}</div></section>
    </div>`
  return {
    title: totals.needed > 0 ? `(${count(totals.needed)}) Today` : "Today",
    tab: "./",
    body: isEmpty ? EMPTY : body,
    isLive: true,
  }
}

export async function listPage(ledger: Ledger, list: keyof typeof TITLES, from?: string): Promise<Page> {
  const rows = newestRows(ledger, list, ROWS + 1, { from, except: openBacklogs(ledger) })
  const next = rows[ROWS]?.id
  const items =
    rows.length > 0
      ? await cards(ledger, list, groupsOf(ledger, rows.slice(0, ROWS)))
      : html`<p class="box quiet">There is nothing here now.</p>`
  const body = html`<h1>${TITLES[list]}</h1><section><h2>Newest first</h2>${items}</section>${next && html`<a class="more" href="${list}?from=${next}">Earlier</a>`}`
  return { title: TITLES[list], body }
}
