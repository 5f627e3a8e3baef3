import { runContext } from "@agent-perks/builtin"
import { print, stopSignal } from "@agent-perks/system/cli"
import { integerFlag } from "@agent-perks/system/flags"
import { Command, Option } from "commander"
import { runDaemon } from "./daemon.ts"
import { changesFromFlags, type Flags, withJobFlags } from "./flags.ts"
import { refreshLauncher } from "./launcher.ts"
import { buildDefinition, createJob, deleteJob, refuseUnattended, updateJob } from "./manage.ts"
import { openProject } from "./project.ts"
import { renderJob, renderList } from "./render.ts"
import { findInProject, locateJob, readJob } from "./store.ts"
import { tickCommand } from "./tick-command.ts"
import { hasOrphanedLog, listJobs, readLog, viewJob } from "./view.ts"

const EXAMPLES = `
Examples:
  perks scheduler add --cron "0 9 * * 1-5" --prompt "Run npm test and report what fails"
  perks scheduler add --cron "*/10 * * * *" --gate "grep -l urgent inbox/*" --prompt "Answer these"`

const { env } = process

/** An id works from any folder, and a name within its project. */
const find = (reference: string): string =>
  locateJob(env, reference) ? reference : findInProject(env, process.cwd(), reference)

/** A job whose file was deleted still has a log, and may have a timer. */
const findIncludingDeleted = (reference: string): string =>
  hasOrphanedLog(env, reference) ? reference : find(reference)

async function add(flags: Flags): Promise<void> {
  const project = await openProject(env)
  if (project.off) throw new Error("perks.scheduler is false here, so no job would run. Switch it on first.")
  print(await createJob(project, buildDefinition(project, changesFromFlags(flags))), flags.json, renderJob)
}

async function update(reference: string, flags: Flags): Promise<void> {
  const { id, directory } = readJob(env, find(reference))
  print(await updateJob(await openProject(env, directory), id, changesFromFlags(flags)), flags.json, renderJob)
}

async function remove(reference: string, { json }: Flags): Promise<void> {
  const id = findIncludingDeleted(reference)
  await deleteJob(await openProject(env), id)
  print({ id, deleted: true }, json, () => `Job ${id} is removed. Its log stays: perks scheduler logs ${id}`)
}

async function logs(reference: string, { lines, json }: { lines: number; json?: boolean }): Promise<void> {
  const id = findIncludingDeleted(reference)
  const text = lines >= 1 ? await readLog(env, id, lines) : ""
  print({ id, lines: text ? text.split("\n") : [] }, json, () => text)
}

export function command(): Command {
  const program = new Command()
    .description("Runs jobs and routines on a cron schedule")
    .addHelpText("after", EXAMPLES)
    .hook("preAction", () => (runContext(env).unattended ? undefined : refreshLauncher(env)))
  const onJob = (name: string, description: string): Command =>
    program.command(name).description(description).argument("<job>", "its id or name")
  const JSON_FLAG = ["--json", "print JSON"] as const

  withJobFlags(program.command("add").description("schedule a job or a routine in this project"), true).action(add)
  program
    .command("list")
    .description("list this project's jobs")
    .option("--all", "list the jobs of every project")
    .option(...JSON_FLAG)
    .action(async ({ all, json }) =>
      print(await listJobs(env, all ? undefined : process.cwd()), json, (list) => renderList(list, all)),
    )
  onJob("show", "show a job, its recent outcomes, and whether it can fire")
    .option(...JSON_FLAG)
    .action(async (job, { json }) => print(await viewJob(env, readJob(env, find(job))), json, renderJob))
  withJobFlags(onJob("update", 'change a job, and install it again; "" clears a value'), false)
    .option("--no-once", "keep the job after a success")
    .addOption(new Option("--enable", "resume it").conflicts("disable"))
    .option("--disable", "pause it")
    .action(update)
  onJob("remove", "delete a job and its timer")
    .option(...JSON_FLAG)
    .action(remove)
  onJob("run", "run a job now, and wait for it")
    .option("--test", "skip the gate, and leave the cursor and the notes unchanged")
    .option(...JSON_FLAG)
    .action((job, { test, json }) => tickCommand(env, find(job), test ? "test" : "manual", json))
  onJob("logs", "show the end of a job's log")
    .option("-n, --lines <count>", "how many lines", integerFlag(0), 50)
    .option(...JSON_FLAG)
    .action(logs)
  onJob("tick", "run a job if it is due; this is what the system's timer calls")
    .option(...JSON_FLAG)
    .action((job, { json }) => tickCommand(env, find(job), "slot", json))
  program
    .command("daemon")
    .description("fire all jobs from this process, where the system has no scheduler")
    .action(() => {
      refuseUnattended(env)
      return runDaemon(env, stopSignal(), console.log)
    })
  return program
}
