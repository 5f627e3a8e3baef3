import { BUILTIN_TOOLS, hint, PERKS_TOOL, suggest } from "@agent-perks/config"
import { HOST_ARGUMENTS, HOST_TOOLS, TOOL_ALIASES } from "@agent-perks/opencode"
import { dig, type KeyPath, messageOf } from "@agent-perks/system"
import { checkUrl } from "../fill/request.ts"
import { prepareCommand } from "../fill/shell.ts"
import { placeholderNames } from "../fill/template.ts"
import { compilePattern } from "../run/match.ts"
import { compileParameters, NO_PARAMETERS } from "./parameters.ts"
import { EVENTS, variableProblem } from "./reserved.ts"
import { type Action, HOOK_NAMES, type Hook, type ManifestSource, type RuleSource, type ToolSource } from "./schema.ts"

export interface Problem {
  path: KeyPath
  message: string
}

// The builtins' tools are reserved even while their perks are off, since they may be switched on later.
const TAKEN = [...HOST_TOOLS, ...BUILTIN_TOOLS.keys(), PERKS_TOOL]

const CALL_FACTS = ["*", "args", "hook", "cwd", "sessionID", "callID", "tool"]

/** Where a `transform` may point in the hooks whose data has a fixed shape. */
const PATHS: Partial<Record<Hook, [RegExp, string]>> = {
  "tool.execute.after": [/^(?:output|title|metadata\..+)$/, "output, title or metadata.<key>"],
  "chat.system.transform": [/^system(?:\.(?:\d+|\*))?$/, "system, or system.<index>"],
  "experimental.chat.messages.transform": [/^parts\.(?:\d+|\*)\..+$/, "parts.0.text, parts.*.text or the like"],
}

const when = (wrong: unknown, path: KeyPath, message: string): Problem[] => (wrong ? [{ path, message }] : [])
const under = (prefix: KeyPath, problems: Problem[]): Problem[] =>
  problems.map(({ path, message }) => ({ path: [...prefix, ...path], message }))

function ifThrows(path: KeyPath, work: () => unknown): Problem[] {
  try {
    work()
    return []
  } catch (error) {
    return [{ path, message: messageOf(error) }]
  }
}

function checkVariables(env: Record<string, string> = {}): Problem[] {
  return Object.entries(env).flatMap(([name, value]) => [
    ...when(variableProblem(name), ["env", name], variableProblem(name) ?? ""),
    ...when(value.includes("\0"), ["env", name], "a variable cannot hold a NUL character"),
  ])
}

function checkAction(action: Action): Problem[] {
  if (action.type === "set") return checkVariables(action.env)
  if (action.type === "shell")
    return [...ifThrows(["command"], () => prepareCommand(action.command)), ...checkVariables(action.env)]
  if (action.type !== "http") return []
  const bodiless = action.method === "GET" || action.method === "HEAD"
  return [
    ...ifThrows(["url"], () => checkUrl(action.url)),
    ...when(bodiless && action.body !== undefined, ["body"], `a ${action.method} request has no body`),
    ...Object.entries(action.headers ?? {}).flatMap(([name, value]) => [
      ...when(!/^[\w!#$%&'*+.^`|~-]+$/.test(name), ["headers", name], "this is not a valid header name"),
      ...when(
        /^host$/i.test(name) && placeholderNames(value).length > 0,
        ["headers", name],
        "a value cannot choose the host",
      ),
    ]),
  ]
}

function checkTool(id: string, { parameters = NO_PARAMETERS, handler }: ToolSource): Problem[] {
  const declared = dig(parameters, ["properties"])
  const combined = ["allOf", "anyOf", "oneOf", "$ref", "patternProperties"].some((keyword) => keyword in parameters)
  const known = Object.keys(declared ?? {})
  const undeclared = placeholderNames(handler).filter(
    (name) => !combined && !known.includes(name.split(".")[0] as string),
  )
  return [
    ...when(!/^[A-Za-z][\w-]{0,63}$/.test(id), [], "a tool's name is a letter, then up to 63 letters, digits, _ or -"),
    ...when(
      TAKEN.some((taken) => taken.toLowerCase() === id.toLowerCase()),
      [],
      `"${id}" is a built-in tool, which cannot be shadowed; choose another name`,
    ),
    ...ifThrows(["parameters"], () => compileParameters(parameters)),
    ...under(["handler"], checkAction(handler)),
    ...undeclared.map((name) => ({
      path: ["handler"],
      message: `{{${name}}} is not in parameters.properties; ${hint(name, known)}`,
    })),
  ]
}

/** Catches a wrong argument name, such as `file_path` for `filePath`, with which a guard would never match. */
function checkArgument(tool: string, dotted: string, path: KeyPath): Problem[] {
  const known = HOST_ARGUMENTS.get(tool)
  const [name = ""] = dotted.replace(/^args\./, "").split(".")
  if (!known || [...known, ...CALL_FACTS].includes(name)) return []
  return [{ path, message: `${tool} has no argument "${name}"; ${hint(name, known)}` }]
}

function checkRule(hook: Hook, { match = {}, action }: RuleSource): Problem[] {
  const { tool = "", type = "", regex = {} } = match
  const meant =
    TOOL_ALIASES.get(tool.toLowerCase()) ?? TAKEN.find((id) => id !== tool && id.toLowerCase() === tool.toLowerCase())
  const event = type && !EVENTS.includes(type) && suggest(type, EVENTS)
  const [paths, expected] = PATHS[hook] ?? []
  const called = hook === "tool.execute.before" ? tool : ""
  const appends = hook === "tool.execute.after" || hook === "chat.system.transform"
  return [
    ...when(meant, ["match", "tool"], `this never matches; did you mean "${meant}"?`),
    ...when(
      /[*|,\s]/.test(tool),
      ["match", "tool"],
      "this must be one exact id; write a rule for each tool, or leave it out",
    ),
    ...when(event, ["match", "type"], `there is no such event; did you mean "${event}"?`),
    ...when(/[*|,\s]/.test(type), ["match", "type"], "this must be one exact name; write a rule for each event"),
    ...Object.entries(regex).flatMap(([path, pattern]) => [
      ...ifThrows(["match", "regex", path], () => compilePattern(pattern)),
      ...checkArgument(called, path, ["match", "regex", path]),
    ]),
    ...under(
      ["action"],
      [
        ...checkAction(action),
        ...(action.type === "transform" ? checkArgument(called, action.path, ["path"]) : []),
        ...when(action.type === "transform" && paths?.test(action.path) === false, ["path"], `must be ${expected}`),
        ...when(
          "append" in action && !appends,
          ["append"],
          "only tool.execute.after and chat.system.transform have text to add to",
        ),
        ...when(
          "failClosed" in action && hook !== "tool.execute.before",
          ["failClosed"],
          "only tool.execute.before can block",
        ),
      ],
    ),
  ]
}

/** Finds the errors that the schema cannot, in a manifest that has passed it. */
export function checkManifest({ name, tools, hooks }: ManifestSource, folderName: string): Problem[] {
  return [
    ...when(name !== folderName, ["name"], `must be "${folderName}", like its folder`),
    ...Object.entries(tools).flatMap(([id, tool]) => under(["tools", id], checkTool(id, tool))),
    ...HOOK_NAMES.flatMap((hook) =>
      (hooks?.[hook] ?? []).flatMap((rule, index) => under(["hooks", hook, index], checkRule(hook, rule))),
    ),
  ]
}
