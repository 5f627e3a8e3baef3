import { basename } from "node:path"
import { BUILTINS } from "@agent-perks/config"
import { describeChange, describeOutcome, describeSpending } from "@agent-perks/ledger"
import { plain } from "@agent-perks/system"
import { localTime, renderActive, shown } from "../runs/render.ts"
import { describeToday } from "../runs/status.ts"
import type { Report } from "./report.ts"
import { type Entry, groupRepeats, SECTIONS, type Section } from "./summarise.ts"

const TITLES: Record<Section, string> = { "needs-you": "Needs you", done: "Done", other: "Quiet, skipped or set aside" }

const MARKERS = BUILTINS.flatMap(({ markers = [] }) => markers).map((pattern) => new RegExp(`${pattern}()`, "gi"))

/** A reply without what the agent wrote in it for Perks to read. The empty group that ends each pattern makes `$1` safe. */
export const withoutMarkers = (text: string): string =>
  MARKERS.reduce((rest, marker) => rest.replace(marker, "$1"), text).trim()

/** A goal that is done has its check's output after the first line of its reason. */
export const briefReason = ({ outcome, code, reason }: Entry): string =>
  withoutMarkers(outcome === "done" && code !== "answered" ? reason.split("\n", 1).join() : reason)

/** What a list says of an entry. Of a plain prompt that is the answer, since its reason says only that there is one. */
export const gist = (entry: Entry): string =>
  (entry.code === "answered" && withoutMarkers(entry.handoff ?? "")) || briefReason(entry)

/** The agent's last words, less what the reason has said already. */
function lastWords({ handoff = "", reason }: Entry): string {
  const said = shown(reason, 2000)
  const paragraphs = withoutMarkers(handoff).split(/\n\s*\n/)
  return shown(paragraphs.filter((paragraph) => !said.includes(shown(paragraph, 2000))).join(" "), 300)
}

/** What a run has changed, with some of the files, and the commands that deal with it. */
export function changeLines(entry: Pick<Entry, "run" | "change" | "settled">): string[] {
  const { change, settled } = entry
  if (!change) return settled ? [`Its change has been ${settled}.`] : []
  const more = change.files > 5 ? `, and ${change.files - 5} more` : ""
  return describeChange(entry).toSpliced(1, 0, shown(change.paths.slice(0, 5).join(", "), 300) + more)
}

export function replyCommand({ run, section, retry, sessionID, kind, outcome, code }: Entry): string | undefined {
  // The gateway tries a killed delivery again by itself.
  if (kind === "delivery" && outcome === "interrupted") return undefined
  if (code === "not-collected") return undefined
  return retry ?? (section === "needs-you" && sessionID ? `perks reply ${run} "<your answer>"` : undefined)
}

/** The commands with which a person can go on from an entry. */
export function nextSteps(entry: Entry): string[] {
  const caution = entry.change ? "  # in your checkout, which lacks the change until you keep it" : ""
  return [entry.reopen && entry.reopen + caution, replyCommand(entry)].flatMap((command) =>
    command ? plain(command) : [],
  )
}

/** Shows a group of records that differ only in time, newest first, as one item. */
function renderGroup(group: Entry[]): string[] {
  const newest = group[0] as Entry
  const { run, at, name, summary, directory, section, denied = [], warnings = [], inner } = newest
  const sum = (field: "turns" | "cost"): number => group.reduce((total, entry) => total + (entry[field] ?? 0), 0)
  const headline = describeOutcome({ ...newest, turns: sum("turns"), cost: sum("cost") })
  const times = group.length > 1 ? ` ×${group.length}` : ""
  const words = section === "needs-you" && lastWords(newest)
  const unnamed = denied.filter((permission) => !newest.reason.includes(permission))
  // The first line already tells of a goal or loop that is the whole run.
  const tasks = inner.filter((task) => !name.startsWith(`/${task.kind} `))
  const details = [
    summary && shown(summary, 120),
    shown(gist(newest), 300),
    unnamed.length > 0 && `Denied: ${shown(unnamed.join("; "), 300)}`,
    ...warnings.map((warning) => `Warning: ${shown(warning, 300)}`),
    // The goal of a delivery is named by the route's prompt, whose variables are not filled in.
    ...tasks.map(
      (task) => `${describeOutcome(task)}${task.within?.kind === "route" ? "" : `: ${shown(task.name, 80)}`}`,
    ),
    words && `Last words: ${words}`,
    ...changeLines(newest),
    ...(section === "other" ? [] : nextSteps(newest)),
  ]
  return [
    `  ${run}  ${localTime(at)}  ${headline}${times}: ${shown(name, 60)}  [${shown(basename(directory), 30)}]`,
    ...details.filter(Boolean).map((line) => `      ${line}`),
  ]
}

/** The report as text. Unless `all`, repeats of a job or route with one outcome are counted, and the newest is shown. */
export function render({ since, cost, today, running, backlog, entries, older }: Report, all: boolean): string {
  const [needsYou = [], ...others] = SECTIONS.map((section) => {
    const found = entries.filter((entry) => entry.section === section)
    const lines = (all ? found.map((entry) => [entry]) : groupRepeats(found)).flatMap(renderGroup)
    return found.length > 0 ? [`${TITLES[section]} (${found.length})\n${lines.join("\n")}`] : []
  })
  const total =
    entries.length === 0 && cost === 0
      ? `Nothing has ended since ${localTime(since)}.`
      : `Since ${localTime(since)}: ${entries.length} ended, ${describeSpending({ cost }) || "nothing"} spent.`
  const earlier =
    older &&
    `${older.count} from before that still need${older.count === 1 ? "s" : ""} you: perks report --since ${localTime(older.since).slice(0, 10)}`
  return [
    total,
    ...needsYou,
    ...(running.length > 0 ? [`Running (${running.length})\n${renderActive(running).replace(/^/gm, "  ")}`] : []),
    ...others.flat(),
    [...backlog, earlier, describeToday(today)].filter(Boolean).join("\n"),
  ].join("\n\n")
}
