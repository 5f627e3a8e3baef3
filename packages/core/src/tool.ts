import { z } from "zod"
import type { HostRecord } from "./types/json.ts"

export interface ToolContext {
  sessionID: string
  messageID: string
  agent: string
  directory: string
  worktree: string
  abort: AbortSignal
  metadata(update: { title?: string; metadata?: HostRecord }): void
  ask(request: { permission: string; patterns: string[]; always: string[]; metadata: HostRecord }): Promise<void>
}

export interface ToolAttachment {
  type: "file"
  mime: string
  url: string
  filename?: string
}

export type ToolResult =
  string | { output: string; title?: string; metadata?: HostRecord; attachments?: ToolAttachment[] }

export interface ToolDefinition<Args extends z.ZodRawShape = z.ZodRawShape> {
  description: string
  args: Args
  execute(args: z.infer<z.ZodObject<Args>>, context: ToolContext): Promise<ToolResult>
}

/**
 * Defines a tool. `execute` sees only arguments that fit `args`, with defaults filled in; otherwise the model is told
 * which argument to correct.
 *
 * @example
 * tool({
 *   description: "Repeats a word",
 *   args: { word: tool.schema.string(), times: tool.schema.int().min(1).default(2) },
 *   execute: async ({ word, times }) => word.repeat(times),
 * })
 */
export function tool<Args extends z.ZodRawShape>(definition: ToolDefinition<Args>): ToolDefinition<Args> {
  const shape = definition.args ?? {}
  if ("_zod" in shape) throw new TypeError("tool() takes args as a plain object of schemas. Remove the z.object(…).")
  const fields = Object.entries(shape)
  const plain = fields.find(([, field]) => !field?._zod)
  if (plain) throw new TypeError(`tool() argument "${plain[0]}" is not a schema. Build it with tool.schema.`)

  // The schema is strict, because dropping a misspelt optional argument would run the tool with its default instead.
  const schema = z.strictObject(shape)
  return {
    ...definition,
    args: Object.fromEntries(fields.map(([name, field]) => [name, readableByHost(field)])) as unknown as Args,
    async execute(args, context) {
      const parsed = await schema.safeParseAsync(args ?? {})
      if (!parsed.success) throw new Error(explain(parsed.error, Object.keys(shape)))
      const result = await definition.execute(parsed.data as typeof args, context)
      if (typeof result === "string" || typeof result?.output === "string") return result
      throw new Error("The tool ran, but its plugin returned neither a string nor { output }")
    },
  }
}
tool.schema = z

function explain(error: z.ZodError, names: string[]): string {
  const problems = error.issues.map(({ path, message }) => `- ${z.core.toDotPath(path) || "arguments"}: ${message}`)
  const takes = `It takes ${names.join(", ") || "no arguments"}.`
  return [
    `The tool did not run, because its arguments are invalid:`,
    ...problems,
    `${takes} Correct the call and try again.`,
  ].join("\n")
}

/**
 * OpenCode converts schemas with its own zod, which `tool.schema` is pinned to match. It drops the constraints of a
 * newer zod's schema, so such a schema converts itself and hands over the result.
 */
function readableByHost(field: z.core.$ZodType): z.core.$ZodType {
  if (!("toJSONSchema" in field) || typeof field.toJSONSchema !== "function") return field
  const { $schema: _dialect, ...json } = field.toJSONSchema({ io: "input", unrepresentable: "any" })
  const wrapper = field._zod.optin ? z.unknown().optional() : z.unknown()
  wrapper._zod.toJSONSchema = () => structuredClone(json)
  return wrapper
}
