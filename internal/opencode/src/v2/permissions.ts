import type { Config } from "@agent-perks/core"
import { isObject, messageOf } from "@agent-perks/system"
import { CONSENT_PREFIX } from "../ask-person.ts"
import { actionFor, askHookInput, DENIED_BY_PLUGIN, type PermissionRule, rulesFor } from "../permissions.ts"
import { EDITING_TOOLS, TOOLS } from "../tools.ts"
import type { Bridge } from "./bridge.ts"
import { permissionRequest } from "./events.ts"
import { ourName } from "./names.ts"

/** Reads the `permission` key of OpenCode 1's config, or of one of its agents. */
function rulesInConfig(permission: unknown): PermissionRule[] {
  const entries = (value: unknown): [string, unknown][] =>
    isObject(value) ? Object.entries(value) : value ? [["*", value]] : []
  return entries(permission).flatMap(([name, patterns]) =>
    entries(patterns).map(([pattern, action]) => ({ permission: name, pattern, action }) as PermissionRule),
  )
}

/** The rules of OpenCode 1's config, or of one of its agents. The older key `tools` can only switch tools off. */
export function rulesOf({
  permission,
  tools,
}: {
  permission?: unknown
  tools?: Record<string, boolean>
}): PermissionRule[] {
  const switches = Object.entries(tools ?? {}).flatMap(([tool, on]) =>
    on ? [] : [[EDITING_TOOLS.has(tool) ? TOOLS.edit : tool, "deny"]],
  )
  return [...rulesInConfig(Object.fromEntries(switches)), ...rulesInConfig(permission)]
}

/** The rules of a config that hold for one agent. */
export const rulesOfAgent = (config: Config, agent: string): PermissionRule[] => [
  ...rulesOf(config),
  ...rulesOf(config.agent?.[agent] ?? {}),
]

/** Forces the prompts for consent, applies the rules that `config` hooks have set, and calls `permission.ask`. */
export async function bridgePermissions(bridge: Bridge, config: () => Config): Promise<void> {
  await bridge.ctx.permission.hook("evaluate", async (event) => {
    if (event.action.startsWith(CONSENT_PREFIX)) {
      event.effect = "ask"
      return
    }
    const rules = rulesFor(rulesOfAgent(config(), event.agent ?? ""), ourName(event.action))
    // OpenCode has applied the user's own rules, which a hook may only tighten.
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
