import type { Span } from "./span.ts"
import { type Survey, survey, THREE, watchFor } from "./survey.ts"

export interface Rule {
  /** What `perks vibeguard scan` calls the rule. */
  name?: string
  /**
   * The rule runs where one of these texts appears. Only the last five characters count, case is ignored, and all digits
   * are equal. A trigger need only begin what the rule matches, so cut it where its ending is rare in ordinary text.
   */
  triggers: readonly string[]
  /** Adds any secret near the trigger at `at` to `found`. It may return a position before which the rule is skipped. */
  find(text: string, at: number, found: Span[]): number | undefined
}

export type Scanner = (text: string, surveyed?: Survey) => Span[]

interface Entry {
  find: Rule["find"]
  /** The index of the rule. */
  slot: number
  length: number
  bits: number
  mask: number
}

/** Runs each of any number of rules only where one of its triggers appears. */
export function createScanner(rules: readonly Rule[]): Scanner {
  /** Maps the last three characters to an index in `lists`. Index 0 is the empty list. */
  const listOf = new Uint16Array(THREE + 1)
  const lists: Entry[][] = [[]]
  for (const [slot, { triggers, find }] of rules.entries()) {
    for (const trigger of triggers) {
      const { bits, mask, keys } = watchFor(trigger)
      const entry = { find, slot, length: trigger.length, bits, mask }
      for (const key of keys) {
        listOf[key] ||= lists.push([]) - 1
        lists[listOf[key] as number]?.push(entry)
      }
    }
  }
  const skipUntil = new Int32Array(rules.length)

  return function scan(text, { hits } = survey(text)) {
    const found: Span[] = []
    // A trigger that begins with a quote also matches at the start of the text, where it has the position -1.
    skipUntil.fill(-1)
    for (let hit = 0; hit < hits.length; hit += 2) {
      const end = hits[hit] as number
      const window = hits[hit + 1] as number
      const entries = lists[listOf[window & THREE] as number] as Entry[]
      for (let index = 0; index < entries.length; index++) {
        const { find, slot, length, bits, mask } = entries[index] as Entry
        if ((window & mask) !== bits || end - length < (skipUntil[slot] as number)) continue
        const earlier = found.length
        skipUntil[slot] = find(text, end - length, found) ?? 0
        for (let added = earlier; added < found.length; added++) (found[added] as Span).rule = rules[slot]?.name
      }
    }
    return found
  }
}
