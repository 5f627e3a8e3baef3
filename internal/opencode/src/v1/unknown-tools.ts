import { BUILTIN_TOOLS } from "@agent-perks/config"
import { HOST_TOOLS, isMcpTool, isOwnSchema } from "../tools.ts"
import type { ToolWatch } from "../types.ts"
import type { CallRoute } from "./api.ts"

/** Before each request, OpenCode 1 shows `tool.definition` its own tools and those of plugins, but not those of MCP servers. */
export function watchTools(request: CallRoute): ToolWatch {
  const isOwn = new Map<string, boolean>()
  return {
    hooks: {
      async "tool.definition"({ toolID }, { parameters }) {
        if (!HOST_TOOLS.includes(toolID)) isOwn.set(toolID, isOwnSchema(parameters))
      },
    },
    async isUnknown(tool) {
      if (HOST_TOOLS.includes(tool) || BUILTIN_TOOLS.has(tool)) return false
      return isOwn.get(tool) ?? !isMcpTool(tool, Object.keys((await request("get", "/mcp")) as object))
    },
    withhold: (keep) => ({
      // OpenCode reads this field of the user's message after the hook, and leaves out each tool that is `false` in it.
      async "chat.params"({ message }) {
        for (const [tool, own] of isOwn) if (own && !keep(tool)) message.tools = { ...message.tools, [tool]: false }
      },
    }),
  }
}

/** A program that embeds Perks has no tools but its own. */
export const NO_UNKNOWN_TOOLS: ToolWatch = { hooks: {}, isUnknown: async () => false, withhold: () => ({}) }
