// A tool's description and schema go into every model request, and the user pays for them. So the model is shown an outline
// of the arguments: their names and types. Their limits and meanings are told in the error of a call that gets one wrong.

import type { Hooks, ToolDefinition } from "@agent-perks/core"
import type { SelfCheckingTool } from "@agent-perks/opencode"
import { messageOf } from "@agent-perks/system"

export interface Outline {
  /** Rare arguments. They are accepted, and the error names them. */
  unlisted?: string[]
  /** The objects whose fields are listed too. */
  expanded?: string[]
}

interface Schema {
  type?: string
  description?: string
  enum?: unknown[]
  default?: unknown
  anyOf?: Schema[]
  items?: Schema
  properties?: Record<string, Schema>
  required?: string[]
}

// Core is imported on use, so that a builtin with no tools does not load zod through this package.
const loadZod = async () => (await import("@agent-perks/core")).tool.schema

async function fullSchema({ args }: ToolDefinition): Promise<Schema> {
  const z = await loadZod()
  return z.toJSONSchema(z.object(args), { io: "input", unrepresentable: "any" }) as Schema
}

/** Of a choice of types, such as "text or null", only the first is shown. */
const firstChoice = (schema: Schema): Schema => ({ ...schema.anyOf?.[0], ...schema })

function typeOf(schema: Schema): Schema {
  const { type, items, enum: choices, default: given } = firstChoice(schema)
  return {
    type,
    ...(choices && { enum: choices }),
    ...(items && { items: typeOf(items) }),
    ...(typeof given === "string" && { default: given }),
  }
}

function outlineOf(schema: Schema, { unlisted = [], expanded = [] }: Outline = {}): Schema {
  const { properties = {}, required } = firstChoice(schema)
  const listed = Object.entries(properties)
    .filter(([name]) => !unlisted.includes(name))
    .map(([name, field]) => [name, expanded.includes(name) ? outlineOf(field) : typeOf(field)])
  return { type: "object", properties: Object.fromEntries(listed), ...(required?.length && { required }) }
}

function describeFields({ properties = {} }: Schema, prefix = ""): string[] {
  return Object.entries(properties).flatMap(([name, schema]) => {
    const field = firstChoice(schema)
    const line = `${prefix}${name} (${field.enum?.join("|") ?? field.type}): ${field.description}`
    return [...(field.description ? [line] : []), ...describeFields(field, `${prefix}${name}.`)]
  })
}

function explainingMistakes(definition: ToolDefinition): SelfCheckingTool {
  return {
    ...definition,
    checksArguments: true,
    async execute(args, context) {
      try {
        return await definition.execute(args, context)
      } catch (error) {
        const z = await loadZod()
        if (z.strictObject(definition.args).safeParse(args ?? {}).success) throw error
        throw new Error([messageOf(error), ...describeFields(await fullSchema(definition))].join("\n"))
      }
    },
  }
}

/** The hooks that offer these tools, each made with `tool()`, in as few tokens as will do. */
export function briefTools(
  tools: Record<string, ToolDefinition>,
  outlines: Record<string, Outline> = {},
): Required<Pick<Hooks, "tool" | "tool.definition">> {
  const offered = new Map(Object.entries(tools))
  const schemas = new Map<string, Schema>()
  return {
    tool: Object.fromEntries([...offered].map(([name, definition]) => [name, explainingMistakes(definition)])),
    async "tool.definition"({ toolID }, output) {
      const definition = offered.get(toolID)
      // Another plugin may have replaced the tool with one of its own.
      if (!definition || !output.description.includes(definition.description)) return
      if (!schemas.has(toolID)) schemas.set(toolID, outlineOf(await fullSchema(definition), outlines[toolID]))
      output.jsonSchema = structuredClone(schemas.get(toolID))
    },
  }
}
