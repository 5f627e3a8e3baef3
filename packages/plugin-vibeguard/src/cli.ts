import { readFileSync } from "node:fs"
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
  category: string
  kind: Kind
  line: number
  column: number
  length: number
}

interface Report {
  enabled: boolean
  counts: Record<string, number>
  findings: Finding[]
}

const LINES_SHOWN = 10

function toFindings(text: string, spans: Span[]): Finding[] {
  let [line, lineStart, next] = [1, 0, text.indexOf("\n")]
  return spans.map(({ start, end, label: { category, kind } }) => {
    for (; next >= 0 && next < start; next = text.indexOf("\n", next + 1)) [line, lineStart] = [line + 1, next + 1]
    return { category, kind, line, column: start - lineStart + 1, length: end - start }
  })
}

function describe({ enabled, findings }: Report): string {
  const rows = [...Map.groupBy(findings, ({ category }) => category)].map(([category, found]) => {
    const lines = [...new Set(found.map(({ line }) => line))]
    return [
      category,
      String(found.length),
      lines.slice(0, LINES_SHOWN).join(", ") + (lines.length > LINES_SHOWN ? ", …" : ""),
    ]
  })
  const table = rows.length > 0 ? columns([["Category", "Count", "Lines"], ...rows]) : "Nothing would be hidden."
  return enabled ? table : `${table}\nVibeGuard is off here ("enabled" is false), so a model would see all of it.`
}

async function scan(file: string | undefined, { json }: { json?: boolean }): Promise<void> {
  if (!file && process.stdin.isTTY) throw new Error("Name a file to scan, or pipe text in")
  const config = await loadConfig({ directory: process.cwd() })
  const listed = config.layers
    .flatMap(({ data }) => (Array.isArray(data.plugin) ? data.plugin : []))
    .findLast((entry) => Array.isArray(entry) && String(entry[0]).includes("plugin-vibeguard"))
  const { settings } = loadSettings(config, listed?.[1])
  const text = new TextDecoder().decode(!file || file === "-" ? await buffer(process.stdin) : readFileSync(file))
  if (text.includes("\0")) throw new Error(`${file ?? "The input"} is not UTF-8 text, so it cannot be scanned`)

  const placeholders = createPlaceholders(settings.placeholder_prefix)
  const mapping = new Mapping(createDetector(settings.patterns, config), {
    key: new Uint8Array(32),
    placeholders,
    limits: settings.session,
  })
  const findings = toFindings(text, mapping.find(text))
  const counts: Report["counts"] = {}
  for (const { category } of findings) counts[category] = (counts[category] ?? 0) + 1
  print({ enabled: settings.enabled, counts, findings }, json, describe)
}

export function command(): Command {
  const vibeguard = new Command()
  vibeguard
    .command("scan")
    .description("show what would be hidden, by category and line, without printing it")
    .argument("[file]", "a text file, or - for standard input")
    .option("--json", "print JSON")
    .action(scan)
  return vibeguard
}
