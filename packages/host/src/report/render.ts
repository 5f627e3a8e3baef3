import { basename } from "node:path"
import {
  describeChange,
  describeOutcome,
  describeSpending,
  type Ledger,
  leadOf,
  type OutcomeRecord,
  type Row,
  replyCommandOf,
} from "@agent-perks/ledger"
import { plain } from "@agent-perks/system"
import { renderRunning, taskLines, viewOf } from "../backlog/view.ts"
import { localTime, shown, withoutMarkers } from "../runs/render.ts"
import { describeToday } from "../runs/status.ts"
import type { Found, Report } from "./report.ts"
import { type Entry, groupRepeats, SECTIONS, type Section } from "./summarise.ts"

const TITLES: Record<Section, string> = { "needs-you": "Needs you", done: "Done", other: "Quiet, skipped or set aside" }

type Ending = Pick<Entry, "reason"> &
  Partial<Pick<Entry, "code" | "command" | "outcome" | "kind" | "verification" | "change">>

/** Whether a plain prompt has simply been answered, so that its reason says nothing. */
export const isAnswer = ({ code, command, outcome, kind }: Ending): boolean =>
  code === "answered" || (code === "no-change" && outcome === "done" && !command && kind !== "job")

/** A goal that is done has its check's output after the first line of its reason. */
export const briefReason = (entry: Entry): string =>
  withoutMarkers(entry.outcome === "done" && !isAnswer(entry) ? entry.reason.split("\n", 1).join() : entry.reason)

/** What a list says of an entry, after its verdict. Of a plain prompt that is the answer. */
export const gist = (entry: Entry): string =>
  ((isAnswer(entry) && withoutMarkers(entry.handoff ?? "")) || briefReason(entry))
    .replace(leadOf(entry) ?? "", "")
    .trim()

/** Why work has ended, with its verdict on a line before that. */
export function verdictAndReason(ending: Ending): string {
  const lead = leadOf(ending)
  if (!lead || ending.reason.startsWith(lead)) return ending.reason
  return isAnswer(ending) ? lead : `${lead}\n${ending.reason}`
}

/** The findings that name files. The verdict's sentence has the rest. */
export const findingLines = ({ verification }: Pick<OutcomeRecord, "verification">): string[] =>
  verification?.findings.flatMap(({ text, files }) => (files ? shown(text, 300) : [])) ?? []

/** The agent's last words, less what the reason has said already. */
function lastWords({ handoff = "", reason }: Entry): string {
  const said = shown(reason, 2000)
  const paragraphs = withoutMarkers(handoff).split(/\n\s*\n/)
  return shown(paragraphs.filter((paragraph) => !said.includes(shown(paragraph, 2000))).join(" "), 300)
}

/** What a run has changed, with some of the files, and the commands that deal with it. */
export function changeLines(entry: Pick<Entry, "run" | "change" | "settled" | "tasks">): string[] {
  const { change, settled, tasks } = entry
  // In a backlog this line follows those about the tasks that are left, and must not seem to be about the last of them.
  if (!change) return settled ? [`${tasks ? "The backlog's branch" : "Its change"} has been ${settled}.`] : []
  const more = change.files > 5 ? `, and ${change.files - 5} more` : ""
  return describeChange(entry).toSpliced(1, 0, shown(change.paths.slice(0, 5).join(", "), 300) + more)
}

export function describeBacklog(ledger: Ledger, row: Row): string {
  const { id, outcome, reason, change, verification, tasks } = viewOf(ledger, row)
  const head = outcome ? `${describeOutcome({ kind: "backlog", outcome })}. ${reason}` : `Backlog ${id} is at work.`
  const lead = leadOf({ verification: verification ?? undefined, change: change ?? undefined })
  const commands = outcome
    ? changeLines({ run: id, change: change ?? undefined, settled: row.details.settled, tasks })
    : []
  return plain([head, lead ?? [], taskLines(tasks), commands].flat().join("\n"))
}

export function replyCommand(entry: Entry): string | undefined {
  const command = entry.section === "needs-you" ? replyCommandOf(entry) : undefined
  return entry.code === "not-collected" ? undefined : (entry.retry ?? command)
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
    leadOf(newest),
    summary && shown(summary, 120),
    shown(gist(newest), 300),
    ...findingLines(newest),
    ...(newest.tasks ? taskLines(newest.tasks) : []),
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

function renderWaiting(entry: Entry): string[] {
  const { run, at, title, directory } = entry
  const details = [leadOf(entry) ?? [], describeChange(entry)].flat().map((line) => `      ${line}`)
  return [`  ${run}  ${localTime(at)}  ${shown(title, 60)}  [${shown(basename(directory), 30)}]`, ...details]
}

const renderOverdue = ({ title, directory, text, command }: Report["overdue"][number]): string[] => [
  `  ${shown(title, 60)}  [${shown(basename(directory), 30)}]`,
  `      ${text}`,
  `      ${command}`,
]

export function renderFound({ cost, entries, hasMore }: Found): string {
  if (entries.length === 0) return "No run fits."
  const total = `${hasMore ? "The newest " : ""}${entries.length} that fit${entries.length === 1 ? "s" : ""}, ${describeSpending({ cost }) || "nothing"} spent.`
  return [
    total,
    "",
    ...entries.flatMap((entry) => renderGroup([entry])),
    ...(hasMore ? ["", "There are more. Raise --limit."] : []),
  ].join("\n")
}

/** The report as text. Unless `all`, repeats of a job or route with one outcome are counted, and the newest is shown. */
export function render(
  { since, cost, today, running, backlog, overdue, entries, waiting, older }: Report,
  all: boolean,
): string {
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
    ...(overdue.length > 0
      ? [`Jobs that did not fire, and need you (${overdue.length})\n${overdue.flatMap(renderOverdue).join("\n")}`]
      : []),
    ...(running.length > 0 ? [`Running (${running.length})\n${renderRunning(running).replace(/^/gm, "  ")}`] : []),
    ...others.flat(),
    ...(waiting.length > 0
      ? [`Changes that still wait (${waiting.length})\n${waiting.flatMap(renderWaiting).join("\n")}`]
      : []),
    [...backlog, earlier, describeToday(today)].filter(Boolean).join("\n"),
  ].join("\n\n")
}
