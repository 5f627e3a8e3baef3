import { readFileSync } from "node:fs"
import { describeOutcome, type Outcome } from "@agent-perks/outcomes"
import { type Progress, runUnattended } from "@agent-perks/runs"
import { oneLine, plain } from "@agent-perks/system"
import { print, stopSignal } from "@agent-perks/system/cli"
import { dollarsFlag, secondsFlag } from "@agent-perks/system/flags"
import { Command } from "commander"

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

const say = (text: string): boolean => process.stderr.write(`${plain(text)}\n`)

function showProgress({ type, text }: Progress): void {
  const labels = {
    session: "session ",
    note: "» ",
    tool: "  · ",
    text: "  ",
    denied: "  denied: ",
    retry: "  retrying: ",
  }
  if (type !== "warning") say(labels[type] + oneLine(text.slice(0, 1000), 160))
}

async function run(words: string[], flags: Flags): Promise<void> {
  const data = flags.data && readFileSync(flags.data === "-" ? 0 : flags.data, "utf8")
  const result = await runUnattended({
    directory: process.cwd(),
    prompt: words.join(" "),
    outside: data === undefined ? [] : [{ label: "input for the task", text: data }],
    agent: flags.agent,
    model: flags.model,
    maxCost: flags.maxCost,
    sessionID: flags.session,
    timeoutMs: flags.timeout * 1000,
    signal: stopSignal(),
    onProgress: flags.quiet ? undefined : showProgress,
  })
  const { sessionID = null, ownText: _own, safeText: _safe, masked: _masked, ...fields } = result
  process.exitCode = EXIT_CODES[result.outcome] ?? 1
  for (const warning of result.warnings) say(`perks: warning: ${warning}`)
  if (flags.json || result.text)
    print({ ...fields, session: sessionID }, flags.json, ({ text }) => (process.stdout.isTTY ? plain(text) : text))
  if (!flags.json) say(`${describeOutcome({ kind: "run", ...result })}. ${result.reason}`)
}

export function command(): Command {
  return new Command()
    .argument("<prompt...>", "a prompt, or a command such as /goal or /loop, in quotes with its flags")
    .option("--agent <name>", "the agent")
    .option("--model <provider/model>", "the model")
    .option("--session <id>", "go on in this session")
    .option("--timeout <time>", "end the run after this long, such as 90s, 30m or 8h", secondsFlag, 12 * 3600)
    .option("--max-cost <dollars>", "start no model call once this much is spent", dollarsFlag)
    .option("--data <file>", "add a file, or - for stdin, as data that is never read as a command")
    .option("--json", "print the result as JSON")
    .option("--quiet", "show no progress")
    .showHelpAfterError("A goal's own flags go inside the quotes: perks run '/goal … --max-turns 5'")
    .addHelpText("after", HELP)
    .action(run)
}
