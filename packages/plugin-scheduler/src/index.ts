import { defineBuiltin, refuseEdits } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import { foldPath, isWithin, realTarget } from "@agent-perks/system"
import { declaration } from "./declaration.ts"
import { refreshLauncher } from "./launcher.ts"
import { schedulerPath } from "./paths.ts"
import { settingsSchema } from "./settings.ts"
import { schedulerTools } from "./tools.ts"

export const Scheduler: Plugin = defineBuiltin(declaration, async (context) => {
  const { config, options, directory } = context
  const { env } = config
  const settings = config.section("scheduler", settingsSchema, options)
  if (!context.run.unattended) refreshLauncher(env)
  const isOwn = (path: string): boolean => isWithin(path, foldPath(realTarget(schedulerPath(env))))
  return {
    ...refuseEdits(directory, isOwn, "belongs to the scheduler. Change a job with update_job."),
    ...schedulerTools({ directory, settings, env, config }, context),
  }
})
