import type { Checks, Finding } from "@agent-perks/config"
import { chooseBackend } from "./backends/index.ts"
import { settingsSchema } from "./settings.ts"
import { readJob } from "./store.ts"
import { launcherFault, listJobs, obstacleTo } from "./view.ts"

export const checks: Checks = async (config, options) => {
  const backend = await chooseBackend(config.section("scheduler", settingsSchema, options).backend)
  const { jobs, unreadable } = await listJobs(config.directory)
  const findings: Finding[] = [
    { level: "ok", message: `Scheduler is on, with ${jobs.length} scheduled here. New jobs are woken by ${backend}` },
    ...unreadable.map((message): Finding => ({ level: "error", message, fix: "Mend the file, or remove the job" })),
  ]
  const fault = jobs.length > 0 && (await launcherFault())
  if (fault) findings.push({ level: "error", message: fault, fix: "Run: perks scheduler list" })
  for (const { id, name, status } of jobs) {
    const job = readJob(id)
    const obstacle = job.enabled && (await obstacleTo(job))
    const fix = `See: perks scheduler show ${id}`
    if (obstacle) findings.push({ level: "error", message: `Job "${name}": ${obstacle}`, fix })
    else if (["failing", "overdue", "paused"].includes(status))
      findings.push({ level: "warning", message: `Job "${name}" is ${status}`, fix })
  }
  return findings
}
