// OpenCode's own tools, under the names and with the arguments that hooks see.

import { isAbsolute, resolve, sep } from "node:path"
import { BUILTIN_TOOLS, type ToolTraits } from "@agent-perks/config"
import { dig, realTarget } from "@agent-perks/system"
import type { Part } from "@opencode-ai/sdk"

export const TOOLS = {
  shell: "bash",
  read: "read",
  edit: "edit",
  glob: "glob",
  grep: "grep",
  subagent: "task",
  fetch: "webfetch",
  search: "websearch",
  todo: "todowrite",
  skill: "skill",
  moveSession: "opencode_session_move",
  /** OpenCode turns a call that it cannot parse into a call of this tool, which only reports the error to the model. */
  invalid: "invalid",
} as const

export const READING_TOOLS: readonly string[] = [TOOLS.read, TOOLS.grep, TOOLS.glob, "list"]
export const EDITING_TOOLS: ReadonlySet<string> = new Set([TOOLS.edit, "write", "multiedit", "apply_patch", "patch"])
const SENDING_TOOLS: ReadonlySet<string> = new Set([TOOLS.fetch, TOOLS.search, "codesearch"])

/** OpenCode 2 drives the desktop app's browser with these, so a web page can get whatever is in their arguments. */
const BROWSER_PREFIX = "browser_"
const BROWSER_TOOLS =
  `tabs_list tabs_open tabs_focus tabs_close preview navigate back forward reload stop frames snapshot find
  evaluate click hover drag fill fill_form select check press scroll wait screenshot dialog files_upload files_drop files_list
  files_get console network_list network_get trace_start trace_stop trace_analyze cpu_start cpu_stop cpu_analyze heap_snapshot
  heap_summary heap_query heap_object heap_compare lighthouse`.split(/\s+/)
const MANAGING_TOOLS =
  "session_rename worktree_create worktree_list worktree_remove models list_mcp_resources read_mcp_resource".split(" ")

/** The names that the model uses in OpenCode 2, each with the name that hooks see instead. */
export const TOOL_ALIASES: ReadonlyMap<string, string> = new Map([
  ["shell", TOOLS.shell],
  ["subagent", TOOLS.subagent],
])

/**
 * The tools of OpenCode that we have classified, including those that it offers only under some conditions. Add one only if the
 * guards know what it reads, changes, sends and spends. Those that make images, videos, artifacts or automations are left out.
 */
export const HOST_TOOLS: readonly string[] = [
  ...new Set([...Object.values(TOOLS), ...READING_TOOLS, ...EDITING_TOOLS, ...SENDING_TOOLS]),
  ..."question todoread lsp batch plan_enter plan_exit execute StructuredOutput".split(" "),
  ..."list_mcp_resources list_mcp_resource_templates read_mcp_resource".split(" "),
  ...TOOL_ALIASES.keys(),
  ...BROWSER_TOOLS.map((name) => BROWSER_PREFIX + name),
  ...MANAGING_TOOLS.map((name) => `opencode_${name}`),
]

/** The arguments of the tools that rules most often guard. */
export const HOST_ARGUMENTS: ReadonlyMap<string, readonly string[]> = new Map([
  [TOOLS.shell, ["command", "timeout", "workdir", "description"]],
  ["read", ["filePath", "offset", "limit"]],
  ["write", ["filePath", "content"]],
  ["edit", ["filePath", "oldString", "newString", "replaceAll"]],
  ["apply_patch", ["patchText"]],
  ["webfetch", ["url", "format", "timeout"]],
])

/** Both lines name a tool of an MCP server `<server>_<tool>`. */
export const isMcpTool = (tool: string, servers: string[]): boolean =>
  servers.some((server) => tool.startsWith(`${server.replace(/[^\w-]/g, "_")}_`))

/** OpenCode describes its own tools' arguments with a struct of the Effect library. Plugins use zod or JSON Schema. */
export const isOwnSchema = (schema: unknown): boolean =>
  !["Declaration", "Unknown", undefined].includes((schema as { ast?: { _tag?: string } } | undefined)?.ast?._tag)

