import type { Env } from "@agent-perks/system"
import type { Settings } from "../settings.ts"
import { assignments } from "./assignments.ts"
import { COLLECTION_RULES } from "./collections.ts"
import { watchEnvFiles } from "./environment.ts"
import { Lexicon } from "./lexicon.ts"
import { categoryOfName, isSecretValue, sortOfName } from "./names.ts"
import { PERSONAL_RULES, RECOGNIZERS } from "./personal.ts"
import { privateKeys } from "./private-keys.ts"
import { createScanner, type Scanner } from "./scanner.ts"
import type { Label, Span } from "./span.ts"
import { SURROUNDING_RULES } from "./surroundings.ts"
import { tables } from "./tables.ts"
import { TOKEN_RULES } from "./tokens.ts"

export interface Detector {
  /** What the rules find. It depends on the text alone, so it can be kept. */
  scan(text: string): Span[]
  /** The keywords, and the secrets of the environment. */
  lexicon: Lexicon
  /** A label if `value` is a secret because of the name that it is stored under. */
  labelUnder(name: string, value: string, setting?: "quoted" | "variable"): Label | undefined
  /** Takes in the environment and the env files as they are now. */
  refresh(): void
}

export interface Surroundings {
  directory: string
  worktree: string
  env: Env
}

function custom(category: string, evident: boolean): Label {
  const personal = RECOGNIZERS.some((name) => name.toUpperCase() === category)
  return { category, kind: personal ? "personal" : "custom", evident }
}

/** A pasted keyword may have composed or split accents, no-break spaces or wide letters, where the text has the others. */
function lookalikes(keyword: string): string[] {
  if (/^[ -~]*$/.test(keyword)) return [keyword]
  return [keyword, ...["NFC", "NFD", "NFKC"].map((form) => keyword.normalize(form))]
}

const scanners = new Map<string, Scanner>()

/** Directories and reloads share one scanner, with its tables and the engine's compiled code. */
function scannerFor({ credentials, builtin }: Settings["patterns"]): Scanner {
  const chosen = RECOGNIZERS.filter((name) => builtin.includes(name))
  const key = [credentials, ...chosen].join()
  const rules = credentials
    ? [...TOKEN_RULES, privateKeys, ...SURROUNDING_RULES, assignments, tables, ...COLLECTION_RULES]
    : []
  const scanner = scanners.get(key) ?? createScanner([...rules, ...chosen.map((name) => PERSONAL_RULES[name])])
  scanners.set(key, scanner)
  return scanner
}

export function createDetector(patterns: Settings["patterns"], place?: Surroundings): Detector {
  const { credentials } = patterns
  const scanner = scannerFor(patterns)
  const regexes = patterns.regex.map(({ regex, category }) => ({ regex, label: custom(category, false) }))
  const excluded = new Set(patterns.exclude)
  const lexicon = new Lexicon()
  for (const { value, category } of patterns.keywords)
    if (!excluded.has(value)) for (const form of lookalikes(value)) lexicon.add(form, custom(category, true))

  function excludes(value: string, label: Label): boolean {
    if (excluded.has(value)) return true
    return label.category === "EMAIL" && excluded.has(value.slice(value.lastIndexOf("@") + 1).toLowerCase())
  }

  function scan(text: string): Span[] {
    const found = scanner(text)
    for (const { regex, label } of regexes)
      for (const { 0: value, index } of text.matchAll(regex))
        if (value) found.push({ start: index, end: index + value.length, label })
    return excluded.size > 0 ? found.filter(({ start, end, label }) => !excludes(text.slice(start, end), label)) : found
  }

  function labelUnder(name: string, value: string, setting: "quoted" | "variable" = "quoted"): Label | undefined {
    const sort = credentials && name.length < 100 ? sortOfName(name) : undefined
    if (!sort || excluded.has(value) || !isSecretValue(sort, value, setting)) return undefined
    return { category: categoryOfName(name), kind: "credential" }
  }

  const seen = new Map<string, string>()
  function learn(variables: Env): void {
    for (const [name, value] of Object.entries(variables)) {
      if (!value || seen.get(name) === value) continue
      seen.set(name, value)
      // A variable such as DATABASE_URL holds a secret without being one.
      const within = scanner(value).filter(({ label }) => label.kind === "credential")
      for (const { start, end, label } of within)
        if (!excluded.has(value.slice(start, end))) lexicon.add(value.slice(start, end), label)
      const label = labelUnder(name, value, "variable")
      if (label) lexicon.add(value, label)
    }
  }

  const changedFiles = place && credentials ? watchEnvFiles(place.directory, place.worktree) : undefined
  function refresh(): void {
    if (place && changedFiles) for (const variables of [place.env, ...changedFiles()]) learn(variables)
  }

  refresh()
  return { scan, lexicon, labelUnder, refresh }
}
