// Runs inside OpenCode 2.

import { pluginFunctions, pluginModule } from "@agent-perks/opencode"

/** A module's own entry for OpenCode 2 if it has one, or else its plugin functions behind Perks' adapter. */
export function filePlugin(id: string, module: { default?: { setup?: unknown } }): object {
  if (module.default?.setup) return module.default
  const plugins = pluginFunctions(module).map(([, plugin]) => pluginModule(id, plugin))
  async function setup(context: object): Promise<() => Promise<unknown>> {
    const cleanUps: unknown[] = []
    for (const plugin of plugins) cleanUps.push(await plugin.setup(context))
    return () => Promise.all(cleanUps.map((cleanUp) => typeof cleanUp === "function" && cleanUp()))
  }
  return { id, setup }
}
