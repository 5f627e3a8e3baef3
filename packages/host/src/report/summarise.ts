import { OUTCOMES, type OutcomeRecord, type Row, rounded } from "@agent-perks/ledger"
import { shellWord } from "@agent-perks/system"
import type { WithTasks } from "../backlog/view.ts"
import { type ActiveRun, headingOf } from "../runs/status.ts"

export const SECTIONS = ["needs-you", "done", "other"] as const
export type Section = (typeof SECTIONS)[number]

export interface Entry extends OutcomeRecord, Pick<ActiveRun, "title" | "command">, WithTasks {
  run: string
  section: Section
  /** What a delivery asked for, with its values filled in. */
  summary?: string
  /** What has become of its change, once that no longer waits. */
  settled?: string
  /** The command that opens its session. */
  reopen?: string
  /** The command that tries again with what was denied. */
  retry?: string
  /** The goals and loops that ran inside this job, delivery or run. Their cost is part of its own. */
  inner: OutcomeRecord[]
}

const quoted = (word: string): string => (/^[\w./-]+$/.test(word) ? word : shellWord(word))

const recordOf = ({ record }: Row): OutcomeRecord => record as OutcomeRecord

/** The entry of a row that has ended. */
export function toEntry(row: Row, inner: OutcomeRecord[] = []): Entry {
  const { id: run, sessionID, directory, cost, details, attention } = row
  const record = recordOf(row)
  const isOpen = OUTCOMES[record.outcome]?.needsPerson && attention !== "answered" && attention !== "dismissed"
  const grants = (details.wanted ?? []).map((grant) => `--allow ${shellWord(grant)}`)
  return {
    ...record,
    ...headingOf(row),
    run,
    id: record.id ?? run,
    cost: cost || record.cost,
    section: isOpen ? "needs-you" : record.outcome === "done" ? "done" : "other",
    summary: details.summary,
    change: details.settled ? undefined : details.change,
    settled: details.settled,
    reopen: sessionID && `opencode ${quoted(directory)} --session ${quoted(sessionID)}`,
    retry: grants.length > 0 ? `perks reply ${run} 'That is allowed now. Try again.' ${grants.join(" ")}` : undefined,
    inner,
  }
}

/**
 * Orders rows, which come oldest first, for a person who has been away: what needs them first, and within a section the
 * newest. Dismissed rows are left out, except from `cost`.
 */
export function summarise(rows: Row[]): { cost: number; entries: Entry[] } {
  const byParent = Map.groupBy(rows, ({ parent }) => parent)
  const listed = (byParent.get(undefined) ?? []).map((row): [Row, Entry] => [
    row,
    toEntry(row, byParent.get(row.id)?.map(recordOf)),
  ])
  const rank = ({ section }: Entry): number => SECTIONS.indexOf(section)
  const entries = listed
    .filter(([{ attention }]) => attention !== "dismissed")
    .reverse()
    .sort(([a, first], [b, second]) => rank(first) - rank(second) || b.at - a.at)
    .map(([, entry]) => entry)
  return { cost: rounded(listed.reduce((sum, [{ cost }]) => sum + cost, 0)), entries }
}

/** Puts the repeats of a job or route that have one outcome into one group, and keeps the order. */
export function groupRepeats(entries: Entry[]): Entry[][] {
  const alike = ({ kind, name, directory, outcome, section, change }: Entry, index: number): string | number =>
    // Each delivery is about something else, so none that needs a person may hide behind another. Nor may a change.
    change || !(kind === "job" || (kind === "delivery" && section !== "needs-you"))
      ? index
      : `${kind} ${outcome} ${directory} ${name}`
  return [...Map.groupBy(entries, alike).values()]
}
