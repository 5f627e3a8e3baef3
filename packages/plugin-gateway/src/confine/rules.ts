import { type PermissionRule, parseCommand } from "@agent-perks/builtin"
import type { RouteSettings } from "../settings.ts"

/** What the worker tells the plugin in its private host. */
export interface Confinement {
  /** What the route allows beyond reading, or forbids. */
  rules: PermissionRule[]
  /** Files and folders that hold secrets. */
  hidden: string[]
  mustMask: boolean
  /** Variables that OpenCode keeps, but that no shell command gets. */
  unset: string[]
}

export const CONFINEMENT_VARIABLE = "PERKS_GATEWAY_CONFINEMENT"
export const DENY_ALL: PermissionRule = { permission: "*", pattern: "*", action: "deny" }
/** Guards nothing. A subagent inherits its parent's denials, so this one tells it from a session that a plugin made. */
const INHERITED: PermissionRule = { permission: "perks-gateway", pattern: "*", action: "deny" }

const READING = ["read", "grep", "glob"]
const TOOLSETS = { terminal: ["bash"], file: ["edit"], web: ["webfetch", "websearch"] }

const allow = (permission: string, pattern = "*"): PermissionRule => ({ permission, pattern, action: "allow" })

export function routeRules({ permission, toolsets, skills, prompt = "" }: RouteSettings): PermissionRule[] {
  const own = Object.entries(permission).flatMap(([name, value]) =>
    Object.entries(typeof value === "string" ? { "*": value } : value).map(([pattern, action]) => ({
      permission: name,
      pattern,
      action,
    })),
  )
  const tools = [
    ...toolsets.flatMap((name) => TOOLSETS[name]),
    ...(parseCommand(prompt)?.name === "loop" ? ["loop_next", "loop_done"] : []),
  ]
  return [...tools.map((name) => allow(name)), ...skills.map((name) => allow("skill", name)), ...own]
}

/** OpenCode's wildcards: `*` and `?` match across slashes. */
function fits(text: string, wildcard: string): boolean {
  const source = wildcard
    .replace(/[.+^${}()|[\]\\]/g, "\\$&")
    .replaceAll("*", ".*")
    .replaceAll("?", ".")
  return new RegExp(`^${source}$`, "s").test(text)
}

export function rulesFor(rules: PermissionRule[], permission: string): PermissionRule[] {
  return rules.filter((rule) => fits(permission, rule.permission))
}

/** The last rule that matches decides. */
export function allows(rules: PermissionRule[], path: string): boolean {
  return rules.findLast(({ pattern }) => pattern === "*" || fits(path, pattern))?.action === "allow"
}

/** Whether OpenCode offers this tool at all. */
export function offers(rules: PermissionRule[], tool: string): boolean {
  const last = rulesFor(rules, tool === "write" || tool === "apply_patch" ? "edit" : tool).at(-1)
  return last !== undefined && !(last.pattern === "*" && last.action === "deny")
}

/**
 * A session's rules: nothing; then reading, as far as the agent may read anyway; then the route's own. A session's rules
 * beat the agent's, so a plain "allow read" would undo the user's own denials.
 */
export function sessionRules(agent: PermissionRule[], route: PermissionRule[]): PermissionRule[] {
  const kept = [...READING, "todowrite"].flatMap((permission) =>
    rulesFor(agent, permission).map((rule) => ({ ...rule, permission })),
  )
  return [DENY_ALL, INHERITED, ...kept, ...route]
}

/** What follows `sessionRules` in a child session, so that it keeps the limits that it was made with. */
export function childRules(own: PermissionRule[], route: PermissionRule[]): PermissionRule[] {
  if (own.some(({ permission }) => permission === INHERITED.permission))
    return [{ permission: "task", pattern: "*", action: "deny" }]
  return [
    ...own.filter(({ permission, action }) => action !== "allow" || READING.includes(permission)),
    ...route.filter(({ action }) => action !== "allow"),
  ]
}
