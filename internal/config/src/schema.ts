import type { KeyPath } from "@agent-perks/system"
import type { z } from "zod"
import { ConfigError } from "./jsonc.ts"
import { hint, suggest } from "./suggest.ts"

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

/** Where a value may be a string or an object, zod would hide a typo inside the object behind "neither fits". */
function unfold(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  const branches = issue.code === "invalid_union" ? issue.errors : []
  const [misspelt, other] = branches.filter((branch) => branch.some(({ code }) => code === "unrecognized_keys"))
  if (!misspelt || other) return [issue]
  return misspelt.map((inner) => ({ ...inner, path: [...issue.path, ...inner.path] }))
}

/** Plainer words for two of zod's messages. A schema's own message takes precedence. */
function reword(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_type" && issue.input === undefined) return "is missing"
  if (issue.code !== "invalid_value" || typeof issue.input !== "string") return undefined
  const likely = suggest(
    issue.input,
    issue.values.filter((known) => typeof known === "string"),
  )
  return likely && `unknown value "${issue.input}"; did you mean "${likely}"?`
}

/**
 * Parses settings, or throws one `ConfigError` with a line for each error. `where` names the place of a key, and `prefix`
 * is the path of the settings themselves.
 */
export function parseSettings<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  where: (path: KeyPath) => string,
  prefix: KeyPath = [],
): z.output<Schema> {
  // Settings are parsed about once, so compiling a parser for them costs more than it saves.
  const parsed = schema.safeParse(value, { error: reword, jitless: true })
  if (parsed.success) return parsed.data
  const line = (path: KeyPath, cause: string): string =>
    `${where(path)}: ${[...prefix, ...path].join(".") || "settings"}: ${cause}`
  const lines = parsed.error.issues.flatMap(unfold).flatMap((issue) => {
    const path = issue.path as KeyPath
    if (issue.code !== "unrecognized_keys") return line(path, issue.message)
    return issue.keys.map((key) => line([...path, key], `unknown key; ${hint(key, keysAt(schema, path))}`))
  })
  throw new ConfigError(lines.join("\n"))
}
