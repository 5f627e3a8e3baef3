import { createConsent, defineBuiltin, isUnattended } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import { refreshLauncher } from "./launcher.ts"
import { protectJobs } from "./protect.ts"
import { settingsSchema } from "./settings.ts"
import { schedulerTools } from "./tools.ts"

export const Scheduler: Plugin = defineBuiltin({
  perk: "scheduler",
  async start(context) {
    const { config, options, directory } = context
    const settings = config.section("scheduler", settingsSchema, options)
    const consent = createConsent(context)
    if (!isUnattended(directory)) refreshLauncher()
    return {
      ...consent.hooks,
      tool: schedulerTools({ directory, settings }, consent),
      "tool.execute.before": async ({ tool }, { args }) => protectJobs(tool, args, directory),
    }
  },
})