export const isBrowserTool = (tool: string): boolean => BROWSER_TOOLS.some((name) => tool === BROWSER_PREFIX + name)

/** The traits of one of OpenCode's tools, or of a builtin's. */
export function toolTraits(tool: string): ToolTraits {
  return SENDING_TOOLS.has(tool) || tool.startsWith(BROWSER_PREFIX)
    ? { sendsText: true }
    : (BUILTIN_TOOLS.get(tool) ?? {})
}

const PATCH_TARGET = /^\s*\*\*\* (?:Add File|Update File|Delete File|Move to):(.*)$/s

export interface FileTarget {
  /** The path as the model wrote it. */
  given: string
  /** Where the path leads, with every link followed. There are two places if it depends on how `..` is applied. */
  real: string[]
  /** The absolute path with no link followed, under which a later reader may still look for the file. */
  named: string
}

/**
 * Where a path in a tool call leads. OpenCode 1.19.5 hands some paths to the system as they are, where `link/..` is the
 * parent of the link's target. It tidies others first, which makes `link/..` the parent of the link. Both places count.
 */
export function fileTarget(given: string, directory: string): FileTarget {
  const named = resolve(directory, given)
  const untidied = isAbsolute(given) ? given : directory + sep + given
  const spellings = named === untidied ? [named] : [named, untidied]
  return { given, named, real: [...new Set(spellings.map(realTarget))] }
}

/** The files that a tool call would create, change, move or delete. A tool that edits nothing has none. */
export function editTargets(tool: string, args: unknown, directory: string): FileTarget[] {
  if (!EDITING_TOOLS.has(tool)) return []
  const patch = dig(args, ["patchText"])
  const patched = typeof patch === "string" ? patch.split("\n").map((line) => PATCH_TARGET.exec(line)?.[1]?.trim()) : []
  return [dig(args, ["filePath"]), ...patched].flatMap((path) =>
    typeof path === "string" ? fileTarget(path, directory) : [],
  )
}

/** What a call of an editing tool would change, for a person to read. OpenCode ignores arguments that the tool does not take. */
export function describeEdit(tool: string, args: unknown): string[] {
  const text = (name: string): string => String(dig(args, [name]) ?? "")
  if (tool === "write") return [`the new text is: ${text("content")}`]
  if (tool === TOOLS.edit)
    return [`replace${dig(args, ["replaceAll"]) ? " every" : ""}: ${text("oldString")}`, `with: ${text("newString")}`]
  return [`apply: ${tool.endsWith("patch") ? text("patchText") : JSON.stringify(args)}`]
}

/** The session that a stored call of the subagent tool ran in. Other parts have none. */
export function subagentSessionOf(part: Part): string | undefined {
  const id = part.type === "tool" && part.tool === TOOLS.subagent && dig(part.state, ["metadata", "sessionId"])
  return typeof id === "string" ? id : undefined
}

/** OpenCode attaches each `@file` in a subagent's prompt with no permission check. This makes each such `@` harmless. */
export const withoutFileMentions = (prompt: string): string => prompt.replace(/(?<![\w`])@/g, "\uFF20")

/** The result of the `read` tool. `loaded` names the instruction files that OpenCode has appended to it. */
export interface ReadResult {
  output: string
  metadata: { loaded?: string[] }
}

/** Each line of the file's own content is numbered, so none of them can pass for the start of the instruction files. */
export const withoutInstructionFiles = ({ output }: ReadResult): string =>
  output.split("\n\n<system-reminder>")[0] as string

/** OpenCode 2 sends the instruction files near a file that was read as a message of their own. These are the files in one. */
export function instructionFilesIn(part: Part): string[] {
  if (part.type !== "text" || !part.text.startsWith("Instructions from: ")) return []
  return [...part.text.matchAll(/^Instructions from: (.+)$/gm)].map(([, file]) => file as string)
}

/** Whether a tool was called by code that the model wrote. That code gets the result, `metadata` included, and can `fetch`. */
export const isCalledFromCode = (call: object): boolean => "fromCode" in call
