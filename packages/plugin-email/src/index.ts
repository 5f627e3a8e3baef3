import { createConsent, defineBuiltin, mergeHooks, userWordsHooks } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import { settingsSchema } from "./settings.ts"
import { sendEmailTool } from "./tool.ts"
import { guardJobs } from "./trust/approve.ts"

/** Gives every agent the `send_email` tool. The queue's worker is started separately, with `perks email worker`. */
export const Email: Plugin = defineBuiltin({
  perk: "email",
  async start({ client, config, directory, options }) {
    const consent = createConsent({ client, directory })
    const trust = { client, directory, consent, settings: config.section("email", settingsSchema, options) }
    return mergeHooks(consent.hooks, userWordsHooks({ client }), {
      "tool.execute.before": guardJobs(trust),
      tool: { send_email: sendEmailTool(trust) },
    })
  },
})
