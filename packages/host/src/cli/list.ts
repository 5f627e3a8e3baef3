import { relative } from "node:path"
import { BUILTINS, type Declaration, isHub, loadConfig, type PerksConfig } from "@agent-perks/config"
import { recordedGaps } from "@agent-perks/opencode/hub"
import { columns, folders, isWithin } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { type Planned, planPlugins } from "../loader/plan.ts"
import { declaration as messagesBuiltin } from "../messages/declaration.ts"
import { discoverPlugins } from "../messages/discover.ts"
import { listPerks, summaryOf } from "../perks/state.ts"

type Row = Pick<Planned, "name" | "kind" | "level" | "source" | "spec">

type Tokens = NonNullable<Declaration["tokens"]>

const tokensOf = (name: string): Tokens =>
  BUILTINS.find(({ perk }) => perk === name)?.tokens ?? { attended: 0, unattended: 0 }

interface Listed {
  hubListed: boolean
  internal: Row[]
  plugins: Row[]
  openCode: Row[]
  messagePlugins: { name: string; source: string }[]
  skipped: (Row & { reason: string })[]
  perks: { name: string; on: boolean; onlyInRuns?: true; description: string; tokens: Tokens }[]
  problems: string[]
  /** What plugins have asked for on OpenCode 2, and cannot have there. */
  notOffered: { plugin: string; what: string; stops?: boolean; message: string }[]
}

// Options are left out, since they may hold secrets.
const row = ({ name, kind, level, source, spec }: Planned): Row => ({ name, kind, level, source, spec })

function list(config: PerksConfig): Listed {
  const { internal, plugins, outer, skipped, failures } = planPlugins(config, true)
  const messages = config.builtin(messagesBuiltin.perk).on ? discoverPlugins(config.env) : { found: [], warnings: [] }
  return {
    hubListed: outer.some(isHub),
    internal: internal.map(row),
    messagePlugins: messages.found.map(({ name, file }) => ({ name, source: file })),
    plugins: plugins.map(row),
    openCode: outer.filter((listing) => !isHub(listing)).map(row),
    skipped: skipped.map(({ listing, reason }) => ({ ...row(listing), reason })),
    perks: listPerks(config).map(({ name, description, enabled, onlyInRuns }) => ({
      name,
      description,
      on: enabled,
      onlyInRuns,
      tokens: tokensOf(name),
    })),
    problems: [...failures.map(({ message }) => message), ...config.warnings, ...messages.warnings],
    notOffered: recordedGaps(config.env, config.listings),
  }
}

function toText(listed: Listed): string {
  const { hubListed, internal, plugins, messagePlugins, openCode, skipped, perks, problems, notOffered } = listed
  const section = (title: string, rows: string[][]): string[] =>
    rows.length > 0 ? [`${title}\n${columns(rows.map((cells) => ["", ...cells]))}`] : []
  const cells = ({ name, kind, level, source, spec }: Row): string[] => [kind === "npm" ? spec : name, level, source]
  return [
    `Always loaded, for logins: ${internal.map(({ name }) => name).join(", ")}`,
    ...section(
      "The hub loads, in this order:",
      plugins.map((plugin, index) => [`${index + 1}.`, ...cells(plugin)]),
    ),
    ...(plugins.length === 0
      ? ["The hub has nothing else to load. Put a plugin in .tfcode/plugins/, or list one in tfcode.json."]
      : []),
    ...section(
      "Message plugins, in this order:",
      messagePlugins.map(({ name, source }, index) => [`${index + 1}.`, name, source]),
    ),
    ...section(
      "In OpenCode's own lists (on OpenCode 2, the hub loads the version 1 plugins among them):",
      openCode.map(cells),
    ),
    ...section(
      "Skipped:",
      skipped.map((plugin) => [...cells(plugin), `(${plugin.reason})`]),
    ),
    ...section(
      "Perks, with the tokens that each adds to a request (and to one of an unattended run):",
      perks.map(({ name, on, tokens, ...perk }) => [
        on ? "●" : "○",
        name,
        `${tokens.attended} (${tokens.unattended})`,
        summaryOf(perk),
      ]),
    ),
    ...BUILTINS.flatMap(({ perk, notice }) =>
      notice && perks.some(({ name, on }) => on && name === perk) ? `${notice}.` : [],
    ),
    ...section(
      "Problems:",
      problems.map((problem) => [problem]),
    ),
    ...section(
      "Not offered:",
      notOffered.map(({ message }) => [message]),
    ),
    ...(hubListed ? [] : ["OpenCode does not load the hub here. Run: perks init"]),
  ].join("\n\n")
}

function shorten(path: string, config: PerksConfig): string {
  const { home } = folders(config.env)
  if (isWithin(path, config.directory)) return relative(config.directory, path)
  return isWithin(path, home) ? `~${path.slice(home.length)}` : path
}

export function command(): Command {
  return new Command().option("--json", "print JSON").action(async ({ json }: { json?: boolean }) => {
    const config = await loadConfig({ directory: process.cwd() })
    const short = <Item extends { source: string }>(items: Item[]): Item[] =>
      items.map((item) => ({ ...item, source: shorten(item.source, config) }))
    print(list(config), json, (all) =>
      toText({
        ...all,
        plugins: short(all.plugins),
        messagePlugins: short(all.messagePlugins),
        openCode: short(all.openCode),
        skipped: short(all.skipped),
      }),
    )
  })
}
