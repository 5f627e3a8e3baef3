import { hint } from "@agent-perks/config"
import { hasRoundedNumber, ROUNDED_NUMBER } from "@agent-perks/system"
import { z } from "zod"

export const NAME = /^[a-z0-9-]{1,64}$/
export const NAME_RULE = "a name is 1 to 64 of a-z, 0-9 and -"

const MAX_TIMEOUT_MS = 3_600_000

/** An object that refuses an unknown key, and says which was probably meant. */
function fields<Shape extends z.ZodRawShape>(
  shape: Shape,
  unknown = "unknown field",
): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? issue.keys.map((key) => `${unknown} "${key}"; ${hint(key, Object.keys(shape))}`).join(". ")
        : undefined,
  })
}

const text = (description: string): z.ZodString => z.string().min(1, "must not be empty").describe(description)
const flag = (description: string): z.ZodOptional<z.ZodBoolean> => z.boolean().optional().describe(description)
const strings = z.record(z.string(), z.string())
const timeoutMs = z.int().min(1).max(MAX_TIMEOUT_MS).optional().describe("Default: 30000 in a tool, 10000 in a hook.")

const SHELL = {
  type: z.literal("shell"),
  command: text("Run by /bin/sh in the manifest's folder. {{name}} is passed as data; stdin has all as JSON."),
  env: strings.optional().describe("More variables for the command. {env:NAME} passes one of OpenCode's on."),
  timeoutMs,
}
const HTTP = {
  type: z.literal("http"),
  url: text("{{name}} may stand in the path and the query, not in the host. {env:NAME} may stand anywhere."),
  method: z
    .preprocess(
      (method) => (typeof method === "string" ? method.toUpperCase() : method),
      z.enum(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]),
    )
    .optional()
    .describe("Default: POST with a body, else GET."),
  headers: strings.optional(),
  body: z
    .union([z.string(), z.record(z.string(), z.unknown()), z.array(z.unknown())], "must be text, an object or a list")
    .refine((body) => !hasRoundedNumber(body), `${ROUNDED_NUMBER}, or give the whole body as text`)
    .optional()
    .describe("Text, or an object or list that is sent as JSON."),
  timeoutMs,
}
const HOOK_OPTIONS = {
  append: flag("In tool.execute.after and chat.system.transform: add what comes back to the text for the model."),
  failClosed: flag("In tool.execute.before: block the call if this fails or times out."),
}

const response = fields({
  type: z.literal("response"),
  text: z.string().describe("Literal text, with {{name}} filled in."),
})

const ACTIONS = {
  shell: fields({ ...SHELL, ...HOOK_OPTIONS }),
  http: fields({ ...HTTP, ...HOOK_OPTIONS }),
  response,
  block: fields({ type: z.literal("block"), message: text("What the model is told.").optional() }),
  transform: fields({
    type: z.literal("transform"),
    path: text("A dotted path, such as command or parts.0.text. * stands for every item."),
    find: text("Literal text. Every occurrence is replaced."),
    replace: z.string(),
  }),
  append: fields({ type: z.literal("append"), text: text("Added as it is; begin with \\n for a new line.") }),
  set: fields({ type: z.literal("set"), env: strings.describe("Variables for the agent's shell commands.") }),
}

const MATCH = {
  tool: text("A tool's id, exactly.").optional(),
  type: text("An event's name, exactly.").optional(),
  role: z.enum(["user", "assistant"]).optional(),
  argsContains: text("Text that occurs in some argument, at any depth.").optional(),
  cwdPrefix: text("A folder, from the one that holds .tfcode, in or under which the work happens.").optional(),
  regex: z
    .record(z.string(), text("An RE2 pattern. Begin with (?i) to ignore case."))
    .optional()
    .describe("An argument's dotted path, and a pattern that must occur in it."),
}

export type Action = z.output<(typeof ACTIONS)[keyof typeof ACTIONS]>
export type ActionOf<Type extends Action["type"]> = Extract<Action, { type: Type }>
export type Match = z.output<z.ZodObject<typeof MATCH>>

