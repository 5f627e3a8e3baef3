import { z } from "zod"
import type { Label, Span } from "../detect/span.ts"

export const fingerprintSchema = z.object({
  /** The keyed hash, as in the value's placeholder. */
  hash: z.string(),
  length: z.int().positive(),
  /** A 20-bit keyed hash of the value's first characters, which lets a search skip most positions cheaply. */
  mark: z.int(),
  category: z.string(),
  kind: z.enum(["credential", "custom", "personal"]),
})

/** A fingerprint is enough to recognise a value in a text, but not to reproduce it. */
export type Fingerprint = z.output<typeof fingerprintSchema>

const MARK_WIDTH = 12
const markOf = (rolling: number): number => Math.imul(rolling, 0x9e3779b1) >>> 12

/** Finds values that a session once hid but no longer has in memory, because of a restart, expiry or eviction. */
export class Fingerprints {
  /** The fingerprints to search for, indexed by how many characters `mark` covers, and then by `mark`. */
  readonly #watched = new Map<number, Map<number, Fingerprint[]>>()
  readonly #hashOf: (value: string) => string
  readonly #base: number

  constructor(hashOf: (value: string) => string) {
    this.#hashOf = hashOf
    this.#base = Number.parseInt(hashOf("").slice(0, 8), 16) | 1
  }

  of(value: string, { category, kind }: Label): Fingerprint {
    let rolling = 0
    for (let index = 0; index < Math.min(MARK_WIDTH, value.length); index++)
      rolling = (Math.imul(rolling, this.#base) + value.charCodeAt(index)) | 0
    return { hash: this.#hashOf(value), length: value.length, mark: markOf(rolling), category, kind }
  }

  watchFor(fingerprint: Fingerprint): void {
    const width = Math.min(MARK_WIDTH, fingerprint.length)
    const marks = this.#watched.get(width) ?? new Map<number, Fingerprint[]>()
    this.#watched.set(width, marks)
    const candidates = marks.get(fingerprint.mark) ?? []
    marks.set(fingerprint.mark, candidates)
    if (!candidates.some(({ hash, kind }) => hash === fingerprint.hash && kind === fingerprint.kind))
      candidates.push(fingerprint)
  }

  watched(): Fingerprint[] {
    return [...this.#watched.values()].flatMap((marks) => [...marks.values()].flat())
  }

  /** Stops looking for a value that is in memory again. */
  forget({ hash, length, mark }: Fingerprint): void {
    const width = Math.min(MARK_WIDTH, length)
    const marks = this.#watched.get(width)
    const others = marks?.get(mark)?.filter((fingerprint) => fingerprint.hash !== hash) ?? []
    if (others.length > 0) marks?.set(mark, others)
    else marks?.delete(mark)
    if (marks?.size === 0) this.#watched.delete(width)
  }

  find(text: string): Span[] {
    const found: Span[] = []
    const base = this.#base
    for (const [width, marks] of this.#watched) {
      let [rolling, oldestWeight] = [0, 1]
      for (let count = 0; count < width; count++) oldestWeight = Math.imul(oldestWeight, base)
      for (let index = 0; index < text.length; index++) {
        const start = index + 1 - width
        const dropped = start > 0 ? Math.imul(oldestWeight, text.charCodeAt(start - 1)) : 0
        rolling = (Math.imul(rolling, base) + text.charCodeAt(index) - dropped) | 0
        const candidates = start >= 0 ? marks.get(markOf(rolling)) : undefined
        if (!candidates) continue
        // Values that start alike often have the same length, so each length is hashed only once.
        const hashes = new Map<number, string>()
        for (const { hash, length, category, kind } of candidates) {
          if (!hashes.has(length)) hashes.set(length, this.#hashOf(text.slice(start, start + length)))
          if (hashes.get(length) === hash) found.push({ start, end: start + length, label: { category, kind } })
        }
      }
    }
    return found
  }
}
