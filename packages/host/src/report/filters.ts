// The filters of the history, which `perks report` and the page share.

import { basename, resolve } from "node:path"
import { hint } from "@agent-perks/config"
import {
  type Ledger,
  OUTCOMES,
  type Outcome,
  type Row,
  searchedProjects,
  searchRows,
  updateSearch,
} from "@agent-perks/ledger"

export type Filters = Partial<Record<"search" | "project" | "day" | "outcome", string>>

export const hasFilters = ({ search, project, day, outcome }: Filters): boolean =>
  Boolean(search || project || day || outcome)

function boundsOf(day: string): { since: number; before: number } {
  const date = new Date(/^\d{4}-\d\d-\d\d$/.test(day) ? `${day}T00:00` : Number.NaN)
  if (date.getDate() !== Number(day.slice(8))) throw new Error(`"${day}" is no day. Give one such as 2027-01-31.`)
  return { since: date.getTime(), before: date.setHours(24) }
}

/** A project is given by its folder, or by that folder's name. */
function directoriesOf(ledger: Ledger, project: string): string[] {
  const known = searchedProjects(ledger)
  const found = known.filter((directory) => directory === resolve(project) || basename(directory) === project)
  if (found.length > 0) return found
  throw new Error(
    `No run is from the project "${project}"; ${hint(project, [...new Set(known.map((path) => basename(path)))])}`,
  )
}

/** The newest ended rows that fit, dismissed ones included. */
export function findRows(
  ledger: Ledger,
  { search, project, day, outcome }: Filters,
  limit: number,
  more: { since?: number; from?: number } = {},
): { rows: Row[]; next?: number } {
  if (outcome && !Object.hasOwn(OUTCOMES, outcome))
    throw new Error(`"${outcome}" is no outcome; ${hint(outcome, Object.keys(OUTCOMES))}`)
  updateSearch(ledger)
  const directories = project ? directoriesOf(ledger, project) : undefined
  return searchRows(
    ledger,
    { words: search, directories, outcome: outcome as Outcome, ...more, ...(day && boundsOf(day)) },
    limit,
  )
}
