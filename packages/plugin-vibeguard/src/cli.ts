import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { buffer } from "node:stream/consumers"
import { loadConfig } from "@agent-perks/config"
import { columns } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { createDetector } from "./detect/detector.ts"
import type { Kind, Span } from "./detect/span.ts"
import { loadSettings } from "./load-settings.ts"
import { Mapping } from "./mapping/mapping.ts"
import { createPlaceholders } from "./mapping/placeholders.ts"

interface Finding {
  file: string
  category: string
  kind: Kind
  line: number
  column: number
  length: number
  rule: string
}

interface Report {
  enabled: boolean
  counts: Record<string, number>
  findings: Finding[]
  /** The files that were not scanned because they are not text, are too large, or cannot be read. */
  skipped: string[]
}

const LINES_SHOWN = 10
const MAX_BYTES_IN_FOLDER = 8 << 20
const SKIPPED_FOLDER = /^(?:\.git|\.hg|\.jj|\.svn|node_modules|\.?venv|__pycache__)$/

function toFindings(file: string, text: string, spans: Span[]): Finding[] {
  let [line, lineStart, next] = [1, 0, text.indexOf("\n")]
  return spans.map(({ start, end, rule, label: { category, kind, source } }) => {
    for (; next >= 0 && next < start; next = text.indexOf("\n", next + 1)) [line, lineStart] = [line + 1, next + 1]
    return {
      category,
      kind,
      line,
      column: start - lineStart + 1,
      length: end - start,
      file,
      rule: rule ?? source ?? "found elsewhere in the file",
    }
  })
}

function describe({ enabled, findings, skipped }: Report, showFiles: boolean, configFile: string): string {
  const groups = Map.groupBy(findings, ({ file, category, rule }) => [file, category, rule].join("\0"))
  const rows = [...groups.values()].map((found) => {
    const { file, category, rule } = found[0] as Finding
    const lines = [...new Set(found.map(({ line }) => line))]
    const shown = lines.slice(0, LINES_SHOWN).join(", ") + (lines.length > LINES_SHOWN ? ", …" : "")
    return [file, category, String(found.length), shown, rule]
  })
  const table = [["File", "Category", "Count", "Lines", "Rule"], ...rows].map((row) => row.slice(showFiles ? 0 : 1))
  const advice = `To keep a false hit readable, add its exact text to ${configFile}:\n  { "patterns": { "exclude": ["the text"] } }`
  return [
    rows.length > 0 ? `${columns(table)}\n\n${advice}` : "Nothing would be hidden.",
    ...(skipped.length > 0
      ? [`Files skipped as binary, unreadable or over 8 MB: ${skipped.length}. --json lists them.`]
      : []),
    ...(enabled ? [] : ['VibeGuard is off here ("enabled" is false), so a model would see all of it.']),
  ].join("\n")
}

function filesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((entry) => {
      const path = join(folder, entry.name)
      if (entry.isDirectory()) return SKIPPED_FOLDER.test(entry.name) ? [] : filesIn(path)
      return entry.isFile() || (entry.isSymbolicLink() && statSync(path, { throwIfNoEntry: false })?.isFile())
        ? [path]
        : []
    })
}

function asText(content: Uint8Array): string | undefined {
  const text = new TextDecoder().decode(content)
  return text.includes("\0") ? undefined : text
}

function readInFolder(file: string): string | undefined {
  try {
    return statSync(file).size > MAX_BYTES_IN_FOLDER ? undefined : asText(readFileSync(file))
  } catch {
    return undefined
  }
}

async function scan(given: string[], { json }: { json?: boolean }): Promise<void> {
  if (given.length === 0 && process.stdin.isTTY) throw new Error("Name a file or a folder to scan, or pipe text in")
  const config = await loadConfig({ directory: process.cwd() })
  const listed = config.layers
    .flatMap(({ data }) => (Array.isArray(data.plugin) ? data.plugin : []))
    .findLast((entry) => Array.isArray(entry) && String(entry[0]).includes("plugin-vibeguard"))
  const { settings, file: configFile = "vibeguard.config.json" } = loadSettings(config, listed?.[1])
  const detector = createDetector(settings.patterns, config, console.error)
  const options = {
    key: new Uint8Array(32),
    placeholders: createPlaceholders(settings.placeholder_prefix),
    limits: settings.session,
  }
  const report: Report = { enabled: settings.enabled, counts: {}, findings: [], skipped: [] }

  /** Each file is scanned as a session would see it that has read nothing else. */
  function add(file: string, text: string | undefined): void {
    if (text === undefined) return void report.skipped.push(file)
    for (const finding of toFindings(file, text, new Mapping(detector, options).find(text))) {
      report.findings.push(finding)
      report.counts[finding.category] = (report.counts[finding.category] ?? 0) + 1
    }
  }

  let showFiles = given.length > 1
  for (const path of given.length > 0 ? given : ["-"]) {
    if (path !== "-" && statSync(path).isDirectory()) {
      showFiles = true
      for (const file of filesIn(path)) add(file, readInFolder(file))
      continue
    }
    const text = asText(path === "-" ? await buffer(process.stdin) : readFileSync(path))
    if (text === undefined && given.length <= 1)
      throw new Error(`${path === "-" ? "The input" : path} is not UTF-8 text, so it cannot be scanned`)
    add(path, text)
  }
  print(report, json, () => describe(report, showFiles, configFile))
}

export function command(): Command {
  const vibeguard = new Command()
  vibeguard
    .command("scan")
    .description("show what would be hidden, by category, rule and line, without printing it")
    .argument("[paths...]", "text files and folders, or - for standard input")
    .option("--json", "print JSON")
    .action(scan)
  return vibeguard
}
