import type { Plugin } from "@agent-perks/core"
import { createConsent, defineBuiltin } from "@agent-perks/core/session"
import { settingsSchema } from "./settings.ts"
import { sendEmailTool } from "./tool.ts"
import { guardJobs } from "./trust/approve.ts"
import { markExpansions } from "./trust/user-words.ts"

/** Gives every agent `send_email`. It starts no worker: that is `perks email worker`. */
export const Email: Plugin = defineBuiltin({
  perk: "email",
  async start({ client, config, directory, options }) {
    const consent = createConsent({ client, directory })
    const trust = { client, consent, settings: config.section("email", settingsSchema, options) }
    return {
      ...consent.hooks,
      "command.execute.before": markExpansions,
      "tool.execute.before": guardJobs(trust),
      tool: { send_email: sendEmailTool(directory, trust) },
    }
  },
})
