// Finds ended rows by words, project, time and outcome. Only readers keep its index up to date, so a run pays nothing for it.

import { hash } from "node:crypto"
import type { Ledger } from "./database.ts"
import { KEPT_MS } from "./endings.ts"
import { type Row, selectRows, titleOf } from "./rows.ts"
import type { Outcome } from "./types.ts"

export interface Search {
  /** Each has to begin a word of the task, the reply, the reason, the id or a changed file's path. */
  words?: string
  directories?: string[]
  outcome?: Outcome
  since?: number
  before?: number
  /** Where an earlier page has ended, from its `next`. */
  from?: number
}

const BATCH = 2000
/** A row gets its time a moment before it is written, so each update looks this far back again. */
const OVERLAP_MS = 600_000
const TEXT_CHARACTERS = 2000
const MOST_COMPLETIONS = 16

// An entry's `rowid` is its row's time, followed by three digits of its `seq`, so that the index is in order of time.
const TABLES = [
  "CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5(words, tags, run UNINDEXED, columnsize = 0)",
  "CREATE VIRTUAL TABLE IF NOT EXISTS temp.searched_words USING fts5vocab(main, search, instance)",
  "CREATE TABLE IF NOT EXISTS searched_projects (directory TEXT PRIMARY KEY) WITHOUT ROWID",
]

const projectTag = (directory: string): string => `p${hash("sha1", directory).slice(0, 16)}`
const outcomeTag = (outcome: string): string => `o${outcome.replace("-", "")}`

function addEntry(ledger: Ledger, row: Row): void {
  const { id, at, ref, name, directory, record, details } = row
  const texts = [
    id,
    ref,
    titleOf(row),
    name,
    details.answer,
    record?.reason,
    record?.handoff,
    details.change?.paths?.join(" "),
  ]
  const words = [...new Set(texts)].map((text) => text?.slice(0, TEXT_CHARACTERS)).join(" ")
  const insert =
    "INSERT OR REPLACE INTO search (rowid, words, tags, run) SELECT ? * 1000 + seq % 1000, ?, ?, id FROM runs WHERE id = ?"
  ledger.query(insert, Math.floor(at), words, `${projectTag(directory)} ${outcomeTag(record?.outcome ?? "")}`, id)
  ledger.query("INSERT OR IGNORE INTO searched_projects VALUES (?)", directory)
}

/** Adds the rows that have come or ended since the last time. Each batch is short, since runs wait for the ledger meanwhile. */
export function updateSearch(ledger: Ledger): void {
  for (const table of TABLES) ledger.query(table)
  const [now, listed] = [Date.now(), "stage = 'ended' AND parent IS NULL"]
  const last = ledger.query<{ last: number | null }>("SELECT max(seq) AS last FROM runs")[0]?.last ?? 0
  for (let after = ledger.mark("searched rows"); after < last; after += BATCH)
    ledger.transaction(() => {
      for (const row of selectRows(ledger, `seq > ? AND seq <= ? AND ${listed}`, after, after + BATCH))
        addEntry(ledger, row)
      ledger.setMark("searched rows", Math.min(after + BATCH, last))
    })
  const since = Math.min(ledger.mark("searched until") || now, now) - OVERLAP_MS
  ledger.transaction(() => {
    for (const row of selectRows(ledger, `at >= ? AND ${listed}`, since)) addEntry(ledger, row)
    ledger.setMark("searched until", now)
    if (now - ledger.mark("search pruned") < 86_400_000) return
    ledger.query(
      "DELETE FROM search WHERE rowid < CAST(? AS INTEGER) AND run NOT IN (SELECT id FROM runs)",
      (now - KEPT_MS) * 1000,
    )
    ledger.setMark("search pruned", now)
  })
}

/** The projects that have an ended row. Call `updateSearch` first. */
export const searchedProjects = (ledger: Ledger): string[] =>
  ledger.query<{ directory: string }>("SELECT directory FROM searched_projects").map(({ directory }) => directory)

/** The indexed words that begin with `start`, if they are few. Only ASCII is sure to be indexed as it is written. */
function completionsOf(ledger: Ledger, start: string): string[] {
  if (!/^[a-z0-9]+$/.test(start)) return []
  const found: string[] = []
  for (let from = start; found.length <= MOST_COMPLETIONS; from = `${found.at(-1)} `) {
    const [next] = ledger.query<{ term: string }>("SELECT term FROM searched_words WHERE term >= ? LIMIT 1", from)
    if (!next?.term.startsWith(start)) return found
    found.push(next.term)
  }
  return []
}

/**
 * A user's word is quoted, so that it is not read as an operator. For a prefix, SQLite reads every row that has it before it
 * returns one, while whole words are read only as far as the page goes.
 */
function termOf(ledger: Ledger, word: string): string {
  const whole = completionsOf(ledger, word.toLowerCase()).map((one) => `"${one}"`)
  return whole.length > 0 ? `words:(${whole.join(" OR ")})` : `words:"${word.replace(/["\0]/g, " ")}"*`
}

function matchOf(ledger: Ledger, { words = "", directories, outcome }: Search): string {
  const terms = words.split(/\s+/).filter((word) => /[\p{L}\p{N}]/u.test(word))
  return [
    ...terms.map((word) => termOf(ledger, word)),
    ...(directories ? [`tags:(${[...directories, ""].map(projectTag).join(" OR ")})`] : []),
    ...(outcome ? [`tags:${outcomeTag(outcome)}`] : []),
  ].join(" AND ")
}

/** The newest rows that fit, dismissed ones included, and where the next page begins. Call `updateSearch` first. */
export function searchRows(ledger: Ledger, search: Search, limit: number): { rows: Row[]; next?: number } {
  const { since = 0, before = 2 ** 42, from = Number.POSITIVE_INFINITY } = search
  const match = matchOf(ledger, search)
  // A row that has ended a second time has left an entry with its earlier time.
  const found = ledger.query<{ place: number; run: string }>(
    `SELECT search.rowid AS place, run FROM search CROSS JOIN runs ON id = run WHERE ${match ? "search MATCH ?1 AND" : ""}
     search.rowid BETWEEN CAST(?2 AS INTEGER) AND CAST(?3 AS INTEGER) AND at = search.rowid / 1000 AND stage = 'ended' AND parent IS NULL
     ORDER BY search.rowid DESC LIMIT ?4`,
    ...[match, since * 1000, Math.min(before * 1000 - 1, from), limit + 1],
  )
  return {
    rows: found.slice(0, limit).flatMap(({ run }) => selectRows(ledger, "id = ?", run)),
    next: found[limit]?.place,
  }
}
