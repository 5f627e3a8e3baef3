import type { Label, Span } from "./span.ts"
import { isAlphanumeric, startsWord } from "./text.ts"

/** Up to here, the engine's own search for each value beats one pass for all. */
const FEW = 4
/** The same for short values, whose pass has to look at every place. */
const FEW_SHORT = 12
/** Wherever a value of this length stands, it covers four characters that start at a multiple of four. */
const LONG = 7
/** The bits of a gate's entry: a value begins with these characters, or a long one has them at offset 0, 1, 2 or 3. */
const [BEGINS, INSIDE] = [1, 2]
const GATE_BITS = 18
/** A shorter value that we found ourselves would turn up inside ordinary words. */
const WHOLE_WORD_BELOW = 6

const slotOf = (window: number): number => Math.imul(window, 0x9e3779b1) >>> (32 - GATE_BITS)

function slotAt(text: string, start: number, width: number): number {
  let window = 0
  for (let index = start; index < start + width; index++) window = (window << 8) | (text.charCodeAt(index) & 255)
  return slotOf(window)
}

const bytes = Buffer.alloc(4096)
const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)

/** The next group of four `bytes` that may be part of a long value. A loop this small is compiled early. */
function nextInside(from: number, last: number, gate: Uint8Array): number {
  let index = from
  while (index <= last && (gate[slotOf(view.getInt32(index))] as number) < INSIDE) index += 4
  return index
}

/** A value as it is, and as JSON and URLs spell it. */
export function spellings(value: string): string[] {
  if (/^[\w.-]*$/.test(value)) return [value]
  const escaped = JSON.stringify(value).slice(1, -1)
  const ascii = escaped.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
  const twice = JSON.stringify(escaped).slice(1, -1)
  return [...new Set([value, escaped, ascii, twice, encodeURIComponent(value.toWellFormed())])]
}

/** A growing set of exact values, all found in one pass whatever their number. Overlapping ones are all reported. */
export class Lexicon {
  /** Changes whenever a search could find more than before. */
  version = 0
  readonly #labels = new Map<string, Label>()
  /** For each hash of a value's first four characters, the lengths of the values that begin so. */
  readonly #lengths = new Map<number, number[]>()
  readonly #widths = new Set<number>()
  readonly #short = new Set<string>()
  #gate: Uint8Array | undefined

  add(value: string, label: Label): void {
    for (const spelling of spellings(value)) {
      if (this.#labels.has(spelling)) continue
      this.#labels.set(spelling, label)
      this.version++
      if (this.#gate) this.#index(spelling, this.#gate)
    }
    if (this.#gate || this.#labels.size <= FEW) return
    this.#gate = new Uint8Array(1 << GATE_BITS)
    for (const spelling of this.#labels.keys()) this.#index(spelling, this.#gate)
  }

  delete(value: string): void {
    for (const spelling of spellings(value)) {
      this.#labels.delete(spelling)
      this.#short.delete(spelling)
    }
  }

  find(text: string, found: Span[]): void {
    const gate = this.#gate
    if (gate && this.#short.size > FEW_SHORT) {
      for (const width of this.#widths) this.#sweep(text, width, gate, found)
      return
    }
    if (gate) this.#stride(text, gate, found)
    for (const value of gate ? this.#short : this.#labels.keys())
      for (let at = text.indexOf(value); at >= 0; at = text.indexOf(value, at + 1))
        report(text, at, at + value.length, this.#labels.get(value) as Label, found)
  }

  #index(value: string, gate: Uint8Array): void {
    const width = Math.min(4, value.length)
    const slot = slotAt(value, 0, width)
    const lengths = this.#lengths.get(slot) ?? []
    if (!lengths.includes(value.length)) lengths.push(value.length)
    this.#lengths.set(slot, lengths)
    this.#widths.add(width)
    gate[slot] = (gate[slot] as number) | BEGINS
    if (value.length < LONG) this.#short.add(value)
    else
      for (let offset = 0; offset < 4; offset++) {
        const inner = slotAt(value, offset, 4)
        gate[inner] = (gate[inner] as number) | (INSIDE << offset)
      }
  }

  /** Finds the long values, looking at every fourth place only. */
  #stride(text: string, gate: Uint8Array, found: Span[]): void {
    for (let from = 0; from < text.length; from += bytes.length) {
      const last = bytes.write(text.slice(from, from + bytes.length), "latin1") - 4
      for (let index = nextInside(0, last, gate); index <= last; index = nextInside(index + 4, last, gate)) {
        const marks = gate[slotOf(view.getInt32(index))] as number
        for (let offset = Math.min(3, from + index); offset >= 0; offset--) {
          const start = from + index - offset
          if (marks & (INSIDE << offset)) this.#lookUp(text, start, slotAt(text, start, 4), found)
        }
      }
    }
  }

  #sweep(text: string, width: number, gate: Uint8Array, found: Span[]): void {
    const mask = -1 >>> (32 - 8 * width)
    let window = 0
    for (let index = 0; index < text.length; index++) {
      window = ((window << 8) | (text.charCodeAt(index) & 255)) & mask
      if ((gate[slotOf(window)] as number) & BEGINS && index + 1 >= width)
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
  const anywhere = label.evident || end - start >= WHOLE_WORD_BELOW
  if (anywhere || (startsWord(text, start) && !isAlphanumeric(text.charCodeAt(end)))) found.push({ start, end, label })
}
