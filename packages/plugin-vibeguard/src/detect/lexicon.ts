import type { Label, Span } from "./span.ts"
import { isAlphanumeric, startsWord } from "./text.ts"

/** Up to here, the engine's own search for each value beats one pass for all. */
const FEW = 12
const GATE_BITS = 18
/** A shorter value that we found ourselves would turn up inside ordinary words. */
const WHOLE_WORD_BELOW = 6

const slotOf = (window: number): number => Math.imul(window, 0x9e3779b1) >>> (32 - GATE_BITS)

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
    for (const spelling of spellings(value)) this.#labels.delete(spelling)
  }

  find(text: string, found: Span[]): void {
    if (this.#gate) for (const width of this.#widths) this.#sweep(text, width, this.#gate, found)
    else
      for (const [value, label] of this.#labels)
        for (let at = text.indexOf(value); at >= 0; at = text.indexOf(value, at + 1))
          report(text, at, at + value.length, label, found)
  }

  #index(value: string, gate: Uint8Array): void {
    const width = Math.min(4, value.length)
    let window = 0
    for (let index = 0; index < width; index++) window = (window << 8) | (value.charCodeAt(index) & 255)
    const slot = slotOf(window)
    const lengths = this.#lengths.get(slot) ?? []
    if (!lengths.includes(value.length)) lengths.push(value.length)
    this.#lengths.set(slot, lengths)
    this.#widths.add(width)
    gate[slot] = 1
  }

  #sweep(text: string, width: number, gate: Uint8Array, found: Span[]): void {
    const mask = -1 >>> (32 - 8 * width)
    let window = 0
    for (let index = 0; index < text.length; index++) {
      window = ((window << 8) | (text.charCodeAt(index) & 255)) & mask
      if (gate[slotOf(window)] === 0 || index + 1 < width) continue
      const start = index + 1 - width
      for (const length of this.#lengths.get(slotOf(window)) as number[]) {
        const label = start + length <= text.length && this.#labels.get(text.slice(start, start + length))
        if (label) report(text, start, start + length, label, found)
      }
    }
  }
}

function report(text: string, start: number, end: number, label: Label, found: Span[]): void {
  const anywhere = label.evident || end - start >= WHOLE_WORD_BELOW
  if (anywhere || (startsWord(text, start) && !isAlphanumeric(text.charCodeAt(end)))) found.push({ start, end, label })
}