const ON_CALLS = ["tool", "argsContains", "regex", "cwdPrefix"] as const

/** The match fields and actions that each hook supports. Any other combination is an error. */
export const HOOKS = {
  "tool.execute.before": { match: ON_CALLS, actions: ["block", "transform", "shell", "http"] },
  "tool.execute.after": { match: ON_CALLS, actions: ["append", "transform", "response", "shell", "http"] },
  event: { match: ["type", ...ON_CALLS], actions: ["shell", "http"] },
  "chat.system.transform": { match: ["cwdPrefix"], actions: ["append", "transform", "response", "shell", "http"] },
  "shell.env": { match: ["cwdPrefix"], actions: ["set"] },
  "experimental.chat.messages.transform": {
    match: ["role", "argsContains", "regex", "cwdPrefix"],
    actions: ["append", "transform"],
  },
} as const satisfies Record<string, { match: readonly (keyof Match)[]; actions: readonly Action["type"][] }>

export type Hook = keyof typeof HOOKS
export const HOOK_NAMES = Object.keys(HOOKS) as [Hook, ...Hook[]]

export interface RuleSource {
  description?: string
  match?: Match
  action: Action
}

function wrongType(given: unknown, allowed: readonly string[]): string {
  const type = (given as { type?: unknown } | undefined)?.type
  const choices = `Here, type is one of: ${allowed.join(", ")}`
  if (typeof type !== "string") return `needs an object with a type. ${choices}`
  const validHooks = HOOK_NAMES.filter((hook) => HOOKS[hook].actions.some((action) => action === type))
  if (validHooks.length === 0) return `unknown type "${type}"; ${hint(type, allowed)}`
  return `"${type}" is not supported here; it works in ${validHooks.join(", ")}. ${choices}`
}

function rulesOf(hook: Hook): z.ZodOptional<z.ZodType<RuleSource[]>> {
  const { match, actions } = HOOKS[hook]
  const choices = actions.map((type) => ACTIONS[type]) as [typeof response]
  const rule = fields({
    description: z.string().optional(),
    match: fields(Object.fromEntries(match.map((name) => [name, MATCH[name]])), "this hook has no match field")
      .optional()
      .describe("Every field must match. With none, the rule always applies."),
    action: z.discriminatedUnion("type", choices, { error: ({ input }) => wrongType(input, actions) }),
  })
  return z.array(rule, "must be a list of { match, action }").optional()
}

const toolSchema = fields({
  description: text("What the model is told the tool does."),
  parameters: z
    .looseObject({ type: z.literal("object", 'must be "object"') }, 'must be a JSON Schema with type "object"')
    .optional()
    .describe("The JSON Schema of the arguments. Without it, the tool takes none."),
  handler: z.discriminatedUnion("type", [fields(SHELL), fields(HTTP), response], {
    error: ({ input }) => wrongType(input, ["shell", "http", "response"]),
  }),
})

/** It is built on first use, since most projects have no manifest. */
export const manifestSchema = z.lazy(() =>
  fields({
    $schema: z.string().optional(),
    name: z.string().regex(NAME, NAME_RULE).describe("The same as the folder's."),
    description: z.string().optional(),
    enabled: z.boolean().default(true),
    tools: z.record(z.string(), toolSchema, "must be an object of tools by name").default({}),
    hooks: fields(
      Object.fromEntries(HOOK_NAMES.map((hook) => [hook, rulesOf(hook)])) as Record<Hook, ReturnType<typeof rulesOf>>,
      "unknown hook",
    ).optional(),
  }),
)

export type ManifestSource = z.output<typeof manifestSchema>
export type ToolSource = z.output<typeof toolSchema>

/** The JSON Schema for editors. */
export function editorSchema(): object {
  const schema = z.toJSONSchema(manifestSchema, { io: "input", target: "draft-7" })
  return { title: "An agent manifest: .tfcode/plugin/<name>/plugin.json", allowComments: true, ...schema }
}
