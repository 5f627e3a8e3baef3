import { countRows, type Ledger, type List, newestRows, type Row, spendingByDay } from "@agent-perks/ledger"
import { html } from "hono/html"
import { groupRepeats, toEntry } from "../report/summarise.ts"
import { activeRuns, backlogs, noticeMerges, today } from "../runs/status.ts"
import { activeCard, entryCard } from "./cards.ts"
import { spendingChart } from "./chart.ts"
import { count, meter, money, type Notice, noticeAt, page, type View } from "./layout.ts"

const TITLES: Record<List, string> = { needed: "Needs you", changed: "Ready for review", ended: "Ended" }
/** So many rows are read for one list. Repeats among them become one entry. */
const ROWS = 300
const TODAY_ENTRIES = 12
const CHART_DAYS = 30

const groupsOf = (rows: Row[]) => groupRepeats(rows.map((row) => toEntry(row)))

function cards(list: List, rows: Row[], limit?: number): View {
  const groups = groupsOf(rows).slice(0, limit)
  return html`<ul class="${list === "ended" ? "rows" : "cards"}">${groups.map((group) => entryCard(group, list !== "ended"))}</ul>`
}

function section(list: List, rows: Row[], total?: number): View | undefined {
  if (rows.length === 0) return undefined
  const hasMore = rows.length === ROWS || groupsOf(rows).length > TODAY_ENTRIES
  return html`<section>
    <h2>${TITLES[list]}${total && html` <span class="count">${count(total)}</span>`}</h2>
    ${cards(list, rows, TODAY_ENTRIES)}${hasMore && html`<a class="more" href="${list}">Show more</a>`}
  </section>`
}

function headline(needed: number, changed: number): string {
  const runs = needed > 0 ? `${count(needed)} run${needed === 1 ? " needs" : "s need"} you.` : "Nothing needs you."
  return changed > 0 ? `${runs} ${count(changed)} change${changed === 1 ? " is" : "s are"} ready for review.` : runs
}

const EMPTY = html`<div class="empty">
  <h1>No runs yet</h1>
  <p>Hand over a task in one of your projects. The agent works in a clone, so your own files stay as they are.</p>
  <pre>perks run --detach --max-cost 5 '/goal Make the tests pass --check "npm test"'</pre>
  <p>It appears here at once, and its diff when it has ended.</p>
</div>`

export async function todayPage(ledger: Ledger, notice?: Notice): Promise<View> {
  await noticeMerges(ledger)
  const [needed, changed, all] = (["needed", "changed", "ended"] as const).map((list) =>
    newestRows(ledger, list, ROWS),
  ) as [Row[], Row[], Row[]]
  const above = new Set([...needed, ...changed].map(({ id }) => id))
  const ended = all.filter(({ id }) => !above.has(id))
  const [running, spent, queued] = [activeRuns(ledger), await today(ledger), await backlogs(ledger.env)]
  const [neededCount, changedCount] = [countRows(ledger, "needed"), countRows(ledger, "changed")]
  const days = spendingByDay(ledger, CHART_DAYS)
  const isEmpty =
    all.length + running.length + queued.length === 0 && days.every(({ costs }) => Object.keys(costs).length === 0)
  const date = new Date().toLocaleDateString("en", { weekday: "long", month: "long", day: "numeric" })
  const body = html`
    <p class="date">${date}</p><h1>${headline(neededCount, changedCount)}</h1>
    <div class="columns">
      <div>
        ${section("needed", needed, neededCount)}${section("changed", changed, changedCount)}
        ${running.length > 0 && html`<section><h2>Running <span class="count">${running.length}</span></h2><ul class="cards">${running.map(activeCard)}</ul></section>`}
        ${queued.map((sentence) => html`<p class="notice calm">${sentence}</p>`)}
        ${section("ended", ended)}
      </div>
      <aside>
        <section><h2>Spent today</h2><div class="box meters">
          ${meter("Cost", spent.cost, spent.max_daily_cost, money)}${meter("Requests", spent.calls, spent.max_daily_calls, count)}
        </div></section>
        <section><h2>Last ${CHART_DAYS} days</h2><div class="box">${spendingChart(days)}</div></section>
      </aside>
    </div>`
  const title = neededCount > 0 ? `(${count(neededCount)}) Today` : "Today"
  return page(title, "./", html`${noticeAt("", notice)}<div id="today" data-live>${isEmpty ? EMPTY : body}</div>`)
}

export function listPage(ledger: Ledger, list: List, from?: string): View {
  const rows = newestRows(ledger, list, ROWS + 1, from)
  const next = rows[ROWS]?.id
  const earlier = next && html`<a class="more" href="${list}?from=${next}">Earlier</a>`
  return page(TITLES[list], undefined, html`<h1>${TITLES[list]}</h1>${cards(list, rows.slice(0, ROWS))}${earlier}`)
}
