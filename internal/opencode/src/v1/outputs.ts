import type { HookName, HookOutput } from "@agent-perks/core"
import { dig, isObject, type JsonObject } from "@agent-perks/system"
import { toJsonSchema } from "../json-schema.ts"

/** The output fields that OpenCode 1.19.5 reads through a reference of its own, so that assigning a new value has no effect. */
const READ_IN_PLACE: Partial<Record<HookName, readonly string[]>> = {
  "chat.message": ["message", "parts"],
  "command.execute.before": ["parts"],
  "tool.execute.before": ["args"],
  "experimental.chat.messages.transform": ["messages"],
  "experimental.chat.system.transform": ["system"],
}

function overwrite(original: unknown, replacement: unknown, name: string): void {
  if (Array.isArray(original) && Array.isArray(replacement)) {
    original.length = 0
    for (const item of replacement) original.push(item)
  } else if (isObject(original) && isObject(replacement)) {
    const entries = Object.entries(replacement)
    for (const key of Object.keys(original)) delete original[key]
    for (const [key, value] of entries)
      Object.defineProperty(original, key, { value, writable: true, enumerable: true, configurable: true })
  } else {
    throw new TypeError(
      `A plugin set ${name} to something that is not ${Array.isArray(original) ? "a list" : "an object"}`,
    )
  }
}

/** OpenCode's `parameters` is a schema type of its own. What plugins write, zod or JSON Schema, goes in `jsonSchema`. */
async function moveParameters(before: JsonObject, output: JsonObject): Promise<void> {
  const { parameters } = output
  if (parameters === before.parameters || !isObject(parameters) || "ast" in parameters) return
  output.parameters = before.parameters
  output.jsonSchema = await toJsonSchema(parameters)
}

/** An MCP tool's result comes as raw `content`. Plugins get its text as `output`, like any other tool's. */
async function withMcpText(output: JsonObject, content: JsonObject[], run: () => Promise<unknown>): Promise<void> {
  const textOf = (item: JsonObject): unknown => (item.type === "text" ? item.text : dig(item, ["resource", "text"]))
  const text = content.flatMap((item) => textOf(item) ?? []).join("\n\n")
  Object.assign(output, { title: "", metadata: {}, ...output, output: text })
  await run()
  if (output.output === text) return
  output.content = [{ type: "text", text: output.output }, ...content.filter((item) => textOf(item) === undefined)]
}

/** OpenCode refuses to store a part without ids. It orders parts by id, so each new id sorts after the previous part's. */
function giveIDsToParts({ message, parts }: HookOutput<"chat.message">): void {
  for (const [index, part] of parts.entries()) {
    part.id ??= `${parts[index - 1]?.id ?? `prt_000000000000${message.id.slice(4)}`}0`
    part.sessionID ??= message.sessionID
    part.messageID ??= message.id
  }
}

/** Runs a hook so that `output.field = value` takes effect in OpenCode, as the specification has it. */
export async function applyAssignments(hook: HookName, output: JsonObject, run: () => Promise<unknown>): Promise<void> {
  if (hook === "tool.execute.after" && Array.isArray(output.content)) return withMcpText(output, output.content, run)
  const before = { ...output }
  await run()
  if (hook === "tool.definition") await moveParameters(before, output)
  for (const field of READ_IN_PLACE[hook] ?? []) {
    if (output[field] === before[field]) continue
    overwrite(before[field], output[field], `output.${field} of ${hook}`)
    output[field] = before[field]
  }
  if (hook === "chat.message") giveIDsToParts(output as HookOutput<typeof hook>)
}
