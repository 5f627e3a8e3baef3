import { BLOCK, blockWords, loadBlock } from "./block.ts"
import { standsAsCredential } from "./ordinary-words.ts"
import type { Label, Span } from "./span.ts"
import { shortEncodings, spellings } from "./spellings.ts"
import { isAlphanumeric, startsWord } from "./text.ts"

/** Up to this many values, an `indexOf` for each is faster than one pass for all. */
const FEW = 4
/** The same limit for short values. It is higher because their pass must check every position. */
const FEW_SHORT = 12
/** A value of at least this length always covers a whole aligned group of four characters, wherever it starts. */
const LONG = 7
/** Flags in a `filter` entry: a value begins or ends with these characters, or (`INSIDE << n`) a long one has them at offset n. */
const [BEGINS, ENDS, INSIDE] = [1, 2, 4]
/** The small filter stays in the processor's nearest cache, and serves up to `FITS_SMALL` values. */
const [SMALL_FILTER, LARGE_FILTER, FITS_SMALL] = [1 << 15, 1 << 18, 64]
/** A learnt value shorter than this matches only as a whole word, since it could appear inside ordinary words. */
const WHOLE_WORD_BELOW = 6

const ENCODED: Label = { category: "ENCODED", kind: "credential", source: "encoded secret" }

/** Up to four characters, packed as in `blockWords`. */
function wordAt(text: string, start: number, width: number): number {
  let word = 0
  for (let index = 0; index < width; index++) word |= (text.charCodeAt(start + index) & 255) << (8 * index)
  return word
}

const slotOf = (word: number, filter: Uint8Array): number =>
  (Math.imul(word, 0x9e3779b1 | 0) >>> 14) & (filter.length - 1)

/** Finds the next word of the block that may be in a long value. The loop is separate so that the JIT compiles it early. */
function nextInside(from: number, count: number, filter: Uint8Array): number {
  let index = from
  while (index < count && (filter[slotOf(blockWords[index] as number, filter)] as number) < INSIDE) index++
  return index
}

/** The forms in which a value is searched for, each with its label. */
function formsOf(value: string, label: Label): [string, Label][] {
  const isPlainCredential = label.kind === "credential" && label.category !== "ENCODED"
  // PowerShell encodes text as UTF-16, so its base64 decodes to bytes with a NUL between the letters.
  const encodings = isPlainCredential ? [...shortEncodings(value), [...value].join("\0")] : []
  return [
    ...spellings(value).map((form): [string, Label] => [form, label]),
    ...encodings.map((form): [string, Label] => [form, ENCODED]),
  ]
}

/** A set of exact strings, all searched for in one pass however many there are. Overlapping matches are all reported. */
export class Lexicon {
  /** Changes whenever a search could find more than before. */
  version = 0
  readonly #labels = new Map<string, Label>()
  /** For each word, the lengths of the values that start with it. */
  readonly #lengths = new Map<number, number[]>()
  readonly #widths = new Set<number>()
  readonly #short = new Set<string>()
  #filter: Uint8Array | undefined

  add(value: string, label: Label): void {
    for (const [spelling, own] of formsOf(value, label)) {
      if (this.#labels.has(spelling)) continue
      this.#labels.set(spelling, own)
      this.version++
      if (this.#filter) this.#index(spelling, this.#filter)
    }
    const size = this.#labels.size <= FITS_SMALL ? SMALL_FILTER : LARGE_FILTER
    if (this.#labels.size <= FEW || size <= (this.#filter?.length ?? 0)) return
    this.#filter = new Uint8Array(size)
    for (const spelling of this.#labels.keys()) this.#index(spelling, this.#filter)
  }

  delete(value: string, label: Label): void {
    for (const [spelling] of formsOf(value, label)) {
      this.#labels.delete(spelling)
      this.#short.delete(spelling)
    }
  }

  /** Adds each place of each value to `found`. An ordinary word counts only where it stands as a credential. */
  find(text: string, found: Span[]): void {
    const all: Span[] = []
    this.findEverywhere(text, all)
    for (const span of all) if (!span.label.ordinary || standsAsCredential(text, span)) found.push(span)
  }

  findEverywhere(text: string, found: Span[]): void {
    const filter = this.#filter
    if (filter && this.#short.size > FEW_SHORT) {
      for (const width of this.#widths) this.#findAtEveryPosition(text, width, filter, found)
      return
    }
    if (filter) this.#findLong(text, filter, found)
    for (const value of filter ? this.#short : this.#labels.keys())
      for (let at = text.indexOf(value); at >= 0; at = text.indexOf(value, at + 1))
        report(text, at, at + value.length, this.#labels.get(value) as Label, found)
  }

  #index(value: string, filter: Uint8Array): void {
    const width = Math.min(4, value.length)
    const word = wordAt(value, 0, width)
    const slot = slotOf(word, filter)
    const lengths = this.#lengths.get(word) ?? []
    if (!lengths.includes(value.length)) lengths.push(value.length)
    this.#lengths.set(word, lengths)
    this.#widths.add(width)
    filter[slot] = (filter[slot] as number) | BEGINS
    const last = slotOf(wordAt(value, value.length - width, width), filter)
    filter[last] = (filter[last] as number) | ENDS
    if (value.length < LONG) this.#short.add(value)
    else
      for (let offset = 0; offset < 4; offset++) {
        const inner = slotOf(wordAt(value, offset, 4), filter)
        filter[inner] = (filter[inner] as number) | (INSIDE << offset)
      }
  }

  /** Finds the long values, and checks only every fourth position to do so. */
  #findLong(text: string, filter: Uint8Array, found: Span[]): void {
    for (let from = 0; from < text.length; from += BLOCK) {
      const count = loadBlock(text, from) >> 2
      for (let index = nextInside(0, count, filter); index < count; index = nextInside(index + 1, count, filter)) {
        const flags = filter[slotOf(blockWords[index] as number, filter)] as number
        const at = from + 4 * index
        for (let offset = Math.min(3, at); offset >= 0; offset--)
          if (flags & (INSIDE << offset)) this.#lookUp(text, at - offset, 4, filter, found)
      }
    }
  }

  #findAtEveryPosition(text: string, width: number, filter: Uint8Array, found: Span[]): void {
    const shift = 8 * (width - 1)
    let window = 0
    for (let index = 0; index < text.length; index++) {
      window = (window >>> 8) | ((text.charCodeAt(index) & 255) << shift)
      if ((filter[slotOf(window, filter)] as number) & BEGINS && index + 1 >= width)
        this.#lookUp(text, index + 1 - width, width, filter, found)
    }
  }

  #lookUp(text: string, start: number, width: number, filter: Uint8Array, found: Span[]): void {
    const word = wordAt(text, start, width)
    const lengths = (filter[slotOf(word, filter)] as number) & BEGINS ? this.#lengths.get(word) : undefined
    if (!lengths) return
    for (const length of lengths) {
      const end = start + length
      if (end > text.length || !((filter[slotOf(wordAt(text, end - width, width), filter)] as number) & ENDS)) continue
      const label = this.#labels.get(text.slice(start, end))
      if (label) report(text, start, end, label, found)
    }
  }
}

function report(text: string, start: number, end: number, label: Label, found: Span[]): void {
  const anywhere = label.standalone || end - start >= WHOLE_WORD_BELOW
  if (anywhere || (startsWord(text, start) && !isAlphanumeric(text.charCodeAt(end)))) found.push({ start, end, label })
}
