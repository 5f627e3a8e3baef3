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
/** Flags in a `filter` entry: a value begins with these characters, or (`INSIDE << n`) a long one has them at offset n. */
const [BEGINS, INSIDE] = [1, 2]
const FILTER_BITS = 18
/** A learnt value shorter than this matches only as a whole word, since it could appear inside ordinary words. */
const WHOLE_WORD_BELOW = 6

const ENCODED: Label = { category: "ENCODED", kind: "credential", source: "encoded secret" }

const slotOf = (window: number): number => Math.imul(window, 0x9e3779b1) >>> (32 - FILTER_BITS)

function slotAt(text: string, start: number, width: number): number {
  let window = 0
  for (let index = start; index < start + width; index++) window = (window << 8) | (text.charCodeAt(index) & 255)
  return slotOf(window)
}

const bytes = Buffer.alloc(4096)
const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)

/**
 * Finds the next group of four `bytes` that may be in a long value. The loop is separate so that the JIT compiles it early.
 */
function nextInside(from: number, last: number, filter: Uint8Array): number {
  let index = from
  while (index <= last && (filter[slotOf(view.getInt32(index))] as number) < INSIDE) index += 4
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
  /** For each hash of four characters, the lengths of the values that start with them. */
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
    if (this.#filter || this.#labels.size <= FEW) return
    this.#filter = new Uint8Array(1 << FILTER_BITS)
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
    const slot = slotAt(value, 0, width)
    const lengths = this.#lengths.get(slot) ?? []
    if (!lengths.includes(value.length)) lengths.push(value.length)
    this.#lengths.set(slot, lengths)
    this.#widths.add(width)
    filter[slot] = (filter[slot] as number) | BEGINS
    if (value.length < LONG) this.#short.add(value)
    else
      for (let offset = 0; offset < 4; offset++) {
        const inner = slotAt(value, offset, 4)
        filter[inner] = (filter[inner] as number) | (INSIDE << offset)
      }
  }

  /** Finds the long values, and checks only every fourth position to do so. */
  #findLong(text: string, filter: Uint8Array, found: Span[]): void {
    for (let from = 0; from < text.length; from += bytes.length) {
      const last = bytes.write(text.slice(from, from + bytes.length), "latin1") - 4
      for (let index = nextInside(0, last, filter); index <= last; index = nextInside(index + 4, last, filter)) {
        const flags = filter[slotOf(view.getInt32(index))] as number
        for (let offset = Math.min(3, from + index); offset >= 0; offset--) {
          const start = from + index - offset
          if (flags & (INSIDE << offset)) this.#lookUp(text, start, slotAt(text, start, 4), found)
        }
      }
    }
  }

  #findAtEveryPosition(text: string, width: number, filter: Uint8Array, found: Span[]): void {
    const mask = -1 >>> (32 - 8 * width)
    let window = 0
    for (let index = 0; index < text.length; index++) {
      window = ((window << 8) | (text.charCodeAt(index) & 255)) & mask
      if ((filter[slotOf(window)] as number) & BEGINS && index + 1 >= width)
        this.#lookUp(text, index + 1 - width, slotOf(window), found)
    }
  }

  #lookUp(text: string, start: number, slot: number, found: Span[]): void {
    for (const length of this.#lengths.get(slot) ?? []) {
      const label = start + length <= text.length && this.#labels.get(text.slice(start, start + length))
      if (label) report(text, start, start + length, label, found)
    }
  }
}

function report(text: string, start: number, end: number, label: Label, found: Span[]): void {
  const anywhere = label.standalone || end - start >= WHOLE_WORD_BELOW
  if (anywhere || (startsWord(text, start) && !isAlphanumeric(text.charCodeAt(end)))) found.push({ start, end, label })
}
