import { watchProjectFiles } from "../project/files.ts"
import { isSharedFolder, type Project, projectRoots } from "../project/roots.ts"
import type { Settings } from "../settings.ts"
import { assignments } from "./assignments.ts"
import { COLLECTION_RULES } from "./collections.ts"
import { CONTEXT_RULES } from "./context-rules.ts"
import { findGenerated } from "./generated.ts"
import { kubernetesSecrets } from "./kubernetes.ts"
import { LANGUAGE_RULES } from "./languages.ts"
import { LAYOUT_RULES } from "./layouts.ts"
import { Lexicon } from "./lexicon.ts"
import { categoryOfName, secretTypeOf } from "./names.ts"
import { isOrdinary } from "./ordinary-words.ts"
import { personalRules, RECOGNIZERS } from "./personal.ts"
import { privateKeys } from "./private-keys.ts"
import { createScanner, type Rule, type Scanner } from "./scanner.ts"
import { isSecretValue } from "./secret-values.ts"
import type { Label, Range, Span } from "./span.ts"
import type { Survey } from "./survey.ts"
import { tables } from "./tables.ts"
import { TOKEN_RULES } from "./tokens.ts"
import { searchFor } from "./user-regex.ts"

export interface Detector {
  /** Runs the rules. The result depends only on `text`, so it can be cached. `runs` are its long runs of base64 or hex. */
  scan(text: string, runs?: readonly Range[], surveyed?: Survey): Span[]
  /** The keywords, and the secrets of the environment. */
  lexicon: Lexicon
  /** A label if `value` is a secret because of the name that it is stored under. */
  labelByName(name: string, value: string, context?: "quoted" | "variable"): Label | undefined
  /** Marks the label of a credential that is also an ordinary word or name. `text` is where it was found. */
  weigh(value: string, label: Label, text: string): Label
  /** Learns the current secrets of the environment and the env files. */
  refresh(): void
}

function custom(category: string, standalone: boolean): Label {
  const personal = RECOGNIZERS.some((name) => name.toUpperCase() === category)
  return { category, kind: personal ? "personal" : "custom", standalone, source: standalone ? "keyword" : "regex" }
}

/** A keyword and its Unicode normal forms, since a text may encode accents, spaces or wide letters differently. */
function lookalikes(keyword: string): string[] {
  if (/^[ -~]*$/.test(keyword)) return [keyword]
  return [keyword, ...["NFC", "NFD", "NFKC"].map((form) => keyword.normalize(form))]
}

const scanners = new Map<string, Scanner>()

const named = (name: string, ...rules: Rule[]): Rule[] => rules.map((rule) => ({ name, ...rule }))

const credentialRules = (): Rule[] => [
  ...named("token format", ...TOKEN_RULES),
  ...named("private key block", privateKeys),
  ...named("command, URL or call", ...CONTEXT_RULES),
  ...named("value after a secret's name", assignments),
  ...named("value after a secret's name in another language", ...LANGUAGE_RULES),
  ...LAYOUT_RULES,
  ...named("Kubernetes secret", kubernetesSecrets),
  ...named("table column", tables),
  ...named("list of secrets", ...COLLECTION_RULES),
]

/** Scanners are shared across directories and reloads, which saves building their tables and compiling their code. */
function scannerFor({ credentials, builtin }: Settings["patterns"]): Scanner {
  const key = JSON.stringify([credentials, builtin?.toSorted()])
  const scanner =
    scanners.get(key) ?? createScanner([...(credentials ? credentialRules() : []), ...personalRules(builtin)])
  scanners.set(key, scanner)
  return scanner
}

export function createDetector(
  patterns: Settings["patterns"],
  project?: Project,
  report: (message: string) => void = () => {},
): Detector {
  const { credentials } = patterns
  const scanner = scannerFor(patterns)
  const regexes = patterns.regex.map(({ regex, category }) => ({
    search: searchFor(regex),
    label: custom(category, false),
  }))
  const excluded = new Set(patterns.exclude)
  const lexicon = new Lexicon()
  for (const { value, category } of patterns.keywords)
    if (!excluded.has(value)) for (const form of lookalikes(value)) lexicon.add(form, custom(category, true))

  function excludes(value: string, label: Label): boolean {
    if (excluded.has(value)) return true
    return label.category === "EMAIL" && excluded.has(value.slice(value.lastIndexOf("@") + 1).toLowerCase())
  }

  function scan(text: string, runs: readonly Range[] = [], surveyed?: Survey): Span[] {
    const found = scanner(text, surveyed)
    if (credentials) for (const span of findGenerated(text, runs)) found.push(span)
    for (const { search, label } of regexes)
      for (const { start, end } of search(text)) if (end > start) found.push({ start, end, label })
    return excluded.size > 0 ? found.filter(({ start, end, label }) => !excludes(text.slice(start, end), label)) : found
  }

  function labelByName(name: string, value: string, context: "quoted" | "variable" = "quoted"): Label | undefined {
    const type = credentials && name.length < 100 ? secretTypeOf(name) : undefined
    if (!type || excluded.has(value) || !isSecretValue(type, value, context)) return undefined
    return { category: categoryOfName(name), kind: "credential" }
  }

  const roots = project
    ? projectRoots(project).map((folder) => ({ folder, shared: isSharedFolder(folder, project.env) }))
    : []
  const files = watchProjectFiles(roots, report)

  function weigh(value: string, label: Label, text: string): Label {
    const ordinary = label.kind === "credential" && !label.standalone && isOrdinary(value, text, files.hasName)
    return ordinary ? { ...label, ordinary } : label
  }

  const seen = new Set<string>()
  function learn(variables: [name: string, value: string | undefined][]): void {
    let text: string | undefined
    for (const [name, value] of variables) {
      if (!value || seen.has(`${name}=${value}`)) continue
      seen.add(`${name}=${value}`)
      // A variable such as DATABASE_URL may contain a secret, although its whole value is not one.
      const spans = scanner(value).filter(({ label }) => label.kind === "credential")
      const label = labelByName(name, value, "variable")
      if (label) spans.push({ start: 0, end: value.length, label })
      for (const span of spans) {
        const secret = value.slice(span.start, span.end)
        text ??= variables.map((pair) => pair.join("=")).join("\n")
        if (!excluded.has(secret))
          lexicon.add(secret, { ...weigh(secret, span.label, text), source: `value of ${name}` })
      }
    }
  }

  function refresh(): void {
    if (project && credentials)
      for (const variables of [Object.entries(project.env), ...files.changedVariables()]) learn(variables)
  }

  refresh()
  return { scan, lexicon, labelByName, weigh, refresh }
}
