import { relative, sep } from "node:path"
import { columns, print } from "@agent-perks/core/cli"
import { loadConfig, type PerksConfig } from "@agent-perks/core/config"
import { folders } from "@agent-perks/core/system"
import { Command } from "commander"
import { BUILTINS } from "../builtins.ts"
import { isHub, type Planned, planPlugins } from "../loader/plan.ts"

type Row = Pick<Planned, "name" | "kind" | "level" | "source" | "spec">

interface Listed {
  hubListed: boolean
  plugins: Row[]
  openCode: Row[]
  skipped: (Row & { reason: string })[]
  perks: { name: string; on: boolean; description: string }[]
  problems: string[]
}

// Options are left out, since they may hold secrets.
const row = ({ name, kind, level, source, spec }: Planned): Row => ({ name, kind, level, source, spec })

function list(config: PerksConfig): Listed {
  const { plugins, outer, skipped, failures } = planPlugins(config, { insideOpenCode: true })
  const specs = [...plugins, ...outer].map((plugin) => (plugin.kind === "builtin" ? plugin.spec : plugin.name))
  return {
    hubListed: outer.some(isHub),
    plugins: plugins.map(row),
    openCode: outer.filter((listing) => !isHub(listing)).map(row),
    skipped: skipped.map(({ listing, reason }) => ({ ...row(listing), reason })),
    perks: BUILTINS.map(({ perk, description, package: name }) => ({
      name: perk,
      description,
      on: config.perks.get(perk)?.on ?? specs.includes(name),
    })),
    problems: [...failures.map(({ message }) => message), ...config.warnings],
  }
}

function toText({ hubListed, plugins, openCode, skipped, perks, problems }: Listed): string {
  const section = (title: string, rows: string[][]): string[] =>
    rows.length > 0 ? [`${title}\n${columns(rows.map((cells) => ["", ...cells]))}`] : []
  const cells = ({ name, kind, level, source, spec }: Row): string[] => [kind === "npm" ? spec : name, level, source]
  return [
    ...section(
      "The hub loads, in this order:",
      plugins.map((plugin, index) => [`${index + 1}.`, ...cells(plugin)]),
    ),
    ...(plugins.length === 0
      ? ["The hub has nothing to load. Put a plugin in .tfcode/plugins/, or list one in tfcode.json."]
      : []),
    ...section("OpenCode loads by itself:", openCode.map(cells)),
    ...section(
      "Skipped:",
      skipped.map((plugin) => [...cells(plugin), `(${plugin.reason})`]),
    ),
    ...section(
      "Perks:",
      perks.map(({ name, on, description }) => [on ? "●" : "○", name, description]),
    ),
    ...section(
      "Problems:",
      problems.map((problem) => [problem]),
    ),
    ...(hubListed ? [] : ["OpenCode does not load the hub here. Run: perks init"]),
  ].join("\n\n")
}

function shorten(path: string, config: PerksConfig): string {
  const { home } = folders(config.env)
  if (path.startsWith(config.directory + sep)) return relative(config.directory, path)
  return path.startsWith(home + sep) ? `~${path.slice(home.length)}` : path
}

export function command(): Command {
  return new Command().option("--json", "print JSON").action(async ({ json }: { json?: boolean }) => {
    const config = await loadConfig({ directory: process.cwd() })
    const short = <Item extends Row>(items: Item[]): Item[] =>
      items.map((item) => ({ ...item, source: shorten(item.source, config) }))
    print(list(config), json, (all) =>
      toText({ ...all, plugins: short(all.plugins), openCode: short(all.openCode), skipped: short(all.skipped) }),
    )
  })
}
