import { type Env, makePrivateFolder, messageOf } from "@agent-perks/system"
import { backends, daemonIsRunning } from "./backends/index.ts"
import { schedulerPath } from "./paths.ts"
import { changeJob, readJobs } from "./store.ts"

/** Pauses every job and removes every timer. The jobs stay stored, so that they can be resumed after a new install. */
export async function uninstall(env: Env): Promise<{ done: string[]; problems: string[] }> {
  const [done, problems]: [string[], string[]] = [[], []]
  const enabled = readJobs(env).jobs.filter((job) => job.enabled)
  for (const { id } of enabled)
    await changeJob(env, id, (job) => {
      job.enabled = false
      job.state.paused = "Perks was uninstalled."
    })
  if (enabled.length > 0)
    done.push(
      `Paused the jobs ${enabled.map(({ id }) => id).join(", ")}. After a new install: perks scheduler update <id> --enable`,
    )

  for (const [name, backend] of Object.entries(backends)) {
    try {
      for (const id of backend.installed(env)) {
        makePrivateFolder(schedulerPath(env))
        await backend.remove(env, id)
        done.push(`Removed the ${name} timer of job ${id}.`)
      }
    } catch (error) {
      problems.push(`The ${name} timers may be left: ${messageOf(error)}`)
    }
  }
  if (enabled.length > 0 && daemonIsRunning(env)) problems.push("The scheduler's daemon is still running. Stop it.")
  return { done, problems }
}
