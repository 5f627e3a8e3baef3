import type { Env } from "@agent-perks/system"
import type { Settings } from "../settings.ts"
import { assignments } from "./assignments.ts"
import { COLLECTION_RULES } from "./collections.ts"
import { CONTEXT_RULES } from "./context-rules.ts"
import { watchEnvFiles } from "./environment.ts"
import { Lexicon } from "./lexicon.ts"
import { categoryOfName, isSecretValue, secretTypeOf } from "./names.ts"
import { PERSONAL_RULES, RECOGNIZERS } from "./personal.ts"
import { privateKeys } from "./private-keys.ts"
import { createScanner, type Scanner } from "./scanner.ts"
import type { Label, Span } from "./span.ts"
import { tables } from "./tables.ts"
import { TOKEN_RULES } from "./tokens.ts"

export interface Detector {
  /** Runs the rules. The result depends only on `text`, so it can be cached. */
  scan(text: string): Span[]
  /** The keywords, and the secrets of the environment. */
  lexicon: Lexicon
  /** A label if `value` is a secret because of the name that it is stored under. */
  labelByName(name: string, value: string, context?: "quoted" | "variable"): Label | undefined
  /** Learns the current secrets of the environment and the env files. */
  refresh(): void
}

export interface Project {
  directory: string
  worktree: string
  env: Env
}

function custom(category: string, standalone: boolean): Label {
  const personal = RECOGNIZERS.some((name) => name.toUpperCase() === category)
  return { category, kind: personal ? "personal" : "custom", standalone }
}

/** A keyword and its Unicode normal forms, since a text may encode accents, spaces or wide letters differently. */
function lookalikes(keyword: string): string[] {
  if (/^[ -~]*$/.test(keyword)) return [keyword]
  return [keyword, ...["NFC", "NFD", "NFKC"].map((form) => keyword.normalize(form))]
}

const scanners = new Map<string, Scanner>()

/** Scanners are shared across directories and reloads, which saves building their tables and compiling their code. */
function scannerFor({ credentials, builtin }: Settings["patterns"]): Scanner {
  const chosen = RECOGNIZERS.filter((name) => builtin.includes(name))
  const key = [credentials, ...chosen].join()
  const rules = credentials
    ? [...TOKEN_RULES, privateKeys, ...CONTEXT_RULES, assignments, tables, ...COLLECTION_RULES]
    : []
  const scanner = scanners.get(key) ?? createScanner([...rules, ...chosen.map((name) => PERSONAL_RULES[name])])
  scanners.set(key, scanner)
  return scanner
}

export function createDetector(patterns: Settings["patterns"], project?: Project): Detector {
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

  function labelByName(name: string, value: string, context: "quoted" | "variable" = "quoted"): Label | undefined {
    const type = credentials && name.length < 100 ? secretTypeOf(name) : undefined
    if (!type || excluded.has(value) || !isSecretValue(type, value, context)) return undefined
    return { category: categoryOfName(name), kind: "credential" }
  }

  const seen = new Map<string, string>()
  function learn(variables: Env): void {
    for (const [name, value] of Object.entries(variables)) {
      if (!value || seen.get(name) === value) continue
      seen.set(name, value)
      // A variable such as DATABASE_URL may contain a secret, although its whole value is not one.
      const within = scanner(value).filter(({ label }) => label.kind === "credential")
      for (const { start, end, label } of within)
        if (!excluded.has(value.slice(start, end))) lexicon.add(value.slice(start, end), label)
      const label = labelByName(name, value, "variable")
      if (label) lexicon.add(value, label)
    }
  }

  const changedFiles = project && credentials ? watchEnvFiles(project.directory, project.worktree) : undefined
  function refresh(): void {
    if (project && changedFiles) for (const variables of [project.env, ...changedFiles()]) learn(variables)
  }

  refresh()
  return { scan, lexicon, labelByName, refresh }
}
