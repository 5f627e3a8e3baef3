import { createHmac } from "node:crypto"
import { Lexicon } from "../detect/lexicon.ts"
import { copyString } from "../detect/names.ts"
import type { Label, Span } from "../detect/span.ts"
import { spellings } from "../detect/spellings.ts"
import type { Settings } from "../settings.ts"
import { type Fingerprint, Fingerprints } from "./fingerprints.ts"
import type { Placeholders } from "./placeholders.ts"

export interface Entry {
  value: string
  hash: string
  label: Label
  placeholder: string
  /** The table's use counter when this entry was last used. The entry with the lowest is evicted first. */
  lastUse: number
  usedAt: number
  /**
   * A `mapped` value is hidden only where a rule finds it, and a `remembered` one wherever it appears. A `persisted` one
   * also has a fingerprint on disk, so it is still hidden after a restart.
   */
  tracking: "mapped" | "remembered" | "persisted"
}

export interface SecretTableOptions {
  key: Uint8Array
  placeholders: Placeholders
  limits: Settings["session"]
  /** The fingerprints that earlier processes saved. */
  persisted?: readonly Fingerprint[]
  persist?(fingerprints: Fingerprint[]): void
}

/** All that a table knows, as plain data. */
export interface TableContents {
  key: number[]
  entries: Pick<Entry, "value" | "label" | "tracking">[]
  fingerprints: readonly Fingerprint[]
}

/** A shorter value would match too much ordinary text. */
const MIN_LENGTH = 4

const numberOf = (hash: string): number => Number.parseInt(hash, 16)

/** The values that one session and its subagents have hidden. */
export class SecretTable {
  readonly lexicon: Lexicon = new Lexicon()
  readonly #byValue = new Map<string, Entry>()
  /** Numbers make better keys than strings here, because a growing map has to read each string again. */
  readonly #byHash = new Map<number, Entry>()
  /** For each busy session, the use counter when its current request began. Entries used since are never evicted. */
  readonly #pins = new Map<string, number>()
  readonly #fingerprints: Fingerprints
  readonly #options: SecretTableOptions
  #uses = 0
  #now = Date.now()

  constructor(options: SecretTableOptions) {
    this.#options = options
    this.#fingerprints = new Fingerprints((value) => this.#hashOf(value))
    for (const fingerprint of options.persisted ?? []) this.#fingerprints.watchFor(fingerprint)
  }

  /** The same table in another process, from its `contents`. */
  static from({ key, entries, fingerprints }: TableContents, options: Omit<SecretTableOptions, "key">): SecretTable {
    const table = new SecretTable({ ...options, key: Uint8Array.from(key), persisted: fingerprints })
    for (const { value, label, tracking } of entries) {
      const entry = table.add(value, label)
      if (tracking !== "mapped") table.remember(entry, false)
    }
    return table
  }

