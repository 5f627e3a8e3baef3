import type { z } from "zod"
import { ConfigError, type KeyPath } from "./jsonc.ts"
import { hint } from "./suggest.ts"

interface Definition {
  shape?: Record<string, z.core.$ZodType>
  innerType?: z.core.$ZodType
  in?: z.core.$ZodType
  out?: z.core.$ZodType
  valueType?: z.core.$ZodType
  element?: z.core.$ZodType
  options?: z.core.$ZodType[]
}

/** The keys that the object at `path` accepts. It reads definitions alone, so that this module loads no zod. */
function keysAt(schema: z.core.$ZodType | undefined, path: KeyPath): string[] {
  if (!schema) return []
  const definition = schema._zod.def as Definition
  const inner = definition.options ?? [definition.innerType, definition.in, definition.out].filter(Boolean)
  if (inner.length > 0) return [...new Set(inner.flatMap((option) => keysAt(option, path)))]
  if (path.length === 0) return Object.keys(definition.shape ?? {})
  return keysAt(definition.shape?.[path[0] as string] ?? definition.valueType ?? definition.element, path.slice(1))
}

/**
 * Parses settings, or throws one `ConfigError` with a line for each fault. `where` names the place of a key, and `prefix`
 * is the path of the settings themselves.
 */
export function parseSettings<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  where: (path: KeyPath) => string,
  prefix: KeyPath = [],
): z.output<Schema> {
  const parsed = schema.safeParse(value)
  if (parsed.success) return parsed.data
  const line = (path: KeyPath, cause: string): string =>
    `${where(path)}: ${[...prefix, ...path].join(".") || "settings"}: ${cause}`
  const faults = parsed.error.issues.flatMap((issue) => {
    const path = issue.path as KeyPath
    if (issue.code !== "unrecognized_keys") return line(path, issue.message)
    return issue.keys.map((key) => line([...path, key], `unknown key; ${hint(key, keysAt(schema, path))}`))
  })
  throw new ConfigError(faults.join("\n"))
}
