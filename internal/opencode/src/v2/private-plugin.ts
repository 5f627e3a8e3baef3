import type { Plugin, PluginOptions } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import { importBundled } from "@agent-perks/system/bundle"
import { pluginFunctions } from "../module.ts"
import { adapt } from "./adapter.ts"
import type { Context } from "./host.ts"
import { PRIVATE_PLUGIN_ID } from "./loading.ts"
import { sharedIn } from "./shared.ts"

export interface PrivatePlugin {
  url: string
  options?: PluginOptions
  /** Set for the user's own listing, which a hub that is already running has taken on. */
  unlessHub?: boolean
}

/** The one plugin that a runner adds to OpenCode 2. It loads the modules that would each be listed in OpenCode 1. */
export function privatePlugin(wanted: PrivatePlugin[]): { id: string; setup(ctx: Context): Promise<unknown> } {
  return {
    id: PRIVATE_PLUGIN_ID,
    async setup(ctx) {
      const { hasHub, failures } = sharedIn(ctx.location.directory)
      const plugins: Plugin[] = []
      for (const { url, options, unlessHub } of wanted) {
        if (unlessHub && hasHub) continue
        try {
          for (const [, start] of pluginFunctions(await importBundled(url)))
            plugins.push((input) => start(input, options))
        } catch (error) {
          failures.push(`Failed to load plugin ${url}: ${messageOf(error)}`)
        }
      }
      return adapt(ctx, plugins)
    },
  }
}
