import { briefTools, defineBuiltin, mergeHooks } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import { userWordsHooks } from "@agent-perks/opencode"
import { declaration } from "./declaration.ts"
import { transportOf } from "./send/transport.ts"
import { settingsSchema } from "./settings.ts"
import { sendEmailTool } from "./tool.ts"
import { guardSavedPrompts } from "./trust/approve.ts"

/** Gives every agent the `send_email` tool. The queue's worker is started separately, with `perks email worker`. */
export const Email: Plugin = defineBuiltin(declaration, async (context) => {
  const trust = { ...context, settings: context.config.section("email", settingsSchema, context.options) }
  // With no transport, all that the tool can do is tell a person how to set one up.
  if (context.run.unattended && !transportOf(trust.settings)) return {}
  return mergeHooks(
    userWordsHooks(context.opencode),
    { "tool.execute.before": guardSavedPrompts(trust) },
    briefTools({ send_email: sendEmailTool(trust) }),
  )
})
