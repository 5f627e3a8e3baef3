import { setMaxListeners } from "node:events"
import { describeOutcome, findRow, type Ledger, type Row } from "@agent-perks/ledger"
import { messageOf, plain } from "@agent-perks/system"
import { print, stopSignal } from "@agent-perks/system/cli"
import { Command } from "commander"
import { resumable, resumeBacklog } from "../backlog/actions.ts"
import { viewOf } from "../backlog/view.ts"
import { describeBacklog } from "../report/render.ts"
import { refuseIfUnattended } from "../runs/actions.ts"
import { startDetached } from "../runs/detach.ts"
import { resumeOf, runsToResume } from "../runs/resume.ts"
import { currentLedger } from "../runs/status.ts"
import { EXIT_HELP, exitCodeOf, jsonOf, type RunFlags, runWithFlags, withRunFlags } from "./attend.ts"
import { attendBacklog, attendeeOf, attendOnward } from "./attend-backlog.ts"

type Flags = RunFlags & { all?: boolean }

/** What has become of one of several runs. `text` is its line for people. */
interface Resumed {
  json: object
  text: string
  exitCode: number
}

async function resumeOne(ledger: Ledger, id: string, flags: Flags): Promise<void> {
  const row = findRow(ledger, id)
  if (row.kind === "backlog") {
    const known = resumable(ledger, row)
    return attendBacklog(flags, (attendee) => resumeBacklog(ledger, known, attendee), { known })
  }
  const options = (): ReturnType<typeof resumeOf> => resumeOf(ledger, findRow(ledger, id))
  await attendOnward(ledger, row, options(), flags).catch((error) => {
    // A process in the background has nowhere to say that another came first, so that is asked again here.
    options()
    throw error
  })
}

async function resumeAmongOthers(ledger: Ledger, row: Row, flags: Flags, signal?: AbortSignal): Promise<Resumed> {
  const resumes = row.id
  try {
    const known = row.kind === "backlog" ? resumable(ledger, row) : undefined
    const options = known ? undefined : resumeOf(ledger, row)
    if (flags.detach) {
      const id = await startDetached(
        process.argv.slice(2).map((arg) => (arg === "--all" ? resumes : arg)),
        { known },
      )
      return { json: { id, resumes }, text: `${resumes} goes on${id === resumes ? "" : ` as ${id}`}.`, exitCode: 0 }
    }
    if (!options) {
      const ended = await resumeBacklog(ledger, known ?? row, attendeeOf(flags))
      const view = viewOf(ledger, ended)
      return {
        json: { ...view, resumes },
        text: describeBacklog(ledger, ended),
        exitCode: exitCodeOf({ outcome: view.outcome ?? "failed" }),
      }
    }
    const result = await runWithFlags(options, flags, signal, `${resumes}: `)
    const text = `${resumes} went on as ${result.id}. ${describeOutcome({ kind: "run", ...result })}. ${result.reason}`
    return { json: { ...jsonOf(result), resumes }, text, exitCode: exitCodeOf(result) }
  } catch (error) {
    return { json: { resumes, error: messageOf(error) }, text: messageOf(error), exitCode: 1 }
  }
}

async function resumeAll(ledger: Ledger, flags: Flags): Promise<void> {
  const started: Promise<Resumed>[] = []
  const signal = flags.detach ? undefined : stopSignal()
  if (signal) setMaxListeners(0, signal)
  for (const row of runsToResume(ledger)) {
    started.push(resumeAmongOthers(ledger, row, flags, signal))
    // Processes that start one at a time keep their order in the queue, and do not swamp the machine.
    if (flags.detach) await started.at(-1)
  }
  const all = await Promise.all(started)
  process.exitCode = all.find(({ exitCode }) => exitCode !== 0)?.exitCode ?? 0
  print(
    all.map(({ json }) => json),
    flags.json,
    () => plain(all.map(({ text }) => text).join("\n")) || "No run that has failed needs you.",
  )
}

async function resume(id: string | undefined, flags: Flags): Promise<void> {
  refuseIfUnattended("resume a run")
  if ((id === undefined) === !flags.all) throw new Error("Give either a run's id or --all.")
  const ledger = await currentLedger()
  await (id === undefined ? resumeAll(ledger, flags) : resumeOne(ledger, id, flags))
}

export function command(): Command {
  const command = new Command()
    .description(
      "Tries a run that has failed again, as a new run that goes on with its session, work, check and limits. Of a backlog, it goes on with all that is left.",
    )
    .argument("[id]", "a run's or a backlog's id, or the start of one")
    .option("--all", "every run that has failed and still needs you")
  return withRunFlags(command, "the run's own").addHelpText("after", `\n${EXIT_HELP}`).action(resume)
}
