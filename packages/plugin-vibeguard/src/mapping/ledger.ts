import { createHmac } from "node:crypto"
import { Lexicon, spellings } from "../detect/lexicon.ts"
import { detach } from "../detect/names.ts"
import type { Label, Span } from "../detect/span.ts"
import type { Settings } from "../settings.ts"
import { type Fingerprint, Fingerprints } from "./fingerprints.ts"
import type { Placeholders } from "./placeholders.ts"

export interface Entry {
  value: string
  hash: string
  label: Label
  placeholder: string
  /** Counts up with every use of any entry, which gives the order for eviction. */
  use: number
  usedAt: number
  /** `remembered` is looked for wherever it turns up, and `recorded` also beyond its time in memory. */
  standing: "mapped" | "remembered" | "recorded"
}

export interface LedgerOptions {
  key: Uint8Array
  placeholders: Placeholders
  limits: Settings["session"]
  /** What earlier processes recorded. */
  recorded?: readonly Fingerprint[]
  record?(prints: Fingerprint[]): void
}

/** A shorter value would be found all over. */
const SHORTEST = 4

/** The values that one session and its subagents have hidden. */
export class Ledger {
  readonly lexicon: Lexicon = new Lexicon()
  readonly #byValue = new Map<string, Entry>()
  readonly #byHash = new Map<string, Entry>()
  /** For each session at work, the count of uses when its current request began. */
  readonly #pins = new Map<string, number>()
  readonly #fingerprints: Fingerprints
  readonly #options: LedgerOptions
  #uses = 0
  #now = Date.now()

  constructor(options: LedgerOptions) {
    this.#options = options
    this.#fingerprints = new Fingerprints((value) => this.#hashOf(value))
    for (const print of options.recorded ?? []) this.#fingerprints.watchFor(print)
  }

  get size(): number {
    return this.#byValue.size
  }

  /** Whether nothing is at work, and nothing has been for the time that the settings allow. */
  get expired(): boolean {
    const { ttl } = this.#options.limits
    return ttl > 0 && this.#pins.size === 0 && Date.now() - this.#now > ttl
  }

  get(hash: string): Entry | undefined {
    return this.#byHash.get(hash)
  }

  /** A value keeps the placeholder that it first got, but is treated as the most secret thing it was taken for. */
  enter(value: string, label: Label): Entry {
    const entry = this.#byValue.get(value) ?? this.#create(detach(value), label)
    if (label.kind === "credential" && entry.label.kind !== "credential") this.#promote(entry)
    this.touch(entry)
    return entry
  }

  touch(entry: Entry): void {
    entry.use = ++this.#uses
    entry.usedAt = this.#now
  }

  /** From now on the value is hidden wherever it turns up. With `lasting`, that holds after it has left memory. */
  remember(entry: Entry, lasting: boolean): void {
    if (entry.value.length < SHORTEST || entry.standing === "recorded") return
    if (entry.standing === "mapped") this.lexicon.add(entry.value, entry.label)
    entry.standing = lasting ? "recorded" : "remembered"
    if (!lasting) return
    const prints = this.#printsOf(entry)
    for (const print of prints) this.#fingerprints.forget(print)
    this.#options.record?.(prints)
  }

  /** Takes back into memory whatever this text holds of the values that have left it. */
  recognise(text: string): void {
    for (const { start, end, label } of this.#fingerprints.find(text))
      this.remember(this.enter(text.slice(start, end), label), true)
  }

  /** Every value that is looked for bare, in memory or not. */
  findKnown(text: string, found: Span[]): void {
    this.recognise(text)
    this.lexicon.find(text, found)
  }

  /** Whatever is used from here on stays until this session's next request, or `unpin`. */
  pin(sessionID: string): void {
    this.#now = Date.now()
    this.#pins.set(sessionID, this.#uses)
  }

  unpin(sessionID: string): void {
    this.#now = Date.now()
    this.#pins.delete(sessionID)
  }

  /** Drops what has expired, then the least recently used of what is over the cap. Says whether anything went. */
  trim(): boolean {
    const { ttl, max_mappings } = this.#options.limits
    const pinnedAfter = Math.min(...this.#pins.values())
    if (pinnedAfter === 0) return false
    const [size, oldest] = [this.size, ttl > 0 ? Date.now() - ttl : 0]
    const spare: Entry[] = []
    for (const entry of this.#byValue.values()) {
      if (entry.use > pinnedAfter) continue
      if (entry.usedAt < oldest) this.#drop(entry)
      else spare.push(entry)
    }
    const excess = this.size - max_mappings
    if (excess > 0) for (const entry of spare.sort((a, b) => a.use - b.use).slice(0, excess)) this.#drop(entry)
    return this.size < size
  }

  #promote(entry: Entry): void {
    entry.label = { ...entry.label, kind: "credential" }
    this.lexicon.delete(entry.value)
    entry.standing = "mapped"
    this.remember(entry, true)
  }

  #hashOf(value: string): string {
    // UTF-8 would make all lone surrogates alike.
    return createHmac("sha256", this.#options.key).update(value, "utf16le").digest("hex").slice(0, 12)
  }

  #printsOf({ value, label }: Entry): Fingerprint[] {
    return spellings(value).map((spelling) => this.#fingerprints.of(spelling, label))
  }

  #create(value: string, label: Label): Entry {
    let hash = this.#hashOf(value)
    while (this.#byHash.has(hash)) hash = this.#hashOf(hash + value)
    const placeholder = this.#options.placeholders.format(label.category, hash)
    const entry: Entry = { value, hash, label, placeholder, use: 0, usedAt: 0, standing: "mapped" }
    this.#byValue.set(value, entry)
    this.#byHash.set(hash, entry)
    return entry
  }

  #drop(entry: Entry): void {
    this.#byValue.delete(entry.value)
    this.#byHash.delete(entry.hash)
    if (entry.standing === "mapped") return
    this.lexicon.delete(entry.value)
    for (const print of this.#printsOf(entry)) this.#fingerprints.watchFor(print)
  }
}
