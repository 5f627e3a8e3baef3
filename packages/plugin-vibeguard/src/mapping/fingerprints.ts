import { z } from "zod"
import type { Label, Span } from "../detect/span.ts"

export const fingerprintSchema = z.object({
  /** The keyed hash, as in the value's placeholder. */
  hash: z.string(),
  length: z.int().positive(),
  /** Twenty keyed bits about the value's beginning, to pass over most places without computing `hash`. */
  mark: z.int(),
  category: z.string(),
  kind: z.enum(["credential", "custom", "personal"]),
})

/** Enough to recognise a value when it is met again, and too little to reproduce it. */
export type Fingerprint = z.output<typeof fingerprintSchema>

const WIDEST = 12
const markOf = (rolling: number): number => Math.imul(rolling, 0x9e3779b1) >>> 12

/** The values that a session has hidden and no longer holds, after a restart, expiry or eviction. */
export class Fingerprints {
  /** By the width of the marked beginning, then by mark. */
  readonly #waiting = new Map<number, Map<number, Fingerprint[]>>()
  readonly #hashOf: (value: string) => string
  readonly #base: number

  constructor(hashOf: (value: string) => string) {
    this.#hashOf = hashOf
    this.#base = Number.parseInt(hashOf("").slice(0, 8), 16) | 1
  }

  of(value: string, { category, kind }: Label): Fingerprint {
    let rolling = 0
    for (let index = 0; index < Math.min(WIDEST, value.length); index++)
      rolling = (Math.imul(rolling, this.#base) + value.charCodeAt(index)) | 0
    return { hash: this.#hashOf(value), length: value.length, mark: markOf(rolling), category, kind }
  }

  watchFor(print: Fingerprint): void {
    const width = Math.min(WIDEST, print.length)
    const marks = this.#waiting.get(width) ?? new Map<number, Fingerprint[]>()
    this.#waiting.set(width, marks)
    const alike = marks.get(print.mark) ?? []
    marks.set(print.mark, alike)
    if (!alike.some(({ hash, kind }) => hash === print.hash && kind === print.kind)) alike.push(print)
  }

  /** Stops looking for a value that is in memory again. */
  forget({ hash, length, mark }: Fingerprint): void {
    const width = Math.min(WIDEST, length)
    const marks = this.#waiting.get(width)
    const others = marks?.get(mark)?.filter((print) => print.hash !== hash) ?? []
    if (others.length > 0) marks?.set(mark, others)
    else marks?.delete(mark)
    if (marks?.size === 0) this.#waiting.delete(width)
  }

  find(text: string): Span[] {
    const found: Span[] = []
    const base = this.#base
    for (const [width, marks] of this.#waiting) {
      let [rolling, leaving] = [0, 1]
      for (let count = 0; count < width; count++) leaving = Math.imul(leaving, base)
      for (let index = 0; index < text.length; index++) {
        const start = index + 1 - width
        const gone = start > 0 ? Math.imul(leaving, text.charCodeAt(start - 1)) : 0
        rolling = (Math.imul(rolling, base) + text.charCodeAt(index) - gone) | 0
        const alike = start >= 0 ? marks.get(markOf(rolling)) : undefined
        if (!alike) continue
        // Values with one beginning tend to have one length, so each length is hashed once.
        const hashes = new Map<number, string>()
        for (const { hash, length, category, kind } of alike) {
          if (!hashes.has(length)) hashes.set(length, this.#hashOf(text.slice(start, start + length)))
          if (hashes.get(length) === hash) found.push({ start, end: start + length, label: { category, kind } })
        }
      }
    }
    return found
  }
}
