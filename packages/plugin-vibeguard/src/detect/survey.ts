// The one pass that reads every character of a text. The rules and the decoders look only at the places that it reports.

import { BLOCK, blockWords, loadBlock } from "./block.ts"
import type { Range } from "./span.ts"

export interface Survey {
  /** Where a trigger may end, as pairs of the position after it and the window there. */
  hits: Int32Array
  /** Any `LONG_RUN` characters in a row that match `RUN_CHARACTER` lie within one of these. */
  stretches: Range[]
}

/** The characters of base64 and hex. Line breaks count too, so that lines of any width are found. */
export const RUN_CHARACTER: RegExp = /[\w+/\r\n-]/
/** Source code is full of shorter names. The lexicon finds the known values that fit in a shorter run. */
export const LONG_RUN = 32

/** A window packs the 6-bit classes of the last five characters into an integer. These select the last three to five. */
export const THREE: number = (1 << 18) - 1
const FOUR = (1 << 24) - 1
const FIVE = (1 << 30) - 1

/** Maps a character's low byte to a 6-bit class. Other scripts collide with Latin-1, which only costs a needless rule call. */
const CLASSES = new Uint8Array(256).map((_, byte) => (byte < 0x80 ? 0 : 44 + (byte % 20)))
for (const [index, character] of [..."abcdefghijklmnopqrstuvwxyz_-.:/@%=~ ($"].entries())
  CLASSES[character.charCodeAt(0)] = CLASSES[character.toUpperCase().charCodeAt(0)] = index + 1
CLASSES.fill(40, 48, 58)

/** Maps two bytes to their classes, in the low 12 bits. The next bit is set if both can be in a run. */
const PAIRS = pairTable()

function pairTable(): Uint16Array {
  const inRun = CLASSES.map((_, byte) => Number(RUN_CHARACTER.test(String.fromCharCode(byte))))
  const pairs = new Uint16Array(1 << 16)
  for (let pair = 0; pair < pairs.length; pair++) {
    const first = pair & 255
    const second = pair >> 8
    const both = (inRun[first] as number) & (inRun[second] as number)
    pairs[pair] = (both << 12) | ((CLASSES[first] as number) << 6) | (CLASSES[second] as number)
  }
  return pairs
}

// These tables hold the triggers of all scanners, since the JIT reads a constant table faster than one that is passed in.
/** Has a 1 for any three characters that end a trigger. */
const endings = new Uint8Array(THREE + 1)
/** Has a 1 at the hash of each trigger's last three, four or five characters, whichever is the most that it has. */
const triggers = new Uint8Array(1 << 17)
const hashOf = (window: number): number => Math.imul(window, 0x9e3779b1 | 0) >>> 15

export interface Trigger {
  /** The trigger's last characters as a window. `mask` selects the bits that they occupy. */
  bits: number
  mask: number
  /** The last three characters of each window that it matches. */
  keys: number[]
}

/** Makes later surveys report where `text` appears. */
export function watchFor(text: string): Trigger {
  let bits = 0
  for (const unit of text.slice(-5).split("")) bits = (bits << 6) | (CLASSES[unit.charCodeAt(0) & 255] as number)
  const mask = (1 << (6 * Math.min(5, text.length))) - 1
  const keys: number[] = []
  // A trigger of fewer than three characters is registered for every character that could precede it.
  for (let key = bits & THREE; key <= THREE; key += mask + 1) {
    keys.push(key)
    endings[key] = 1
    triggers[hashOf(bits | key)] = 1
  }
  return { bits, mask, keys }
}

const WORDS = BLOCK / 4
/** The window before each word of the block, and after the last. */
const windows = new Int32Array(WORDS + 1)
/** For each word in which a trigger may end: its index, and then a bit for each of its four characters. */
const marks = new Int32Array(WORDS + 1)
/** After each `GROUP` characters, a bit for each of the last 32 words that is set if the whole word can be in a run. */
const runBits = new Int32Array(WORDS / 16)
const GROUP = 64

/**
 * Fills `windows`, `runBits` and `marks`, and returns the number of marks. It writes a mark for every word and keeps only some,
 * because a branch that is taken at random would cost more than all the rest.
 */
function markWords(words: number, earlierBits: number): number {
  let count = 0
  let window = windows[0] as number
  let bits = earlierBits
  for (let index = 0; index < words; index++) {
    // The masks change nothing, but they let the JIT drop its bounds checks.
    const at = index & (WORDS - 1)
    const word = blockWords[at] as number
    const first = PAIRS[word & 0xffff] as number
    const second = PAIRS[word >>> 16] as number
    bits = (bits << 1) | ((first & second) >> 12)
    runBits[at >> 4] = bits
    const half = (window << 12) | (first & 0xfff)
    window = (half << 12) | (second & 0xfff)
    windows[at + 1] = window
    const ends =
      ((endings[(half >> 6) & THREE] as number) << 3) |
      ((endings[half & THREE] as number) << 2) |
      ((endings[(window >> 6) & THREE] as number) << 1) |
      (endings[window & THREE] as number)
    marks[count & (WORDS - 1)] = (at << 4) | ends
    count = (count + ((ends + 15) >> 4)) | 0
  }
  return count
}

/** Adds to `hits` the marked places that pass the test of all five characters, and returns its new length. */
function addHits(count: number, from: number, hits: Int32Array, before: number): number {
  let length = before
  for (let next = 0; next < count; next++) {
    const index = (marks[next] as number) >> 4
    const earlier = windows[index] as number
    const own = (windows[index + 1] as number) & FOUR
    for (let ends = (marks[next] as number) & 15; ends !== 0; ) {
      const after = 31 - Math.clz32(ends)
      ends ^= 1 << after
      const window = (earlier << (24 - 6 * after)) | (own >> (6 * after))
      hits[length] = from + 4 * index + 4 - after
      hits[length + 1] = window
      const isTrigger =
        (triggers[hashOf(window & THREE)] as number) |
        (triggers[hashOf(window & FOUR)] as number) |
        (triggers[hashOf(window & FIVE)] as number)
      length += 2 * isTrigger
    }
  }
  return length
}

/** A long run covers seven whole words wherever it starts. It lies around the group in which the seventh is. */
function addStretches(length: number, from: number, stretches: Range[]): void {
  for (let at = 0; at < length; at += GROUP) {
    const one = runBits[at >> 6] as number
    const two = one & (one >> 1)
    const four = two & (two >> 2)
    if ((four & (four >> 3) & 0xffff) === 0) continue
    const start = from + at - LONG_RUN
    const end = from + at + GROUP + 4
    const last = stretches.at(-1)
    if (last && last.end >= start) last.end = end
    else stretches.push({ start, end })
  }
}

/** The most that one block can add to the hits. */
const ROOM = 2 * BLOCK + 2
const scratch = new Int32Array(2 * ROOM)

export function survey(text: string): Survey {
  const stretches: Range[] = []
  let hits = scratch
  let used = 0
  for (let from = 0; from < text.length; from += BLOCK) {
    if (used + ROOM > hits.length) {
      const larger = new Int32Array(2 * hits.length)
      larger.set(hits)
      hits = larger
    }
    const length = loadBlock(text, from)
    windows[0] = from > 0 ? (windows[WORDS] as number) : 0
    const count = markWords((length + 3) >> 2, from > 0 ? (runBits[runBits.length - 1] as number) : 0)
    used = addHits(count, from, hits, used)
    addStretches(length, from, stretches)
  }
  // The last word may hold up to three bytes that are not of this text.
  while (used > 0 && (hits[used - 2] as number) > text.length) used -= 2
  return { hits: hits.slice(0, used), stretches }
}
