import { isObject } from "@agent-perks/system"

/** A zod schema as JSON Schema. Anything else is taken to be JSON Schema already. */
export async function toJsonSchema(schema: unknown): Promise<object> {
  if (!isObject(schema) || !("_zod" in schema)) return schema as object
  const { tool } = await import("@agent-perks/core")
  const { $schema: _dialect, ...json } = tool.schema.toJSONSchema(schema as never, {
    io: "input",
    unrepresentable: "any",
    // Each copy of zod keeps descriptions in a table of its own, and a plugin's copy is not ours. So each schema is asked.
    override: ({ zodSchema, jsonSchema }) => Object.assign(jsonSchema, (zodSchema as { meta?(): object }).meta?.()),
  })
  return json
}
