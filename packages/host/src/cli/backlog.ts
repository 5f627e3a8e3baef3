import { existsSync, readFileSync, realpathSync, statSync } from "node:fs"
import { basename } from "node:path"
import { workspaceSettings } from "@agent-perks/builtin"
import { flagOf, type PerksConfig } from "@agent-perks/config"
import type { Plan, Row } from "@agent-perks/ledger"
import { loadRunConfig } from "@agent-perks/runs/admit"
import { columns, messageOf, plain } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { STARTER, withoutCheck } from "../backlog/options.ts"
import { planOf, refuseBadTasks } from "../backlog/plan.ts"
import type { Attendee } from "../backlog/serve.ts"
import { refuseIfUnattended } from "../runs/actions.ts"
import { shown } from "../runs/render.ts"
import { currentLedger } from "../runs/status.ts"
import { EXIT_HELP, type RunFlags, say, withRunFlags } from "./attend.ts"
import { attendBacklog } from "./attend-backlog.ts"

const HELP = `
--max-cost is the cap of the whole list. The other flags hold for each task.

The list:
  - [ ] Add a --verbose flag
  - [ ] Document it --after 1 --max-cost 2
    - What is indented under an item is its detail.
  - [ ] /loop fix The date parser --check "npm test -- dates"

${EXIT_HELP}`

function readList(given: string, isStdin: boolean): string {
  if (!isStdin && !existsSync(given)) throw new Error("There is no such file.")
  const bytes = readFileSync(isStdin ? 0 : given)
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes)
  } catch {
    throw new Error("It is not UTF-8 text. Save it as UTF-8.")
  }
}

function printPlan(
  { tasks, notes }: Plan,
  check: string | undefined,
  config: PerksConfig,
  json: boolean | undefined,
): void {
  const listed = tasks.map(({ number, line, title, task, detail = null, after }) => {
    const { kind, definition, check = null, limits } = task
    return { number, line, title, command: [kind, definition].filter(Boolean).join(" "), check, limits, after, detail }
  })
  const rows = listed.map(({ number, title, command, check, limits, after }) => {
    const flags = Object.entries({ ...limits, ...(check !== null && { check: JSON.stringify(check) }) })
    return [
      `${number}`,
      after.join(",") || "-",
      command,
      shown(title, 70),
      flags.map(([name, value]) => `${flagOf(name)} ${value}`).join(" "),
    ]
  })
  const lines = [
    columns([["#", "AFTER", "AS", "TASK", "FLAGS"], ...rows]),
    check ? `Each joins the branch only if \`${check}\` passes with it.` : withoutCheck(config),
    ...(notes[0] ? [`Each is told: ${shown(notes[0], 300)}`] : []),
  ]
  print({ check: check ?? null, notes, tasks: listed }, json, () => plain(lines.join("\n")))
}

async function backlog(given: string, flags: RunFlags & { dryRun?: boolean }): Promise<void> {
  const directory = process.cwd()
  const config = await loadRunConfig({ env: process.env, starter: STARTER }, directory)
  // A detached process gets the list on stdin, so that it has the very text that was checked here.
  const name = given === "-" ? "stdin" : given
  const read = async (): Promise<[string, ReturnType<typeof planOf>]> => {
    const text = readList(given, given === "-" || flags.detachedAs !== undefined)
    const planned = planOf(text)
    await refuseBadTasks(planned, config)
    return [text, planned]
  }
  const [stdin, { warnings, ...planned }] = await read().catch((error) => {
    throw new Error(`${name}: ${messageOf(error)}`)
  })
  for (const text of warnings) say(`perks: warning: ${name}: ${text}`)
  const check = flags.check?.trim() ?? (await workspaceSettings(config)).check
  if (flags.dryRun) return printPlan(planned, check, config, flags.json)

  refuseIfUnattended("start a backlog")
  const isFile = given !== "-" && statSync(given, { throwIfNoEntry: false })?.isFile()
  const plan = { ...planned, file: isFile ? realpathSync(given) : undefined }
  const ledger = await currentLedger()
  const { repeatWarnings, startBacklog } = await import("../backlog/actions.ts")
  for (const text of repeatWarnings(ledger, plan)) say(`perks: warning: ${text}`)
  const serve = (attendee: Attendee): Promise<Row> =>
    startBacklog(ledger, { directory, name: basename(name), plan }, { ...attendee, check })
  await attendBacklog(flags, serve, { stdin })
}

export function command(): Command {
  const command = new Command()
    .description(
      "Works through a Markdown list, and makes one branch that passes your check, with a commit for each task.",
    )
    .argument("<list>", "a Markdown file, or - for stdin")
    .option("--dry-run", "print the plan, and run nothing")
  return withRunFlags(command, "2h of work for each task").addHelpText("after", HELP).action(backlog)
}
