import { type Range, replaceSpans, type Span } from "../detect/span.ts"
import type { Placeholders } from "../mapping/placeholders.ts"
import type { Entry } from "../mapping/secret-table.ts"

/** One place in a text where a known placeholder appears. */
export interface Use extends Range {
  entry: Entry
}

export interface FoundPlaceholders {
  uses: Use[]
  /** The placeholders that have no known value, exactly as the model wrote them. */
  unknown: string[]
}

export type Lookup = (hash: string) => Entry | undefined

/** Finds the placeholders in text that the model wrote. Only the hash decides which value each one stands for. */
export function findPlaceholders(text: string, placeholders: Placeholders, lookup: Lookup): FoundPlaceholders {
  const found: FoundPlaceholders = { uses: [], unknown: [] }
  const intact = placeholders.exact(text).flatMap(({ start, end, hash }): Use[] => {
    const entry = lookup(hash)
    // The match may include preceding text that looks like the prefix, and that text must not be replaced.
    const own = entry && text.endsWith(entry.placeholder, end) ? end - entry.placeholder.length : start
    return entry ? [{ start: own, end, entry }] : []
  })
  let from = 0
  for (const use of [...intact, undefined]) {
    const between = text.slice(from, use?.start)
    for (const { start, end, hash, unmistakable } of placeholders.garbled(between)) {
      const entry = lookup(hash)
      if (entry) found.uses.push({ start: from + start, end: from + end, entry })
      else if (unmistakable) found.unknown.push(between.slice(start, end))
    }
    if (use) found.uses.push(use)
    from = use?.end ?? from
  }
  return found
}

/** Where the values that are also ordinary words will be, once the text is restored. */
export function ordinaryPlaces({ uses }: FoundPlaceholders): Span[] {
  let shift = 0
  return uses.flatMap(({ start, end, entry: { value, label } }) => {
    const at = start + shift
    shift += value.length - (end - start)
    return label.ordinary ? [{ start: at, end: at + value.length, label }] : []
  })
}

export function restore(text: string, { uses }: FoundPlaceholders): string {
  return replaceSpans(text, uses, (_, { entry }) => entry.value)
}
