// Stacked bars of each day's spending, by project. Widths are in percent, so the chart fits any screen and its text keeps its size.

import type { DailySpending } from "@agent-perks/ledger"
import { scaleBand, scaleLinear } from "d3-scale"
import { stack } from "d3-shape"
import { html } from "hono/html"
import { money, projectName, type View } from "./parts.ts"

/** The style sheet has a colour for each of these, and one for all other projects together. */
const NAMED_PROJECTS = 5
const [HEIGHT, TOP, BOTTOM] = [170, 10, 148]
const AXIS_PERCENT = 13

interface Series {
  label: string
  directories: string[]
  total: number
}

function seriesOf(days: DailySpending[]): Series[] {
  const totalOf = (directories: string[]): number => days.reduce((sum, day) => sum + costOf(day, directories), 0)
  const projects = [...new Set(days.flatMap(({ costs }) => Object.keys(costs)))]
    .map((directory) => ({ label: projectName(directory), directories: [directory], total: totalOf([directory]) }))
    .filter(({ total }) => total > 0)
    .sort((a, b) => b.total - a.total)
  const others = projects.splice(NAMED_PROJECTS).flatMap(({ directories }) => directories)
  return others.length > 0 ? [...projects, { label: "Others", directories: others, total: totalOf(others) }] : projects
}

const costOf = ({ costs }: DailySpending, directories: string[]): number =>
  directories.reduce((sum, directory) => sum + (costs[directory] ?? 0), 0)

const dayOf = (midnight: number): string =>
  new Date(midnight).toLocaleDateString("en", { month: "short", day: "numeric" })

export function spendingChart(days: DailySpending[]): View {
  const series = seriesOf(days)
  if (series.length === 0) return html`<p class="quiet">Nothing has been spent.</p>`
  const layers = stack<DailySpending, Series>()
    .keys(series)
    .value((day, { directories }) => costOf(day, directories))(days)
  const x = scaleBand(
    days.map(({ midnight }) => midnight),
    [AXIS_PERCENT, 100],
  ).paddingInner(0.22)
  const y = scaleLinear([0, Math.max(...layers.flat().map(([, top]) => top))], [BOTTOM, TOP]).nice(3)

  const grid = y
    .ticks(3)
    .map(
      (amount) =>
        html`<line x1="${AXIS_PERCENT}%" x2="100%" y1="${y(amount)}" y2="${y(amount)}"/><text x="0" y="${y(amount) + 4}">${money(amount)}</text>`,
    )
  const bars = layers.flatMap((layer, colour) =>
    layer
      .filter(([low, high]) => high > low)
      .map(({ 0: low, 1: high, data: { midnight, costs } }) => {
        const all = money(costOf({ midnight, costs }, Object.keys(costs)))
        const place = html`x="${x(midnight)?.toFixed(2)}%" width="${x.bandwidth().toFixed(2)}%" y="${y(high).toFixed(1)}" height="${(y(low) - y(high)).toFixed(1)}"`
        return html`<rect class="series-${colour}" ${place}><title>${dayOf(midnight)}: ${all} in all. ${layer.key.label}: ${money(high - low)}</title></rect>`
      }),
  )
  const total = money(series.reduce((sum, one) => sum + one.total, 0))
  const byDay = days.toReversed().flatMap((day) => {
    const cost = costOf(day, Object.keys(day.costs))
    return cost > 0 ? html`<li class="day"><span>${dayOf(day.midnight)}</span>${money(cost)}</li>` : []
  })
  return html`<svg class="chart" width="100%" height="${HEIGHT}" role="img" aria-label="Spending by day, ${total} in all">
      ${grid}${bars}
      <text x="${AXIS_PERCENT}%" y="${HEIGHT - 4}">${dayOf(days[0]?.midnight ?? 0)}</text><text x="100%" y="${HEIGHT - 4}" text-anchor="end">Today</text>
    </svg>
    <ul class="legend">
      ${series.map(({ label, directories, total }, colour) => html`<li class="series-${colour}" title="${directories.join(", ")}"><span>${label}</span>${money(total)}</li>`)}
      <li class="total"><span>In all</span>${total}</li>
    </ul>
    <details id="by-day"><summary>Each day</summary><ul class="legend">${byDay}</ul></details>`
}