  contents(): TableContents {
    const entries = [...this.#byValue.values()].map(({ value, label, tracking }) => ({ value, label, tracking }))
    return { key: [...this.#options.key], entries, fingerprints: this.#fingerprints.watched() }
  }

  get size(): number {
    return this.#byValue.size
  }

  /** Whether every session has been idle for longer than `session.ttl`. */
  get expired(): boolean {
    const { ttl } = this.#options.limits
    return ttl > 0 && this.#pins.size === 0 && Date.now() - this.#now > ttl
  }

  get(hash: string): Entry | undefined {
    const entry = this.#byHash.get(numberOf(hash))
    return entry?.hash === hash ? entry : undefined
  }

  /** Adds or reuses the entry for `value`. It keeps its first placeholder, but its kind can be raised to `credential`. */
  add(value: string, label: Label): Entry {
    const entry = this.#byValue.get(value) ?? this.#create(copyString(value), label)
    if (label.kind === "credential" && entry.label.kind !== "credential") this.#promote(entry)
    this.touch(entry)
    return entry
  }

  touch(entry: Entry): void {
    entry.lastUse = ++this.#uses
    entry.usedAt = this.#now
  }

  /** From now on the value is hidden wherever it appears. With `persist`, its fingerprint is also saved to disk. */
  remember(entry: Entry, persist: boolean): void {
    if (entry.value.length < MIN_LENGTH || entry.tracking === "persisted") return
    if (entry.tracking === "mapped") this.lexicon.add(entry.value, entry.label)
    // An ordinary word gets no fingerprint, which would find it anywhere and would be easy to guess.
    entry.tracking = persist && !entry.label.ordinary ? "persisted" : "remembered"
    if (entry.tracking !== "persisted") return
    const fingerprints = this.#fingerprintsOf(entry)
    for (const fingerprint of fingerprints) this.#fingerprints.forget(fingerprint)
    this.#options.persist?.(fingerprints)
  }

  /** Finds values in `text` by their fingerprints, and adds them back to the table. */
  recognise(text: string): void {
    for (const { start, end, label } of this.#fingerprints.find(text))
      this.remember(this.add(text.slice(start, end), label), true)
  }

  /** Adds to `found` every remembered value in `text`, including those known only by a fingerprint. */
  findKnown(text: string, found: Span[]): void {
    this.recognise(text)
    this.lexicon.find(text, found)
  }

  /** Protects the entries used from now on against eviction, until this session's next `pin` or `unpin`. */
  pin(sessionID: string): void {
    this.#now = Date.now()
    this.#pins.set(sessionID, this.#uses)
  }

  unpin(sessionID: string): void {
    this.#now = Date.now()
    this.#pins.delete(sessionID)
  }

  /** Drops expired entries, then the least recently used ones over the cap. Returns whether it dropped any. */
  trim(): boolean {
    const { ttl, max_mappings } = this.#options.limits
    const pinnedAfter = Math.min(...this.#pins.values())
    if (pinnedAfter === 0) return false
    const [size, oldest] = [this.size, ttl > 0 ? Date.now() - ttl : 0]
    const evictable: Entry[] = []
    for (const entry of this.#byValue.values()) {
      if (entry.lastUse > pinnedAfter) continue
      if (entry.usedAt < oldest) this.#drop(entry)
      else evictable.push(entry)
    }
    const excess = this.size - max_mappings
    if (excess > 0)
      for (const entry of evictable.sort((a, b) => a.lastUse - b.lastUse).slice(0, excess)) this.#drop(entry)
    return this.size < size
  }

  #promote(entry: Entry): void {
    entry.label = { ...entry.label, kind: "credential" }
    this.lexicon.delete(entry.value, entry.label)
    entry.tracking = "mapped"
    this.remember(entry, true)
  }

  #hashOf(value: string): string {
    // The value is hashed as UTF-16, because UTF-8 would encode all lone surrogates alike.
    return createHmac("sha256", this.#options.key).update(value, "utf16le").digest("hex").slice(0, 12)
  }

  #fingerprintsOf({ value, label }: Entry): Fingerprint[] {
    return spellings(value).map((spelling) => this.#fingerprints.of(spelling, label))
  }

  #create(value: string, label: Label): Entry {
    let hash = this.#hashOf(value)
    while (this.#byHash.has(numberOf(hash))) hash = this.#hashOf(hash + value)
    const placeholder = this.#options.placeholders.format(label.category, hash)
    const entry: Entry = { value, hash, label, placeholder, lastUse: 0, usedAt: 0, tracking: "mapped" }
    this.#byValue.set(value, entry)
    this.#byHash.set(numberOf(hash), entry)
    return entry
  }

  #drop(entry: Entry): void {
    this.#byValue.delete(entry.value)
    this.#byHash.delete(numberOf(entry.hash))
    if (entry.tracking === "mapped") return
    this.lexicon.delete(entry.value, entry.label)
    if (entry.label.ordinary) return
    for (const fingerprint of this.#fingerprintsOf(entry)) this.#fingerprints.watchFor(fingerprint)
  }
}
