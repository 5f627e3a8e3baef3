import { LRUCache } from "lru-cache"
import type { Detector } from "../detect/detector.ts"
import { mergeSpans, outside, replaceSpans, type Span } from "../detect/span.ts"
import { narrowed } from "../detect/text.ts"
import { type Entry, Ledger, type LedgerOptions } from "./ledger.ts"
import type { Mention, Placeholders } from "./placeholders.ts"

/** What is known of a text that has been met before. Each request repeats nearly all of the one before. */
interface Memo {
  /** What the rules found. */
  spans: Span[]
  /** The rest holds while the lexicons are at this version. */
  version?: number
  output?: string
  entries?: Entry[]
}

/** In characters: a full context of a million tokens, before and after, twice over. */
const MEMO_SIZE = 16_000_000
const JOINS_A_MATCH = /[^\s"'`<>(),;=]/
const REACH = 150

/** Turns the secrets in a session's texts into placeholders. */
export class Mapping {
  readonly ledger: Ledger
  readonly #detector: Detector
  readonly #placeholders: Placeholders
  readonly #memos = new LRUCache<string, Memo>({ maxSize: MEMO_SIZE, sizeCalculation: (_, text) => text.length + 100 })

  constructor(detector: Detector, options: LedgerOptions) {
    this.ledger = new Ledger(options)
    this.#detector = detector
    this.#placeholders = options.placeholders
  }

  /** Changes whenever a text could hold more secrets than it seemed to. */
  get version(): number {
    return this.#detector.lexicon.version + this.ledger.lexicon.version
  }

  /** Everything to hide in a text, in order. `more` adds the caller's own findings. */
  find(text: string, more: Span[] = []): Span[] {
    const holes = this.#placeholders.exact(text)
    return this.#locate(text, [...this.#learn(text, holes), ...more], holes)
  }

  /** `name` is the key that the text is stored under, which may be all that marks it as a secret. */
  redact(text: string, name?: string): string {
    const label = name === undefined ? undefined : this.#detector.labelUnder(name, text)
    if (label && this.#placeholders.exact(text).length === 0 && this.#detector.scan(text).length === 0)
      this.ledger.remember(this.ledger.enter(text, label), true)
    if (text === "") return text
    const narrow = narrowed(text)
    const hidden = narrow === text ? text : this.redact(narrow)
    if (hidden !== narrow) return hidden

    const memo = this.#memos.get(text)
    if (memo?.version === this.version) {
      for (const entry of memo.entries as Entry[]) this.ledger.touch(entry)
      return memo.output ?? text
    }
    const holes = this.#placeholders.exact(text)
    const spans = memo?.spans ?? this.#learn(text, holes)
    const entries = holes.flatMap(({ hash }) => this.ledger.get(hash) ?? [])
    for (const entry of entries) this.ledger.touch(entry)
    const output = this.#replace(text, this.#locate(text, spans, holes), entries)

    const known = { version: this.version, entries }
    if (output !== text) this.#memos.set(output, { spans: [], ...known })
    this.#memos.set(text, { spans, output: output === text ? undefined : output, ...known })
    return output
  }

  /** Runs `pass` over a request's texts, and again if it learnt a value that an earlier text may hold bare. */
  thoroughly(pass: () => void): void {
    const version = this.version
    pass()
    if (this.version !== version) pass()
  }

  trim(): void {
    if (this.ledger.trim()) this.#memos.clear()
  }

  #learn(text: string, holes: Mention[]): Span[] {
    this.ledger.recognise(text)
    const spans = outside(text, mergeSpans(this.#detector.scan(text)), holes)
    for (const { start, end, label } of spans)
      if (label.kind !== "personal")
        this.ledger.remember(this.ledger.enter(text.slice(start, end), label), !label.evident)
    return spans
  }

  #locate(text: string, spans: Span[], holes: Mention[]): Span[] {
    const exact: Span[] = []
    this.#detector.lexicon.find(text, exact)
    this.ledger.lexicon.find(text, exact)
    return outside(text, mergeSpans(spans.concat(exact)), holes)
  }

  #replace(text: string, spans: Span[], entries: Entry[]): string {
    if (spans.length === 0) return text
    const seams: number[] = []
    let shift = 0
    const output = replaceSpans(text, spans, (value, { start, end, label }) => {
      const entry = this.ledger.enter(value, label)
      if (!label.evident) this.ledger.remember(entry, true)
      entries.push(entry)
      // An address set off by spaces, of which a log has thousands, changes nothing around it.
      if (label.kind !== "personal" || JOINS_A_MATCH.test((text[start - 1] ?? "") + (text[end] ?? "")))
        seams.push(start + shift)
      shift += entry.placeholder.length - value.length
      return entry.placeholder
    })

    // A placeholder ends a word where the value did not, so the text near it may be a match now.
    if (seams.length * REACH * 4 < output.length) {
      const near = seams.map((at) => output.slice(Math.max(0, at - REACH), at + 2 * REACH)).join("\n")
      if (outside(near, mergeSpans(this.#detector.scan(near)), this.#placeholders.exact(near)).length === 0)
        return output
    }
    return this.#replace(output, this.find(output), entries)
  }
}
