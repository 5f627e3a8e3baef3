// OpenCode 2 does not say where a tool comes from. So a tool counts as OpenCode's own unless something shows that it is not.

import { BUILTINS, HUB_PACKAGE } from "@agent-perks/config"
import { HOST_TOOLS, isMcpTool, isOwnSchema } from "../tools.ts"
import type { ToolWatch } from "../types.ts"
import type { Bridge } from "./bridge.ts"
import type { ListedTool } from "./host.ts"
import { PRIVATE_PLUGIN_ID } from "./loading.ts"
import { offeredName, ourName } from "./names.ts"

const OUR_PLUGINS = [HUB_PACKAGE, PRIVATE_PLUGIN_ID, ...BUILTINS.map(({ module }) => module)]

/** Makes the test for a tool in OpenCode's list. OpenCode lists its plugins only once all of them have been set up. */
async function unknownTest({ ctx, shared }: Bridge): Promise<(tool: ListedTool) => boolean> {
  const servers = (await ctx.mcp.list()).data.map(({ name }) => name)
  const hasOtherPlugins = (await ctx.plugin.list()).data.some(
    ({ id = "", source, state }) => source.type !== "builtin" && state.status === "active" && !OUR_PLUGINS.includes(id),
  )
  return function isUnknown({ id, input, options }) {
    if (HOST_TOOLS.includes(id) || shared.pluginTools.has(id)) return false
    return isOwnSchema(input) || options?.namespace === "opencode" || !(hasOtherPlugins || isMcpTool(id, servers))
  }
}

export function watchTools(bridge: Bridge): ToolWatch {
  const { ctx, shared } = bridge
  async function isUnknown(name: string): Promise<boolean> {
    if (HOST_TOOLS.includes(name) || shared.pluginTools.has(offeredName(name))) return false
    const listed = (await ctx.tool.list()).find(({ id }) => id === name)
    return !listed || (await unknownTest(bridge))(listed)
  }

  return {
    hooks: {},
    isUnknown,
    withhold(keep) {
      // A tool that is removed from the list is gone from the catalog of `execute` too.
      bridge.beforeFirstPrompt(async () => {
        const isUnknownHere = await unknownTest(bridge)
        await ctx.tool.transform((editor) => {
          for (const tool of editor.list()) if (isUnknownHere(tool) && !keep(tool.id)) editor.remove(tool.id)
        })
      })
      // A request also has tools that are in no list, as `execute` is.
      void ctx.session.hook("context", async ({ tools = {} }) => {
        for (const name of Object.keys(tools)) if ((await isUnknown(ourName(name))) && !keep(name)) delete tools[name]
      })
      return {}
    },
  }
}
