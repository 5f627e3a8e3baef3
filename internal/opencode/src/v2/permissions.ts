import type { Config } from "@agent-perks/core"
import { isObject, messageOf } from "@agent-perks/system"
import { CONSENT_PREFIX } from "../ask-person.ts"
import { actionFor, askHookInput, DENIED_BY_PLUGIN, type PermissionRule, rulesFor } from "../permissions.ts"
import type { Bridge } from "./bridge.ts"
import { permissionRequest } from "./events.ts"
import { ourName } from "./names.ts"

/** Reads the `permission` key of OpenCode 1's config, or of one of its agents. */
export function rulesInConfig(permission: unknown): PermissionRule[] {
  const entries = (value: unknown): [string, unknown][] =>
    isObject(value) ? Object.entries(value) : value ? [["*", value]] : []
  return entries(permission).flatMap(([name, patterns]) =>
    entries(patterns).map(([pattern, action]) => ({ permission: name, pattern, action }) as PermissionRule),
  )
}

/** Forces the prompts for consent, applies the rules that `config` hooks have set, and calls `permission.ask`. */
export async function bridgePermissions(bridge: Bridge, config: () => Config): Promise<void> {
  await bridge.ctx.permission.hook("evaluate", async (event) => {
    if (event.action.startsWith(CONSENT_PREFIX)) {
      event.effect = "ask"
      return
    }
    const rules = rulesFor(rulesInConfig(config().permission), ourName(event.action))
    // A hook cannot see the user's own rules here, so it may only tighten them.
    const actions = [event.effect, ...event.resources.map((resource) => actionFor(rules, resource))]
    event.effect = actions.includes("deny") ? "deny" : actions.includes("ask") ? "ask" : event.effect
    if (event.effect !== "ask") return
    try {
      const input = askHookInput(permissionRequest(event) as never)
      event.effect = (await bridge.trigger("permission.ask", input, { status: "ask" })).status
      if (event.effect === "deny") event.message = DENIED_BY_PLUGIN
    } catch (error) {
      Object.assign(event, { effect: "deny", message: messageOf(error) })
    }
  })
}
