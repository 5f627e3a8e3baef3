import { LRUCache } from "lru-cache"
import type { Detector } from "../detect/detector.ts"
import type { Lexicon } from "../detect/lexicon.ts"
import { mergeSpans, replaceSpans, type Span, subtractRanges } from "../detect/span.ts"
import { type Survey, survey } from "../detect/survey.ts"
import { stripUtf16Nuls } from "../detect/text.ts"
import { type Decoded, decodeAll, findEncoded, longRuns, secretInBase64 } from "../encoded/decode.ts"
import type { PlaceholderMatch, Placeholders } from "./placeholders.ts"
import { type Entry, SecretTable, type SecretTableOptions } from "./secret-table.ts"

/** What a text holds, whichever values are known. */
interface Scanned {
  spans: Span[]
  decoded: Decoded[]
}

/** The cached result for one text. Caching pays because each request repeats nearly all of the previous one. */
interface CachedResult {
  spans: Span[]
  /** The encoded parts of the text. For a text that VibeGuard itself has redacted, they are missing until a new secret makes it search the text again. */
  decoded?: Decoded[]
  /** `output` and `entries` are valid only while `Mapping.version` has this value. */
  version?: number
  output?: string
  entries?: Entry[]
  /** A version of the detector's lexicon that has no value in the text, so that a newly learnt value costs only one search. */
  cleanAt?: number
}

