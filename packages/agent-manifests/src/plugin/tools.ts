import type { Hooks, ToolDefinition } from "@agent-perks/core"
import { dig, type Env } from "@agent-perks/system"
import { fillText, type Lookup } from "../fill/template.ts"
import { compileParameters, NO_PARAMETERS } from "../format/parameters.ts"
import type { Tool } from "../format/parse.ts"
import { reachOutside } from "../run/outside.ts"
import type { Catalog } from "../store/catalog.ts"

const TIMEOUT_MS = 30_000

/** What a host is given for a manifest's tool. Each call runs the tool as the manifest has it by then. */
export function defineTool({ id, description }: Tool, catalog: Catalog, env: Env): ToolDefinition {
  return {
    description,
    args: {},
    async execute(given, { abort }) {
      const tool = catalog.current().tools.get(id)
      if (!tool) throw new Error(`The manifest that had the tool ${id} is now disabled, invalid or gone.`)
      const { handler, parameters = NO_PARAMETERS } = tool
      const args = compileParameters(parameters)(given)
      const lookup: Lookup = (name) => dig(args, name.split("."))
      if (handler.type === "response") return fillText(handler.text, lookup)
      return reachOutside(handler, { home: tool, lookup, input: args, env, timeoutMs: TIMEOUT_MS, signal: abort })
    },
  }
}

/** Shows the model each tool's whole schema, which `args` cannot carry, and hides the tools that have gone. */
export function toolHooks(catalog: Catalog, offered: ReadonlySet<string>, defined: object): Hooks {
  return {
    async "tool.definition"({ toolID }, output) {
      const tool = (offered.has(toolID) || toolID in defined) && catalog.current().tools.get(toolID)
      if (!tool) return
      output.description = tool.description
      output.jsonSchema = structuredClone({ properties: {}, ...(tool.parameters ?? NO_PARAMETERS) })
    },
    async "chat.message"(_, { message }) {
      const { tools } = catalog.current()
      for (const id of offered) if (!tools.has(id)) message.tools = { ...message.tools, [id]: false }
    },
  }
}
