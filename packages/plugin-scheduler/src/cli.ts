import { isUnattended } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import { findListing } from "@agent-perks/outcomes/alerts"
import { print } from "@agent-perks/system/cli"
import { Command, Option } from "commander"
import { runDaemon } from "./daemon.ts"
import { changesOf, type Flags, number, withJobFlags } from "./flags.ts"
import { refreshLauncher } from "./launcher.ts"
import { createJob, define, deleteJob, type Project, refuseUnattended, updateJob } from "./manage.ts"
import { renderJob, renderList } from "./render.ts"
import { settingsSchema } from "./settings.ts"
import { findInProject, locateJob, readJob } from "./store.ts"
import { leftLog, listJobs, readLog, viewJob } from "./view.ts"
import { stopSignal, wake } from "./wake.ts"

const EXAMPLES = `
Examples:
  perks scheduler add --cron "0 9 * * 1-5" --prompt "Run npm test and report what fails"
  perks scheduler add --cron "*/10 * * * *" --gate "grep -l urgent inbox/*" --prompt "Answer these"`

/** An id works from any folder, and a name within its project. */
const find = (reference: string): string => (locateJob(reference) ? reference : findInProject(process.cwd(), reference))

/** A job whose file was deleted still has a log, and may have a timer. */
const findEvenIfGone = (reference: string): string => (leftLog(reference) ? reference : find(reference))

async function openProject(directory = process.cwd()): Promise<Project & { off: boolean }> {
  refuseUnattended(directory)
  const config = await loadConfig({ directory })
  const settings = config.section("scheduler", settingsSchema, findListing(config, "plugin-scheduler")?.options)
  return { directory, settings, off: config.perks.get("scheduler")?.on === false }
}

async function add(flags: Flags): Promise<void> {
  const project = await openProject()
  if (project.off) throw new Error("perks.scheduler is false here, so no job would run. Switch it on first.")
  print(await createJob(project, define(project.settings, changesOf(flags))), flags.json, renderJob)
}

async function update(reference: string, flags: Flags): Promise<void> {
  const { id, directory } = readJob(find(reference))
  print(await updateJob(await openProject(directory), id, changesOf(flags)), flags.json, renderJob)
}

async function remove(reference: string, { json }: Flags): Promise<void> {
  const id = findEvenIfGone(reference)
  await deleteJob(await openProject(), id)
  print({ id, deleted: true }, json, () => `Job ${id} is removed. Its log stays: perks scheduler logs ${id}`)
}

async function logs(reference: string, { lines, json }: { lines: number; json?: boolean }): Promise<void> {
  const id = findEvenIfGone(reference)
  const text = lines >= 1 ? await readLog(id, lines) : ""
  print({ id, lines: text ? text.split("\n") : [] }, json, () => text)
}

export function command(): Command {
  const program = new Command()
    .description("Runs jobs and routines on a cron schedule")
    .addHelpText("after", EXAMPLES)
    .hook("preAction", () => (isUnattended(process.cwd()) ? undefined : refreshLauncher()))
  const onJob = (name: string, description: string): Command =>
    program.command(name).description(description).argument("<job>", "its id or name")
  const JSON_FLAG = ["--json", "print JSON"] as const

  withJobFlags(program.command("add").description("schedule a job or a routine in this project"), true).action(add)
  program
    .command("list")
    .description("list this project's jobs")
    .option("--all", "those of every project")
    .option(...JSON_FLAG)
    .action(async ({ all, json }) =>
      print(await listJobs(all ? undefined : process.cwd()), json, (list) => renderList(list, all)),
    )
  onJob("show", "show a job, its recent outcomes, and whether it can fire")
    .option(...JSON_FLAG)
    .action(async (job, { json }) => print(await viewJob(readJob(find(job))), json, renderJob))
  withJobFlags(onJob("update", 'change a job, and install it again; "" takes a value away'), false)
    .option("--no-once", "keep the job after a success")
    .addOption(new Option("--enable", "resume it").conflicts("disable"))
    .option("--disable", "pause it")
    .action(update)
  onJob("remove", "delete a job and its timer")
    .option(...JSON_FLAG)
    .action(remove)
  onJob("run", "run a job now, and wait for it")
    .option("--test", "pass the gate by, and leave the cursor and the notes as they are")
    .option(...JSON_FLAG)
    .action((job, { test, json }) => wake(find(job), test ? "test" : "manual", json))
  onJob("logs", "show the end of a job's log")
    .option("-n, --lines <count>", "how many lines", number, 50)
    .option(...JSON_FLAG)
    .action(logs)
  onJob("tick", "run a job if it is due; this is what the system's timer calls")
    .option(...JSON_FLAG)
    .action((job, { json }) => wake(find(job), "slot", json))
  program
    .command("daemon")
    .description("wake all jobs from this process, where the system has no scheduler")
    .action(() => {
      refuseUnattended(process.cwd())
      return runDaemon(stopSignal(), console.log)
    })
  return program
}
