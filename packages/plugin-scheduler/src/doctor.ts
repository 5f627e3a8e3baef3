import { join } from "node:path"
import type { Checks, Finding } from "@agent-perks/config"
import { projectRoot, type Recommend, readText } from "@agent-perks/config"
import { listFolder } from "@agent-perks/system"
import { chooseBackend } from "./backends/index.ts"
import { settingsSchema } from "./settings.ts"
import { readJob } from "./store.ts"
import { launcherProblem, listJobs, whyCannotFire } from "./view.ts"

export const checks: Checks = async (config, options) => {
  const { env } = config
  const backend = await chooseBackend(env, config.section("scheduler", settingsSchema, options).backend)
  const { jobs, unreadable } = await listJobs(env, config.directory)
  const findings: Finding[] = [
    { level: "ok", message: `Scheduler is on, with ${jobs.length} scheduled here. New jobs use ${backend}` },
    ...unreadable.map((message): Finding => ({ level: "error", message, fix: "Fix the file, or remove the job" })),
  ]
  const launcherError = jobs.length > 0 && (await launcherProblem(env))
  if (launcherError) findings.push({ level: "error", message: launcherError, fix: "Run: perks scheduler list" })
  for (const { id, name, status } of jobs) {
    const job = readJob(env, id)
    const problem = job.enabled && (await whyCannotFire(env, job))
    const fix = `See: perks scheduler show ${id}`
    if (problem) findings.push({ level: "error", message: `Job "${name}": ${problem}`, fix })
    else if (["failing", "overdue", "paused"].includes(status))
      findings.push({ level: "warning", message: `Job "${name}" is ${status}`, fix })
  }
  return findings
}

export const recommend: Recommend = async (config) => {
  const workflows = join(projectRoot(config), ".github", "workflows")
  const timed = listFolder(workflows).find(
    (name) => /\.ya?ml$/.test(name) && /^\s*-\s*cron:/m.test(readText(join(workflows, name), true) ?? ""),
  )
  return timed && `.github/workflows/${timed} runs on a timer, so there is recurring work here`
}
