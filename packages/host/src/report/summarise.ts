import { needsPerson, type OutcomeRecord, type Row, rounded } from "@agent-perks/ledger"
import { shellWord } from "@agent-perks/system"

export const SECTIONS = ["needs-you", "done", "other"] as const
export type Section = (typeof SECTIONS)[number]

export interface Entry extends OutcomeRecord {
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

/** A delivery that waits for its next try has no ending yet, or only that of a try which was killed. */
function recordOf({ record, state, at, kind, name, directory, ref, sessionID }: Row): OutcomeRecord {
  if (record && state === "ended") return record
  const reason = "It is queued for another try."
  return { at: new Date(at).toISOString(), kind, name, directory, id: ref, sessionID, outcome: "paused", reason }
}

export function toEntry(row: Row, inner: OutcomeRecord[] = []): Entry {
  const { id: run, sessionID, directory, cost, details, attention } = row
  const record = recordOf(row)
  const isOpen = needsPerson(record.outcome) && attention !== "answered" && attention !== "dismissed"
  const grants = (details.wanted ?? []).map((grant) => `--allow ${shellWord(grant)}`)
  return {
    ...record,
    run,
    id: record.id ?? run,
    cost: cost || record.cost,
    section: isOpen ? "needs-you" : record.outcome === "done" ? "done" : "other",
    summary: details.summary,
    change: details.settled ? undefined : details.change,
    settled: details.settled,
    warnings: details.stranded ? [...new Set([...(record.warnings ?? []), details.stranded])] : record.warnings,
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
  const recordsOf = (found: Row[] = []): OutcomeRecord[] => found.map(recordOf)
  const listed: [Row, Entry][] = []
  /** A goal or loop from before the ledger names no run, and is followed by that run's record in the same session. */
  const waiting = new Map<string | undefined, Row[]>()
  for (const row of byParent.get(undefined) ?? []) {
    const before = waiting.get(row.sessionID) ?? []
    waiting.delete(row.sessionID)
    if (row.record?.within) waiting.set(row.sessionID, [...before, row])
    else listed.push([row, toEntry(row, recordsOf([...before, ...(byParent.get(row.id) ?? [])]))])
  }
  // What is still waiting are goals and loops whose run was killed before it could write its own record.
  const deliveries = listed.filter(([{ kind }]) => kind === "delivery")
  const lastDelivery = new Map(deliveries.map(([{ name, directory, at }]) => [`${name} ${directory}`, at]))
  for (const orphan of [...waiting.values()].flat()) {
    const entry = toEntry(orphan)
    const { within, directory } = entry
    // The gateway runs a killed delivery again by itself, so whoever resumed this one would do the work twice.
    const retried = within?.kind === "route" && (lastDelivery.get(`${within.name} ${directory}`) ?? 0) >= orphan.at
    listed.push([orphan, retried && entry.section === "needs-you" ? { ...entry, section: "other" } : entry])
  }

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
