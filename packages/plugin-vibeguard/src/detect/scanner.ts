import type { Span } from "./span.ts"

export interface Rule {
  /** What `perks vibeguard scan` calls the rule. */
  name?: string
  /**
   * The rule runs where one of these texts appears. Only the last five characters count, case is ignored, and all digits
   * are equal.
   */
  triggers: readonly string[]
  /** Adds any secret near the trigger at `at` to `found`. It may return a position before which the rule is skipped. */
  find(text: string, at: number, found: Span[]): number | undefined
}

export type Scanner = (text: string) => Span[]

interface TriggerEntry {
  rule: Rule
  slot: number
  length: number
  /** The trigger's last characters encoded as a window. `mask` selects the bits that they occupy. */
  bits: number
  mask: number
}

/** A window packs the 6-bit classes of the last five characters into an integer. The last three index `filter`. */
const FILTER_MASK = (1 << 18) - 1
/** Reduces the class of the fourth-last character to a bit position in a `filter` entry. */
const fourthLast = (window: number): number => (window >> 18) & 7
const BLOCK = 4096

/** Maps a character's low byte to a 6-bit class. Other scripts collide with Latin-1, which only costs a needless rule call. */
const CLASSES = new Uint8Array(256).map((_, byte) => (byte < 0x80 ? 0 : 44 + (byte % 20)))
for (const [index, character] of [..."abcdefghijklmnopqrstuvwxyz_-.:/@%=~ ($"].entries())
  CLASSES[character.charCodeAt(0)] = CLASSES[character.toUpperCase().charCodeAt(0)] = index + 1
CLASSES.fill(40, 48, 58)

const classAt = (text: string, index: number): number => CLASSES[text.charCodeAt(index) & 255] as number

/** The window that ends just before `end`. */
function windowBefore(text: string, end: number): number {
  let window = 0
  for (let index = Math.max(0, end - 5); index < end; index++) window = (window << 6) | classAt(text, index)
  return window
}

const bytes = Buffer.alloc(BLOCK)
/** Pairs of an index in the block and its window. */
const hits = new Int32Array(2 * BLOCK)

/** Fills `hits` from `bytes` and returns its length. Reading four bytes per step is twice as fast as reading a string. */
function findHits(length: number, before: number, filter: Uint8Array): number {
  let count = 0
  let fourth = before
  for (let index = 0; index < length; index += 4) {
    const first = (fourth << 6) | (CLASSES[bytes[index] as number] as number)
    const second = (first << 6) | (CLASSES[bytes[index + 1] as number] as number)
    const third = (second << 6) | (CLASSES[bytes[index + 2] as number] as number)
    fourth = (third << 6) | (CLASSES[bytes[index + 3] as number] as number)
    if (filter[first & FILTER_MASK] !== 0) count = recordHit(count, index, first, filter)
    if (filter[second & FILTER_MASK] !== 0) count = recordHit(count, index + 1, second, filter)
    if (filter[third & FILTER_MASK] !== 0) count = recordHit(count, index + 2, third, filter)
    if (filter[fourth & FILTER_MASK] !== 0) count = recordHit(count, index + 3, fourth, filter)
  }
  while (count > 0 && (hits[count - 2] as number) >= length) count -= 2
  return count
}

/** Most triggers are longer than three characters, so checking the fourth-last character rules out most hits. */
function recordHit(count: number, index: number, window: number, filter: Uint8Array): number {
  hits[count] = index
  hits[count + 1] = window
  return count + 2 * (((filter[window & FILTER_MASK] as number) >> fourthLast(window)) & 1)
}

/** Makes one pass over the text for any number of rules. Each rule runs only where one of its triggers appears. */
export function createScanner(rules: readonly Rule[]): Scanner {
  /** Maps the last three characters to an index in `lists`. Index 0 is the empty list. */
  const listOf = new Uint16Array(FILTER_MASK + 1)
  /** Maps them to the characters that may precede them. `findHits` reads this at every character, so it is kept small. */
  const filter = new Uint8Array(FILTER_MASK + 1)
  const lists: TriggerEntry[][] = [[]]
  for (const [slot, rule] of rules.entries()) {
    for (const trigger of rule.triggers) {
      const bits = windowBefore(trigger, trigger.length)
      const entry = { rule, slot, length: trigger.length, bits, mask: (1 << (6 * Math.min(5, trigger.length))) - 1 }
      // A trigger of fewer than three characters is registered for every character that could precede it.
      for (let key = bits & FILTER_MASK; key <= FILTER_MASK; key += entry.mask + 1) {
        filter[key] = (filter[key] as number) | (trigger.length > 3 ? 1 << fourthLast(bits) : 255)
        listOf[key] ||= lists.push([]) - 1
        lists[listOf[key] as number]?.push(entry)
      }
    }
  }
  const skipUntil = new Int32Array(rules.length)

  /** A rule may run another scanner, which would overwrite `hits`. */
  const own = new Int32Array(hits.length)

  function runRules(text: string, from: number, count: number, found: Span[]): void {
    for (let hit = 0; hit < count; hit++) own[hit] = hits[hit] as number
    for (let hit = 0; hit < count; hit += 2) {
      const window = own[hit + 1] as number
      const entries = lists[listOf[window & FILTER_MASK] as number] as TriggerEntry[]
      for (let index = 0; index < entries.length; index++) {
        const entry = entries[index] as TriggerEntry
        if ((window & entry.mask) !== entry.bits) continue
        const at = from + (own[hit] as number) + 1 - entry.length
        if (at < (skipUntil[entry.slot] as number)) continue
        const earlier = found.length
        skipUntil[entry.slot] = entry.rule.find(text, at, found) ?? 0
        for (let added = earlier; added < found.length; added++) (found[added] as Span).rule = entry.rule.name
      }
    }
  }

  return function scan(text) {
    const found: Span[] = []
    // A trigger that begins with a quote also matches at the start of the text, where it has the position -1.
    skipUntil.fill(-1)
    for (let from = 0; from < text.length; from += BLOCK) {
      const length = bytes.write(text.slice(from, from + BLOCK), "latin1")
      runRules(text, from, findHits(length, windowBefore(text, from), filter), found)
    }
    return found
  }
}
