import { defineBuiltin, mergeHooks } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import { type TextHook, userWordsHooks } from "@agent-perks/opencode"
import { declaration } from "./declaration.ts"
import { createGuard } from "./guard.ts"
import { inboundHooks } from "./inbound/hooks.ts"
import { loadSettings } from "./load-settings.ts"
import { hideBody } from "./outbound/hide-body.ts"
import { outboundHooks } from "./outbound/hooks.ts"
import { createRedactor } from "./redactor.ts"

/** Replaces secrets with placeholders in all that a model is sent, and puts them back in what it answers. */
export const VibeGuard: Plugin = defineBuiltin(declaration, async (context) => {
  const { settings, file } = loadSettings(context.config, context.options)
  if (!settings.enabled) {
    context.opencode.log("warn", `VibeGuard is off: "enabled" is false in ${file ?? "its settings"}`)
    return {}
  }
  const guard = await createGuard(context, settings)
  const { sessions } = guard
  const requests = context.opencode.onModelRequest({ name: "VibeGuard", check: hideBody(guard) })
  const redactor = createRedactor(guard, context.options)
  const { registry } = context
  registry.redactor = redactor
  const unmaskPushes = await context.opencode.maskPushes?.(redactor.mask)
  const inbound = inboundHooks(guard)
  const restore: TextHook | undefined = inbound["experimental.text.complete"]
  if (restore) restore.changesFrom = settings.placeholder_prefix
  guard.debug(`on, with ${file ?? "no config file"}`)

  return {
    ...mergeHooks(guard.tools.hooks, outboundHooks(guard), requests, inbound, userWordsHooks(context.opencode)),
    async event({ event }) {
      if (event.type === "session.created") sessions.created(event.properties.info.id, event.properties.info.parentID)
      if (event.type === "session.deleted") await sessions.deleted(event.properties.info.id)
      if (event.type !== "session.idle") return
      guard.keepHidden.delete(event.properties.sessionID)
      await sessions.idle(event.properties.sessionID)
    },
    async dispose() {
      await requests.dispose?.()
      await unmaskPushes?.()
      // After a reload, `registry.redactor` may already belong to the new instance.
      if (registry.redactor === redactor) delete registry.redactor
      await sessions.close()
    },
  }
})
