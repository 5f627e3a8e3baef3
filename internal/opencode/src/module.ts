// What the module of a plugin exports, for each line of OpenCode.

import type { Plugin } from "@agent-perks/core"
import { isObject, messageOf } from "@agent-perks/system"
import type { Context } from "./v2/host.ts"

export interface PluginModule {
  id: string
  /** OpenCode 1 calls this. */
  server: Plugin
  /** OpenCode 2 calls this. */
  setup(context: object): Promise<unknown>
}

/**
 * The default export of a package's `module.ts`, which OpenCode 2 loads through `exports`. OpenCode 1 loads `index.ts` through
 * `main`. That file has no default export, because OpenCode 1 would then ignore the hub's spare exports, and would call a
 * plugin too late for it to find the permission service. On OpenCode 2, `all` of its functions are started.
 */
export function pluginModule(id: string, server: Plugin, all: Plugin[] = [server]): PluginModule {
  async function setup(context: object): Promise<unknown> {
    // OpenCode 1 calls `setup` too, with a context that has no sessions.
    if (!("session" in context)) return undefined
    const ctx = context as Context
    try {
      return await (await import("./v2/adapter.ts")).adapt(ctx, all)
    } catch (error) {
      // OpenCode 2 would go on without a plugin whose `setup` throws, and without any of its hooks.
      await ctx.session.hook("model.request", () => {
        throw new Error(
          `Perks stopped this request. ${id} cannot run on OpenCode ${ctx.app.version}: ${messageOf(error)}`,
        )
      })
      return undefined
    }
  }
  return { id, server, setup }
}

/** The plugin functions of a module, each once. If the default export is `{ server }`, the other exports are ignored. */
export function pluginFunctions(module: object): [exportName: string, Plugin][] {
  const serverOf = (value: unknown): unknown => (isObject(value) ? value.server : value)
  const { default: main } = module as { default?: unknown }
  const alone = isObject(main) && typeof main.server === "function"
  const found = new Map<unknown, string>()
  for (const [name, value] of alone ? [["default", main] as const] : Object.entries(module)) {
    const plugin = serverOf(value)
    if (typeof plugin === "function" && !found.has(plugin)) found.set(plugin, name)
  }
  if (found.size === 0)
    throw new Error("it exports no function. Export one, as in: export const MyPlugin = async () => ({})")
  return [...found].map(([plugin, name]) => [name, plugin as Plugin])
}
