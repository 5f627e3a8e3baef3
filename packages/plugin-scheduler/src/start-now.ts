import type { Env } from "@agent-perks/system"
import { type Job, titleOf } from "./job.ts"
import { launch, writeLauncher } from "./launcher.ts"
import { countIfKilled } from "./tick/tick.ts"
import { launcherProblem } from "./view.ts"
import { localTime } from "./zone.ts"

/** Starts a job in the background, as its timer would, and does not wait for it. */
export async function startNow(env: Env, stored: Job): Promise<void> {
  const { id, state } = await countIfKilled(env, stored)
  if (state.tick)
    throw new Error(
      `"${titleOf(stored)}" is already running, since ${localTime(stored.timezone, Date.parse(state.tick.since))}.`,
    )
  writeLauncher(env)
  const problem = await launcherProblem(env)
  if (problem) throw new Error(problem)
  launch(env, "run", id).unref()
}
