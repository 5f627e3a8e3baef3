import { comparable, editedFiles } from "@agent-perks/builtin"
import { isWithin } from "@agent-perks/system"
import { inScheduler } from "./paths.ts"

/** Throws if a tool call would edit our files, which would set a gate with no consent, or change a job unattended. */
export function protectJobs(tool: string, args: unknown, directory: string): void {
  for (const file of editedFiles(tool, args, directory))
    if (isWithin(comparable(file), comparable(inScheduler())))
      throw new Error(`Not edited: ${file} belongs to the scheduler. Change a job with update_job.`)
}
