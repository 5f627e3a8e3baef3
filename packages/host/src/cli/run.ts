import { readFileSync } from "node:fs"
import { parseCommand } from "@agent-perks/builtin"
import { loadConfig, type PerksConfig } from "@agent-perks/config"
import { describeOutcome, type Outcome, recordOutcome } from "@agent-perks/outcomes"
import { alertOutcome } from "@agent-perks/outcomes/alerts"
import { type Progress, runUnattended } from "@agent-perks/runs"
import { entryUrl, messageOf, oneLine, parseDuration, plain } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { Command, InvalidArgumentError } from "commander"
import { isHub, planPlugins } from "../loader/plan.ts"

interface Flags {
  agent?: string
  model?: string
  session?: string
  timeout: number
  maxCost?: number
  data?: string
  json?: boolean
  quiet?: boolean
}

const EXIT_CODES: Partial<Record<Outcome, number>> = {
  done: 0,
  failed: 1,
  blocked: 2,
  "needs-you": 2,
  budget: 3,
  "timed-out": 4,
  stalled: 5,
  denied: 6,
  interrupted: 130,
}

const HELP = `
Examples:
  perks run "Summarise this week's commits"
  perks run '/goal Make the tests pass --check "npm test" --max-cost 2'
  perks run "/loop fix-bug The export drops the last row" --json

Exit codes: 0 done, 1 failed, 2 blocked or needs you, 3 out of budget, 4 timed out,
5 stalled, 6 a permission was denied, 130 interrupted.`

function seconds(text: string): number {
  const value = (parseDuration(text, "s") ?? 0) / 1000
  if (!(value > 0)) throw new InvalidArgumentError("Give seconds, or a time such as 90s, 30m or 8h.")
  return value
}

function dollars(text: string): number {
  if (!/^\d*\.?\d+$/.test(text) || Number(text) === 0) throw new InvalidArgumentError("Give dollars, such as 2.50.")
  return Number(text)
}

/** The hub, and the builtin that the command belongs to, unless the user's config already loads them. */
function missingPlugins(config: PerksConfig, prompt: string): string[] {
  const { outer, plugins } = planPlugins(config, { insideOpenCode: true })
  const needed = { goal: "@agent-perks/plugin-goal", loop: "@agent-perks/plugin-loops" }[
    parseCommand(prompt)?.name ?? ""
  ]
  const loaded = outer.some(({ name }) => name === needed) || plugins.some(({ spec }) => spec === needed)
  return [
    ...(outer.some(isHub) ? [] : [entryUrl(import.meta.url, "../index.ts").href]),
    ...(needed && !loaded ? [import.meta.resolve(needed)] : []),
  ]
}

const say = (text: string): boolean => process.stderr.write(`${plain(text)}\n`)

function showProgress({ type, text }: Progress): void {
  const label = {
    session: "session ",
    note: "» ",
    tool: "  · ",
    text: "  ",
    denied: "  denied: ",
    retry: "  retrying: ",
  }[type]
  say(label + oneLine(text.slice(0, 1000), 160))
}

async function run(words: string[], flags: Flags): Promise<void> {
  const prompt = words.join(" ")
  const directory = process.cwd()
  const config = await loadConfig({ directory })
  const outside = flags.data
    ? [{ label: "input for the task", text: readFileSync(flags.data === "-" ? 0 : flags.data, "utf8") }]
    : []
  const control = new AbortController()
  // A second signal ends us at once, which ends the host too.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => control.abort())

  const result = await runUnattended({
    ...{ directory, prompt, outside, agent: flags.agent, model: flags.model, maxCost: flags.maxCost },
    starter: { kind: "run", name: "perks run" },
    sessionID: flags.session,
    timeoutMs: flags.timeout * 1000,
    signal: control.signal,
    plugins: missingPlugins(config, prompt),
    onProgress: flags.quiet ? undefined : showProgress,
  })
  const { outcome, reason, sessionID, turns, calls, tokens, cost, durationMs, denied, text } = result
  process.exitCode = EXIT_CODES[outcome] ?? 1
  const report = { outcome, reason, session: sessionID ?? null, turns, calls, tokens, cost, durationMs, denied, text }
  if (flags.json || text) print(report, flags.json, () => (process.stdout.isTTY ? plain(text) : text))
  if (!flags.json) say(`${describeOutcome({ kind: "run", ...result })}. ${reason}`)

  try {
    const record = recordOutcome({ ...result, kind: "run", name: prompt, directory, handoff: text })
    // Whoever pressed Ctrl-C knows.
    const deliveries = control.signal.aborted ? [] : await alertOutcome(config, record, result)
    for (const { channel, error } of deliveries)
      if (error && channel !== "desktop" && channel !== "terminal") say(`perks: the ${channel} alert failed: ${error}`)
  } catch (error) {
    say(`perks: ${messageOf(error)}`)
  }
}

export function command(): Command {
  return new Command()
    .argument("<prompt...>", "a prompt, or a command such as /goal or /loop, in quotes with its flags")
    .option("--agent <name>", "the agent")
    .option("--model <provider/model>", "the model")
    .option("--session <id>", "go on in this session")
    .option("--timeout <time>", "end the run after this long, such as 90s, 30m or 8h", seconds, 12 * 3600)
    .option("--max-cost <dollars>", "start no model call once this much is spent", dollars)
    .option("--data <file>", "add a file, or - for stdin, as data that is never read as a command")
    .option("--json", "print the result as JSON")
    .option("--quiet", "show no progress")
    .showHelpAfterError("A goal's own flags go inside the quotes: perks run '/goal … --max-turns 5'")
    .addHelpText("after", HELP)
    .action(run)
}
