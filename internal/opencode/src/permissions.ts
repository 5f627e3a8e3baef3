// OpenCode's permission rules, evaluated as OpenCode 1.19.5 evaluates them.

import { escapeRegex } from "@agent-perks/system"
import { EDITING_TOOLS, TOOLS } from "./tools.ts"

export interface PermissionRule {
  permission: string
  pattern: string
  action: "allow" | "ask" | "deny"
}

export const DENY_ALL: PermissionRule = { permission: "*", pattern: "*", action: "deny" }

/** The permission that a tool needs, beside its own, for a path outside the project. */
export const OUTSIDE_PROJECT = "external_directory"

/** In OpenCode's wildcards, `*` and `?` also match slashes. */
function matches(text: string, wildcard: string): boolean {
  if (wildcard === "*") return true
  return new RegExp(`^${escapeRegex(wildcard).replaceAll("\\*", ".*").replaceAll("\\?", ".")}$`, "s").test(text)
}

/** The rules that govern a permission, each rewritten to name that permission alone. */
export function rulesFor(rules: PermissionRule[], permission: string): PermissionRule[] {
  return rules.filter((rule) => matches(permission, rule.permission)).map((rule) => ({ ...rule, permission }))
}

/** Whether the rules of one permission allow a path or a command. The last rule that matches decides. */
export function allows(rules: PermissionRule[], subject: string): boolean {
  return rules.findLast(({ pattern }) => matches(subject, pattern))?.action === "allow"
}

/** Whether the rules let the model use a tool at all. All editing tools share one permission. */
export function offers(rules: PermissionRule[], tool: string): boolean {
  const last = rulesFor(rules, EDITING_TOOLS.has(tool) ? TOOLS.edit : tool).at(-1)
  return last !== undefined && !(last.pattern === "*" && last.action === "deny")
}
