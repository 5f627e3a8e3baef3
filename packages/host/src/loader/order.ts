import type { HookName, Hooks, NamedHooks } from "@agent-perks/core"
import { HOOK_NAMES } from "@agent-perks/core/dispatcher"
import { withDeadline } from "@agent-perks/system"
import type { LoadedPlugin } from "./load.ts"

type Handler = (...args: unknown[]) => unknown

/** OpenCode waits for these hooks when it starts and stops, so they get a time limit. */
const BOUNDED: readonly HookName[] = ["config", "dispose"]

/** The order in which hooks run: load order, except for builtins that wrap the others. The first of those is outermost. */
export function dispatchOrder(plugins: LoadedPlugin[], timeoutMs: number): NamedHooks[] {
  const [first, middle, last]: [NamedHooks[], NamedHooks[], NamedHooks[]] = [[], [], []]
  for (const plugin of plugins) {
    const outermost = plugin.kind === "builtin" ? plugin.builtin.outermost : undefined
    for (const hook of HOOK_NAMES) {
      const ownHandler = (plugin.hooks[hook] as Handler | undefined)?.bind?.(plugin.hooks)
      if (!ownHandler) continue
      // A builtin that has been stopped has removed its hooks, so each call looks whether the hook is still there.
      const bound: Handler =
        plugin.kind === "builtin" ? (input, output) => plugin.hooks[hook] && ownHandler(input, output) : ownHandler
      const handler: Handler = BOUNDED.includes(hook)
        ? (input) => withDeadline(bound(input), timeoutMs, `it did not finish within ${timeoutMs / 1000} s`)
        : bound
      const place = outermost ? (outermost.includes(hook) ? first : last) : middle
      place.push({ name: plugin.name, hooks: { [hook]: handler } as Hooks })
    }
  }
  return [...first, ...middle, ...last.reverse()]
}
