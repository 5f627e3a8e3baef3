import type { Outcome, OutcomeRecord } from "@agent-perks/outcomes"
import { shellWord } from "@agent-perks/system"

export const SECTIONS = ["needs-you", "done", "other"] as const
export type Section = (typeof SECTIONS)[number]

const SECTION_OF: Record<Outcome, Section> = {
  blocked: "needs-you",
  "needs-you": "needs-you",
  stalled: "needs-you",
  denied: "needs-you",
  budget: "needs-you",
  "timed-out": "needs-you",
  failed: "needs-you",
  missed: "needs-you",
  interrupted: "needs-you",
  done: "done",
  quiet: "other",
  skipped: "other",
  paused: "other",
  cancelled: "other",
}

export interface Entry extends OutcomeRecord {
  section: Section
  /** The command that opens its session. */
  reopen?: string
  /** The goals and loops that ran inside this job, delivery or run. Their cost is part of its own. */
  inner: OutcomeRecord[]
}

export interface Report {
  since: string
  cost: number
  /** What needs a person comes first; within a section, the newest. */
  entries: Entry[]
}

const quoted = (word: string): string => (/^[\w./-]+$/.test(word) ? word : shellWord(word))

/** Orders records, which come oldest first, for a person who has been away. */
export function summarise(records: OutcomeRecord[], since: Date): Report {
  const entries: Entry[] = []
  const waiting = new Map<string | undefined, OutcomeRecord[]>()
  const latest = new Map<string, Entry>()

  function add(record: OutcomeRecord, inner: OutcomeRecord[] = []): Entry {
    const { kind, outcome, sessionID, directory } = record
    const reopen = sessionID && `opencode ${quoted(directory)} --session ${quoted(sessionID)}`
    const entry: Entry = { ...record, section: SECTION_OF[outcome] ?? "needs-you", reopen, inner }
    entries.push(entry)
    if (!sessionID || (kind !== "goal" && kind !== "loop")) return entry
    // A goal or loop that stopped and was then resumed no longer waits for anyone.
    const key = `${kind} ${sessionID} ${record.name}`
    const earlier = latest.get(key)
    if (earlier?.section === "needs-you") earlier.section = "other"
    latest.set(key, entry)
    return entry
  }

  for (const record of records) {
    const before = waiting.get(record.sessionID) ?? []
    if (record.within) {
      waiting.set(record.sessionID, [...before, record])
    } else {
      waiting.delete(record.sessionID)
      add(record, before)
    }
  }
  // What is still waiting are goals and loops whose run was killed before it could write its own record.
  const deliveries = entries.filter(({ kind }) => kind === "delivery")
  const lastDelivery = new Map(deliveries.map(({ name, directory, at }) => [`${name} ${directory}`, at]))
  for (const orphan of [...waiting.values()].flat()) {
    const { within, directory, at } = orphan
    const entry = add(orphan)
    // The gateway runs a killed delivery again by itself, so whoever resumed this one would do the work twice.
    const retried = within?.kind === "route" && (lastDelivery.get(`${within.name} ${directory}`) ?? "") >= at
    if (retried && entry.section === "needs-you") entry.section = "other"
  }

  entries
    .reverse()
    .sort(
      (a, b) => SECTIONS.indexOf(a.section) - SECTIONS.indexOf(b.section) || Number(a.at < b.at) - Number(a.at > b.at),
    )
  const cost = entries.reduce((sum, entry) => sum + (entry.cost ?? 0), 0)
  return { since: since.toISOString(), cost: Number(cost.toFixed(6)), entries }
}
