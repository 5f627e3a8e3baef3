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
    const { env } = config
    const settings = config.section("scheduler", settingsSchema, options)
    const consent = createConsent(context)
    if (!isUnattended(directory)) refreshLauncher(env)
    return {
      ...consent.hooks,
      tool: schedulerTools({ directory, settings, env }, consent),
      "tool.execute.before": async ({ tool }, { args }) => protectJobs(env, tool, args, directory),
    }
  },
})