/** The cache size in characters. It fits two contexts of a million tokens, each before and after redaction. */
const CACHE_SIZE = 16_000_000
const JOINS_A_MATCH = /[^\s"'`<>(),;=]/
const RESCAN_MARGIN = 150
/** A shorter keyword would turn up by chance in decoded binary data. */
const SHORTEST_DECODED = 4

const isSecret = ({ label }: Span): boolean => label.kind !== "personal"

/** What `found` covers outside the placeholders that `text` already has, in order. */
const toHide = (text: string, found: Span[], existing: PlaceholderMatch[]): Span[] =>
  subtractRanges(text, mergeSpans(found), existing)

/** The places of a lexicon's values in `text`, encoded or not. */
function findKnown(lexicon: Lexicon, text: string, decoded: Decoded[]): Span[] {
  const known = findEncoded(decoded, ({ bytes }) => {
    const found: Span[] = []
    lexicon.findEverywhere(bytes, found)
    return found.filter((span) => isSecret(span) && span.end - span.start >= SHORTEST_DECODED)
  })
  lexicon.find(text, known)
  return known
}

/** Turns the secrets in a session's texts into placeholders. */
export class Mapping {
  readonly secrets: SecretTable
  readonly #detector: Detector
  readonly #placeholders: Placeholders
  readonly #cache = new LRUCache<string, CachedResult>({
    maxSize: CACHE_SIZE,
    sizeCalculation: ({ decoded = [] }, text) =>
      decoded.reduce((sum, { bytes }) => sum + bytes.length, text.length + 100),
  })
  /** The places of the ordinary words that were restored into a text, where nothing else may show them to be credentials. */
  readonly #restored = new LRUCache<string, Span[]>({
    maxSize: CACHE_SIZE / 4,
    sizeCalculation: (_, text) => text.length,
  })

  constructor(detector: Detector, options: SecretTableOptions) {
    this.secrets = new SecretTable(options)
    this.#detector = detector
    this.#placeholders = options.placeholders
  }

  /** Changes whenever a new value is learnt, after which texts that were already checked must be checked again. */
  get version(): number {
    return this.#detector.lexicon.version + this.secrets.lexicon.version
  }

  /** Returns everything to hide in `text`, in order. `more` adds the caller's own findings. */
  find(text: string, more: Span[] = []): Span[] {
    const existing = this.#placeholders.exact(text)
    const { spans, decoded } = this.#learn(text, existing)
    const known = [this.#detector.lexicon, this.secrets.lexicon].flatMap((each) => findKnown(each, text, decoded))
    return toHide(text, [...spans, ...more, ...known], existing)
  }

  /** Notes where ordinary words were restored into `text`, so that the model gets its own words back as it wrote them. */
  noteRestored(text: string, spans: Span[]): void {
    this.#restored.set(text, spans)
    this.#cache.delete(text)
  }

  /** `name` is the key that `text` is stored under, which may be the only sign that it is a secret. */
  redact(text: string, name?: string): string {
    const label = name === undefined ? undefined : this.#detector.labelByName(name, text)
    if (label && this.#placeholders.exact(text).length === 0 && this.#detector.scan(text).length === 0) {
      const entry = this.secrets.add(text, this.#detector.weigh(text, label, ""))
      this.secrets.remember(entry, true)
      if (entry.label.ordinary) return entry.placeholder
    }
    if (text === "") return text
    const narrow = stripUtf16Nuls(text)
    const hidden = narrow === text ? text : this.redact(narrow)
    if (hidden !== narrow) return hidden

    const cached = this.#cache.get(text)
    if (cached?.version === this.version) {
      for (const entry of cached.entries as Entry[]) this.secrets.touch(entry)
      return cached.output ?? text
    }
    const existing = this.#placeholders.exact(text)
    const { spans, decoded = decodeAll(text) } = cached ?? this.#learn(text, existing)
    const entries = existing.flatMap(({ hash }) => this.secrets.get(hash) ?? [])
    for (const entry of entries) this.secrets.touch(entry)
    const { lexicon } = this.#detector
    const given = cached?.cleanAt === lexicon.version ? [] : findKnown(lexicon, text, decoded)
    const all = spans.concat(given, findKnown(this.secrets.lexicon, text, decoded))
    const output = this.#replace(text, toHide(text, all, existing), entries)

    const known = { version: this.version, entries, cleanAt: given.length === 0 ? lexicon.version : undefined }
    if (output !== text) this.#cache.set(output, { spans: [], decoded: decoded.length > 0 ? undefined : [], ...known })
    this.#cache.set(text, { spans, decoded, output: output === text ? undefined : output, ...known })
    return output
  }

  /** Runs `pass` over a request's texts. If that learnt a new value, it runs again, since an earlier text may contain it. */
  redactTwice(pass: () => void): void {
    const version = this.version
    pass()
    if (this.version !== version) pass()
  }

  trim(): void {
    if (this.secrets.trim()) this.#cache.clear()
  }

  #learn(text: string, existing: PlaceholderMatch[]): Scanned {
    const surveyed = survey(text)
    const decoded = decodeAll(text, surveyed)
    const spans = this.#scan(text, existing, decoded, surveyed)
    const encoded = findEncoded(decoded, (reading) => {
      this.secrets.recognise(reading.bytes)
      return reading.text ? this.#scan(reading.text, [], reading.inner).filter(isSecret) : []
    })
    return { spans: spans.concat(encoded, this.#restored.get(text) ?? []), decoded }
  }

  /** Runs the rules, and remembers the secrets that they find. */
  #scan(text: string, existing: PlaceholderMatch[], decoded: Decoded[], surveyed?: Survey): Span[] {
    this.secrets.recognise(text)
    const spans = toHide(text, this.#detector.scan(text, longRuns(decoded), surveyed), existing)
    for (const { start, end, label } of spans.filter(isSecret)) {
      const value = text.slice(start, end)
      this.secrets.remember(this.secrets.add(value, this.#detector.weigh(value, label, text)), !label.standalone)
      const inner = label.kind === "credential" ? secretInBase64(value) : undefined
      if (inner) this.secrets.remember(this.secrets.add(inner, this.#detector.weigh(inner, label, "")), true)
    }
    return spans
  }

  #replace(text: string, spans: Span[], entries: Entry[]): string {
    if (spans.length === 0) return text
    const boundaries: number[] = []
    let shift = 0
    const output = replaceSpans(text, spans, (value, { start, end, label }) => {
      const entry = this.secrets.add(value, label)
      if (!label.standalone) this.secrets.remember(entry, true)
      entries.push(entry)
      // Replacing an address between delimiters cannot create a match, and a log may have thousands, so we skip those.
      if (label.kind !== "personal" || JOINS_A_MATCH.test((text[start - 1] ?? "") + (text[end] ?? "")))
        boundaries.push(start + shift)
      shift += entry.placeholder.length - value.length
      return entry.placeholder
    })

    // A placeholder adds word boundaries that the value did not have, so the text near it may match a rule now.
    if (boundaries.length * RESCAN_MARGIN * 4 < output.length) {
      const near = boundaries
        .map((at) => output.slice(Math.max(0, at - RESCAN_MARGIN), at + 2 * RESCAN_MARGIN))
        .join("\n")
      if (toHide(near, this.#detector.scan(near), this.#placeholders.exact(near)).length === 0) return output
    }
    return this.#replace(output, this.find(output), entries)
  }
}
