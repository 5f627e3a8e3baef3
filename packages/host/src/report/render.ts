import { basename } from "node:path"
import { describeOutcome, describeSpending } from "@agent-perks/outcomes"
import { oneLine, plain } from "@agent-perks/system"
import { type Entry, type Report, SECTIONS, type Section } from "./summarise.ts"

const TITLES: Record<Section, string> = { "needs-you": "Needs you", done: "Done", other: "Quiet, skipped or set aside" }

const shown = (text: string, length: number): string => oneLine(plain(text), length)

function when(iso: string): string {
  const local = new Date(Date.parse(iso) - new Date(iso).getTimezoneOffset() * 60_000)
  return local.toISOString().slice(0, 16).replace("T", " ")
}

/** Shows a group of records that differ only in time, newest first, as one item. */
function renderGroup(group: Entry[]): string[] {
  const newest = group[0] as Entry
  const sum = (field: "turns" | "cost"): number => group.reduce((total, entry) => total + (entry[field] ?? 0), 0)
  const headline = describeOutcome({ ...newest, turns: sum("turns"), cost: sum("cost") })
  const times = group.length > 1 ? ` ×${group.length}` : ""
  const details = [
    shown(newest.reason, 300),
    ...(newest.warnings ?? []).map((warning) => `Warning: ${shown(warning, 300)}`),
    ...newest.inner.map((inner) => `${describeOutcome(inner)}: ${shown(inner.name, 80)}`),
    newest.section === "needs-you" && newest.handoff && `Last words: ${shown(newest.handoff, 300)}`,
    newest.section !== "other" && newest.reopen && plain(newest.reopen),
  ]
  return [
    `  ${when(newest.at)}  ${headline}${times}: ${shown(newest.name, 60)}  [${shown(basename(newest.directory), 30)}]`,
    ...details.filter(Boolean).map((line) => `      ${line}`),
  ]
}

/** The report as text. Unless `all`, repeats of a job or route with one outcome are counted, and the newest is shown. */
export function render({ since, cost, entries }: Report, all: boolean): string {
  if (entries.length === 0) return `Nothing has ended since ${when(since)}.`
  const alike = ({ kind, name, directory, outcome, section }: Entry, index: number): string | number =>
    // Each delivery is about something else, so none that needs a person may hide behind another.
    all || !(kind === "job" || (kind === "delivery" && section !== "needs-you"))
      ? index
      : `${kind} ${outcome} ${directory} ${name}`
  const sections = SECTIONS.flatMap((section) => {
    const found = entries.filter((entry) => entry.section === section)
    const lines = [...Map.groupBy(found, alike).values()].flatMap(renderGroup)
    return found.length > 0 ? [`${TITLES[section]} (${found.length})\n${lines.join("\n")}`] : []
  })
  return [
    `Since ${when(since)}: ${entries.length} ended, ${describeSpending({ cost }) || "nothing"} spent.`,
    ...sections,
  ].join("\n\n")
}
