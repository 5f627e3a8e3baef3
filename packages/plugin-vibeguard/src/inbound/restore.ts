import { type Range, replaceSpans } from "../detect/span.ts"
import type { Entry } from "../mapping/ledger.ts"
import type { Placeholders } from "../mapping/placeholders.ts"

export interface Use extends Range {
  entry: Entry
}

export interface Reading {
  uses: Use[]
  /** Placeholders that stand for nothing known, as written. */
  unknown: string[]
}

export type Lookup = (hash: string) => Entry | undefined

/** Finds the placeholders in a text that the model wrote. The hash alone decides what each stands for. */
export function readPlaceholders(text: string, placeholders: Placeholders, lookup: Lookup): Reading {
  const reading: Reading = { uses: [], unknown: [] }
  const intact = placeholders.exact(text).flatMap(({ start, end, hash }): Use[] => {
    const entry = lookup(hash)
    // What precedes a placeholder may look like its beginning, and is not ours to replace.
    const own = entry && text.endsWith(entry.placeholder, end) ? end - entry.placeholder.length : start
    return entry ? [{ start: own, end, entry }] : []
  })
  let from = 0
  for (const use of [...intact, undefined]) {
    const between = text.slice(from, use?.start)
    for (const { start, end, hash, unmistakable } of placeholders.garbled(between)) {
      const entry = lookup(hash)
      if (entry) reading.uses.push({ start: from + start, end: from + end, entry })
      else if (unmistakable) reading.unknown.push(between.slice(start, end))
    }
    if (use) reading.uses.push(use)
    from = use?.end ?? from
  }
  return reading
}

export function restore(text: string, { uses }: Reading): string {
  return replaceSpans(text, uses, (_, { entry }) => entry.value)
}
