// OpenCode's permission rules, evaluated as OpenCode 1.19.5 evaluates them.

import type { EventOf, HookInput } from "@agent-perks/core"
import { fitsWildcard } from "@agent-perks/system"
import { EDITING_TOOLS, TOOLS } from "./tools.ts"

export interface PermissionRule {
  permission: string
  pattern: string
  action: "allow" | "ask" | "deny"
}

export const DENY_ALL: PermissionRule = { permission: "*", pattern: "*", action: "deny" }

/** The permission that a tool needs, beside its own, for a path outside the project. */
export const OUTSIDE_PROJECT = "external_directory"

/** In OpenCode's wildcards, `*` and `?` also match slashes. On Windows, case and the kind of slash do not matter. */
export function matchesWildcard(text: string, wildcard: string, platform: string = process.platform): boolean {
  if (wildcard === "*") return true
  const fold = (path: string): string => path.replaceAll("\\", "/").toLowerCase()
  if (platform === "win32") return matchesWildcard(fold(text), fold(wildcard), "linux")
  return fitsWildcard(text, wildcard)
}

/** The rules that govern a permission, each rewritten to name that permission alone. */
export function rulesFor(rules: PermissionRule[], permission: string): PermissionRule[] {
  return rules.filter((rule) => matchesWildcard(permission, rule.permission)).map((rule) => ({ ...rule, permission }))
}

/** What the rules of one permission say of a path or a command. The last rule that matches decides. */
export function actionFor(rules: PermissionRule[], subject: string): PermissionRule["action"] | undefined {
  return rules.findLast(({ pattern }) => matchesWildcard(subject, pattern))?.action
}

export const allows = (rules: PermissionRule[], subject: string): boolean => actionFor(rules, subject) === "allow"

/** Whether the rules let the model use a tool at all. All editing tools share one permission. */
export function offers(rules: PermissionRule[], tool: string): boolean {
  const last = rulesFor(rules, EDITING_TOOLS.has(tool) ? TOOLS.edit : tool).at(-1)
  return last !== undefined && !(last.pattern === "*" && last.action === "deny")
}

export const DENIED_BY_PLUGIN = "A plugin denied this permission."

/** The `permission.ask` hook gets a request under both sets of field names: those that it declares, and those of the event. */
export function askHookInput(request: EventOf<"permission.asked">["properties"]): HookInput<"permission.ask"> {
  const { permission, patterns, tool } = request
  const title = `${permission} ${patterns.join(", ")}`
  const call = { messageID: tool?.messageID ?? "", callID: tool?.callID }
  return { ...request, ...call, type: permission, pattern: patterns, title, time: { created: Date.now() } }
}
