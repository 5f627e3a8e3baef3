import type { Hooks } from "@agent-perks/core"
import { HOOK_NAMES } from "@agent-perks/core/dispatcher"

type Handler = (input: unknown, output: unknown) => Promise<void>

/**
 * Joins the parts of one plugin. Each hook runs in the order given, and a throw stops the rest. Events reach all at once.
 *
 * @example
 * return mergeHooks(commandHooks(input, { … }), consent.hooks, { tool: { … } })
 */
export function mergeHooks(...parts: Hooks[]): Hooks {
  const merged: Hooks = Object.assign({}, ...parts, { tool: Object.assign({}, ...parts.map(({ tool }) => tool)) })
  for (const name of HOOK_NAMES) {
    const handlers = parts.flatMap((part) => (part[name] as Handler | undefined) ?? [])
    if (handlers.length < 2) continue
    const joined: Handler = async (input, output) => {
      if (name === "event") await Promise.all(handlers.map((handler) => handler(input, output)))
      else for (const handler of handlers) await handler(input, output)
    }
    Object.assign(merged, { [name]: joined })
  }
  return merged
}
