// OpenCode 2 has renamed some tools and arguments. Hooks see the specification's names, which are OpenCode 1's.

import { homedir } from "node:os"
import { isObject, type JsonObject } from "@agent-perks/system"
import type { AgentSelection } from "../agents.ts"
import type { PermissionRule } from "../permissions.ts"
import { TOOLS } from "../tools.ts"
import type { HostModel, HostRule } from "./host.ts"

/** Pairs of OpenCode 2's name and ours. */
type Renames = readonly (readonly [host: string, ours: string])[]

const RENAMED_TOOLS: Renames = [
  ["shell", TOOLS.shell],
  ["subagent", TOOLS.subagent],
  ["patch", "apply_patch"],
]

const FILE: Renames = [["path", "filePath"]]
const RENAMED_ARGUMENTS = new Map<string, Renames>([
  ["read", FILE],
  ["edit", FILE],
  ["write", FILE],
  ["skill", [["id", "name"]]],
  [
    "subagent",
    [
      ["agent", "subagent_type"],
      ["sessionID", "task_id"],
    ],
  ],
])

/** Runs JavaScript that the model wrote. */
export const CODE_TOOL = "execute"

export const ourName = (name: string): string => RENAMED_TOOLS.find(([host]) => host === name)?.[1] ?? name
export const hostName = (name: string): string => RENAMED_TOOLS.find(([, ours]) => ours === name)?.[0] ?? name

/** OpenCode 2.2.5 offers a tool that a plugin names `ast.search` as `ast_search`. */
export const offeredName = (name: string): string => name.replace(/[^\w-]/g, "_")

/** A renamed argument displaces one that already has its new name, so a guard sees the value that takes effect. */
function renamed(args: unknown, pairs: Renames): JsonObject {
  const copy = { ...(isObject(args) ? args : {}) }
  for (const [from, to] of pairs) {
    if (!(from in copy)) continue
    copy[to] = copy[from]
    delete copy[from]
  }
  return copy
}

/** `tool` is OpenCode 2's name, here and in `hostArguments`. */
export function ourArguments(tool: string, input: unknown): JsonObject {
  const args = renamed(input, RENAMED_ARGUMENTS.get(tool) ?? [])
  // OpenCode 2 freezes the lists and objects in a call's input, which hooks and tools expect to change in place.
  for (const [name, value] of Object.entries(args))
    if (typeof value === "object" && Object.isFrozen(value)) args[name] = structuredClone(value)
  return args
}

/** A plugin's tool that replaces a built-in one takes our names itself, which shows in the `input` that the model gave. */
export function hostArguments(tool: string, args: unknown, input?: unknown): JsonObject {
  const given = isObject(input) ? input : {}
  const pairs = (RENAMED_ARGUMENTS.get(tool) ?? []).filter(([host, ours]) => host in given || !(ours in given))
  return renamed(
    args,
    pairs.map(([host, ours]) => [ours, host]),
  )
}

/** OpenCode 2 expands `~` in a file tool's path, which a guard that was written for OpenCode 1 would not expect. */
export function expandHome(args: JsonObject): JsonObject {
  if (typeof args.filePath === "string") args.filePath = args.filePath.replace(/^~(?=$|[\\/])/, () => homedir())
  if (typeof args.patchText === "string")
    args.patchText = args.patchText.replace(/^(\s*\*\*\* [\w ]+:\s*)~(?=[\\/])/gm, (_, header) => header + homedir())
  return args
}

export const ourRules = (rules: HostRule[] = []): PermissionRule[] =>
  rules.map(({ action, resource, effect }) => ({ permission: ourName(action), pattern: resource, action: effect }))

export const hostRules = (rules: PermissionRule[] = []): HostRule[] =>
  rules.map(({ permission, pattern, action }) => ({ action: hostName(permission), resource: pattern, effect: action }))

export const ourSelection = (agent: string, { id, providerID, variant }: HostModel): AgentSelection => ({
  agent,
  model: { providerID, modelID: id },
  variant: variant === "default" ? undefined : variant,
})
