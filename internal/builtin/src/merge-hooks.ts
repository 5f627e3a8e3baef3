import type { Hooks } from "@agent-perks/core"
import { HOOK_NAMES, HOOK_POLICY } from "@agent-perks/core/dispatcher"

type Handler = (input: unknown, output: unknown) => Promise<void>

function inOrder(handlers: Handler[]): Handler {
  return async function joinedGate(input, output) {
    for (const handler of handlers) await handler(input, output)
  }
}

/** A throw skips no other handler. It is passed on afterwards, for the host to report. */
function allAtOnce(handlers: Handler[]): Handler {
  return async function joinedObserver(input, output) {
    const results = await Promise.allSettled(handlers.map(async (handler) => handler(input, output)))
    for (const result of results) if (result.status === "rejected") throw result.reason
  }
}

/**
 * Joins the parts of one plugin. Each hook follows its entry in `HOOK_POLICY`.
 *
 * @example
 * return mergeHooks(opencode.commandHooks({ … }), driver.hooks, { tool: { … } })
 */
export function mergeHooks(...parts: Hooks[]): Hooks {
  const merged: Hooks = Object.assign({}, ...parts)
  if (parts.filter(({ tool }) => tool).length > 1) merged.tool = Object.assign({}, ...parts.map(({ tool }) => tool))
  for (const name of HOOK_NAMES) {
    const handlers = parts.flatMap((part) => (part[name] as Handler | undefined) ?? [])
    if (handlers.length > 1)
      Object.assign(merged, { [name]: (HOOK_POLICY[name] === "block" ? inOrder : allAtOnce)(handlers) })
  }
  return merged
}
