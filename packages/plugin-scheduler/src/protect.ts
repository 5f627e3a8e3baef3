import { comparable, editedFiles } from "@agent-perks/builtin"
import { type Env, isWithin } from "@agent-perks/system"
import { schedulerPath } from "./paths.ts"

/** Throws if a tool call would edit our files, which would set a gate with no consent, or change a job unattended. */
export function protectJobs(env: Env, tool: string, args: unknown, directory: string): void {
  for (const file of editedFiles(tool, args, directory))
    if (isWithin(comparable(file), comparable(schedulerPath(env))))
      throw new Error(`Not edited: ${file} belongs to the scheduler. Change a job with update_job.`)
}
