import { createRequire } from "node:module"
import type { JsonObject } from "@agent-perks/system"
import type { Ajv, ErrorObject, ValidateFunction } from "ajv"

// Ajv takes longer to load than the rest of this plugin, and only a manifest with tools needs it.
const require = createRequire(import.meta.url)

export const NO_PARAMETERS = { type: "object", properties: {}, additionalProperties: false } as const

/** Returns the arguments with their defaults filled in, or throws an error that is written for the model. */
export type ArgumentCheck = (args: unknown) => JsonObject

// Ajv's strict mode stays on and rejects unknown keywords, because a misspelt `required` would enforce nothing.
const OPTIONS = {
  allErrors: true,
  useDefaults: true,
  strictTypes: false,
  strictTuples: false,
  addUsedSchema: false,
  ownProperties: true,
  logger: false,
} as const

const compiled = new WeakMap<JsonObject, ValidateFunction>()
const validators = new Map<typeof Ajv, Ajv>()

function validatorFor({ $schema }: JsonObject): Ajv {
  const Dialect: typeof Ajv = String($schema).includes("draft-07")
    ? require("ajv").Ajv
    : require("ajv/dist/2020.js").Ajv2020
  const formats = require("ajv-formats/dist/formats.js").fullFormats
  if (!validators.has(Dialect)) validators.set(Dialect, new Dialect({ ...OPTIONS, formats }))
  return validators.get(Dialect) as Ajv
}

function explain({ instancePath, message, params }: ErrorObject): string {
  const detail = params.additionalProperty ?? params.allowedValues ?? params.allowedValue
  const where = instancePath.slice(1).replaceAll("/", ".") || "arguments"
  return `- ${where}: ${message}${detail === undefined ? "" : ` (${JSON.stringify(detail)})`}`
}

/** Throws if `schema` is not a valid JSON Schema. */
export function compileParameters(schema: JsonObject): ArgumentCheck {
  if ("$async" in schema) throw new Error("$async is not JSON Schema")
  const ajv = validatorFor(schema)
  const validate = compiled.get(schema) ?? ajv.compile(schema)
  compiled.set(schema, validate)
  // Ajv's own cache would otherwise keep every version of every manifest.
  ajv.removeSchema(schema)
  return function checkArguments(given) {
    const args = structuredClone(given ?? {})
    if (validate(args)) return args as JsonObject
    const problems = (validate.errors ?? []).slice(0, 20).map(explain)
    throw new Error(["The tool did not run, because its arguments are invalid:", ...problems].join("\n"))
  }
}
