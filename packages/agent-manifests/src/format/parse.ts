import { basename, dirname, join } from "node:path"
import { locate, parseDocument } from "@agent-perks/config"
import { type JsonObject, type KeyPath, messageOf } from "@agent-perks/system"
import { type Condition, conditionsOf } from "../run/match.ts"
import { checkManifest, type Problem } from "./check.ts"
import {
  type Action,
  HOOK_NAMES,
  type Hook,
  type ManifestSource,
  manifestSchema,
  type RuleSource,
  type ToolSource,
} from "./schema.ts"

export const FILE = "plugin.json"
export const MAX_MANIFEST_BYTES = 1024 * 1024
const MAX_PROBLEMS = 20

/** The manifest that a rule or a tool belongs to. */
export interface Owner {
  manifest: string
  /** The manifest's folder, where its commands run. */
  folder: string
  /** The folder that holds `.tfcode`. */
  project: string
}

export interface Rule extends RuleSource, Owner {
  hook: Hook
  /** Its place in the file, such as `tool.execute.before[0]`. */
  id: string
  /** A copy of `match.tool`, for a quick first check. */
  tool: string | undefined
  conditions: Condition[]
}

export interface Tool extends ToolSource, Owner {
  id: string
}

export interface Manifest {
  source: ManifestSource
  rules: Rule[]
  tools: Tool[]
}

export interface Parsed {
  /** Absent when there are errors. */
  manifest?: Manifest
  /** The JSON as written, if it is JSON. */
  data?: JsonObject
  errors: string[]
}

/** A rule that can stop a tool call. */
export function isGuard({ hook, action }: Rule): boolean {
  if (hook !== "tool.execute.before" || action.type === "transform") return false
  return action.type !== "http" || action.failClosed === true
}

export function actionsOf({ rules, tools }: Pick<Manifest, "rules" | "tools">): Action[] {
  return [...rules.map(({ action }) => action), ...tools.map(({ handler }) => handler)]
}

function compile(source: ManifestSource, folder: string): Manifest {
  const owner = { manifest: source.name, folder, project: dirname(dirname(dirname(folder))) }
  const rules = HOOK_NAMES.flatMap((hook) =>
    (source.hooks?.[hook] ?? []).map((rule, index): Rule => {
      const { description, match = {}, action } = rule
      const conditions = conditionsOf(match, owner.project)
      return { ...owner, hook, id: `${hook}[${index}]`, tool: match.tool, description, match, action, conditions }
    }),
  )
  return { source, rules, tools: Object.entries(source.tools).map(([id, tool]) => ({ ...owner, ...tool, id })) }
}

const dotted = (path: KeyPath): string =>
  path.map((key, index) => (typeof key === "number" ? `[${key}]` : index > 0 ? `.${key}` : key)).join("")

function parse(text: string, folder: string): Parsed {
  if (Buffer.byteLength(text) > MAX_MANIFEST_BYTES) throw new Error(`${FILE} is over ${MAX_MANIFEST_BYTES} bytes`)
  const document = parseDocument(join(basename(folder), FILE), text)
  // The parser's objects have no prototype, and Ajv's comparisons need one, so the data is copied.
  const data: JsonObject = JSON.parse(JSON.stringify(document.data))
  const shaped = manifestSchema.safeParse(data, {
    error: ({ input }) => (input === undefined ? "is missing" : undefined),
  })
  const problems = shaped.success ? checkManifest(shaped.data, basename(folder)) : (shaped.error.issues as Problem[])
  if (shaped.success && problems.length === 0) return { data, manifest: compile(shaped.data, folder), errors: [] }
  const errors = problems
    .slice(0, MAX_PROBLEMS)
    .map(({ path, message }) => [locate(document, path), dotted(path), message].filter(Boolean).join(": "))
  return {
    data,
    errors: problems.length > MAX_PROBLEMS ? [...errors, `and ${problems.length - MAX_PROBLEMS} more`] : errors,
  }
}

/** Reads the text of the manifest in `folder`. Each error names line, column, field and cause. It never throws. */
export function parseManifest(text: string, folder: string): Parsed {
  try {
    return parse(text, folder)
  } catch (error) {
    return { errors: [error instanceof RangeError ? `${FILE} is nested too deeply` : messageOf(error)] }
  }
}
