import type { PanelItem, PanelModule } from "@agent-perks/builtin"
import type { Env } from "@agent-perks/system"
import { describeSchedule } from "./cron.ts"
import { titleOf } from "./job.ts"
import { pauseJob, updateJob } from "./manage.ts"
import { openProject } from "./project.ts"
import { startNow } from "./start-now.ts"
import { readJob } from "./store.ts"
import { type JobRow, listJobs, whyCannotFire } from "./view.ts"

export const title = "Jobs"
export const whenEmpty = 'Schedule one in a project: `perks scheduler add --cron "0 3 * * *" --prompt "…"`'

async function toItem(env: Env, job: JobRow): Promise<PanelItem> {
  const { id, name, directory, status, next } = job
  const problem = (status === "stranded" || status === "overdue") && (await whyCannotFire(env, readJob(env, id)))
  const toggle = next ? { name: "pause", label: "Pause" } : { name: "resume", label: "Resume" }
  return {
    id,
    title: name,
    directory,
    status: status === "disabled" ? "paused" : status === "paused" ? "paused after failures" : status,
    isHealthy: ["scheduled", "running", "disabled"].includes(status),
    facts: [await describeSchedule(job), ...(next ? [`Next: ${next.slice(0, 16).replace("T", " ")}`] : [])],
    problem: [job.missed, problem].filter(Boolean).join(" ") || undefined,
    actions: [{ name: "run", label: "Run now" }, toggle].map((action) => ({ ...action, target: id })),
  }
}

export const list: PanelModule["list"] = async (env) => {
  const { jobs, unreadable } = await listJobs(env)
  return { items: await Promise.all(jobs.map((job) => toItem(env, job))), problems: unreadable }
}

export const act: PanelModule["act"] = async (env, { name, target }) => {
  const job = readJob(env, target)
  if (name === "run")
    return startNow(env, job).then(
      () => `"${titleOf(job)}" was asked to run. If it does not, its newest line says why.`,
    )
  if (name !== "pause" && name !== "resume") throw new Error(`A job has no action "${name}".`)
  if (name === "pause") return pauseJob(env, job.id).then(() => `"${titleOf(job)}" was paused.`)
  // The page's own environment may lack the keys that the job was saved with.
  const { problems } = await updateJob(
    await openProject(env, job.directory),
    job.id,
    { enabled: true },
    { keepEnvironment: true },
  )
  if (problems.length > 0)
    throw new Error(`"${titleOf(job)}" was resumed, but its runs would fail. ${problems.join(" ")}`)
  return `"${titleOf(job)}" was resumed.`
}
