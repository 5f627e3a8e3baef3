import type { Place } from "@agent-perks/config"
import type { Hooks, ToolDefinition } from "@agent-perks/core"
import { dig } from "@agent-perks/system"
import { fillText, type Lookup } from "../fill/template.ts"
import { compileParameters, NO_PARAMETERS } from "../format/parameters.ts"
import type { Tool } from "../format/parse.ts"
import { runAction } from "../run/external.ts"
import type { Catalog } from "../store/catalog.ts"

const TIMEOUT_MS = 30_000

/** Defines a manifest's tool for the host. Each call looks the tool up again, so an edit applies at once. */
export function defineTool({ id, description }: Tool, catalog: Catalog, { directory, env }: Place): ToolDefinition {
  return {
    description,
    args: {},
    async execute(given, { abort }) {
      const tool = catalog.current().tools.get(id)
      if (!tool) throw new Error(`The manifest that had the tool ${id} is now disabled, invalid or deleted.`)
      const { handler, parameters = NO_PARAMETERS } = tool
      const args = compileParameters(parameters)(given)
      const lookup: Lookup = (name) => dig(args, name.split("."))
      if (handler.type === "response") return fillText(handler.text, lookup)
      return runAction(handler, {
        owner: tool,
        lookup,
        input: args,
        directory,
        env,
        timeoutMs: TIMEOUT_MS,
        signal: abort,
      })
    },
  }
}

/** Shows the model each tool's whole schema, which `args` cannot express, and hides the tools that were removed. */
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
