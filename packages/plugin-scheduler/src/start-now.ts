import type { Env } from "@agent-perks/system"
import type { Job } from "./job.ts"
import { launch, writeLauncher } from "./launcher.ts"
import { recordIfKilled } from "./tick/tick.ts"
import { launcherProblem } from "./view.ts"

/** Starts a job in the background, as its timer would, and does not wait for it. */
export async function startNow(env: Env, stored: Job): Promise<void> {
  const { id, state } = await recordIfKilled(env, stored)
  if (state.running) throw new Error(`Job ${id} is already running, since ${state.running.since}.`)
  writeLauncher(env)
  const problem = await launcherProblem(env)
  if (problem) throw new Error(problem)
  launch(env, "run", id).unref()
}
