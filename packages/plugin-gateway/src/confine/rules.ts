import {
  builtinCommand,
  builtinWithRole,
  type Declaration,
  isChecked,
  type PerksConfig,
  parseTask,
} from "@agent-perks/config"
import {
  DENY_ALL,
  narrowRules,
  offers,
  type PermissionRule,
  rulesFor,
  TOOLS,
  withoutDefaultPrompts,
} from "@agent-perks/opencode"
import type { RouteSettings } from "../settings.ts"

/** What the worker tells the plugin in its private host. */
export interface Confinement {
  /** What the route allows beyond reading, or forbids. */
  rules: PermissionRule[]
  /** Files and folders that hold secrets. */
  hidden: string[]
  /** Whether the reply is posted to a forge, which needs VibeGuard. */
  toForge: boolean
  /** Why the run needs the sandbox, if it does. */
  needsSandbox?: string
  /** Variables that OpenCode keeps, but that no shell command gets. */
  unset: string[]
}

export const CONFINEMENT_VARIABLE = "PERKS_GATEWAY_CONFINEMENT"
/** This rule guards nothing. A subagent inherits its parent's denials, so the rule tells it from a session that a plugin made. */
const INHERITED: PermissionRule = { permission: "perks-gateway", pattern: "*", action: "deny" }

const READING: string[] = [TOOLS.read, TOOLS.grep, TOOLS.glob]
const TOOLSETS = { terminal: [TOOLS.shell], file: [TOOLS.edit], web: [TOOLS.fetch, TOOLS.search] }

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
    ...(builtinCommand(parseTask(prompt).kind)?.tools ?? []),
  ]
  return [...tools.map((name) => allow(name)), ...skills.map((name) => allow(TOOLS.skill, name)), ...own]
}

export const mayChangeFiles = (rules: PermissionRule[]): boolean =>
  [TOOLS.edit, TOOLS.shell].some((tool) => offers(rules, tool))

const allowsUnasked = (rules: PermissionRule[], tool: string): boolean =>
  offers(rules, tool) && rulesFor(rules, tool).some(({ action }) => action === "allow")

/**
 * How strangers' text could get a command run through a route, if it could. That may happen only in a sandbox. Running the files
 * that the agent has edited is as good as a shell.
 */
export function whyItNeedsSandbox(route: RouteSettings, config: PerksConfig): string | undefined {
  const rules = routeRules(route)
  if (allowsUnasked(rules, TOOLS.shell)) return "a shell for strangers' text"
  if (!allowsUnasked(rules, TOOLS.edit)) return undefined
  const hasCheck = route.check ?? (!route.in_place && config.origin(["workspace", "check"]))
  if (hasCheck || isChecked(parseTask(route.prompt ?? ""))) return "a check of what strangers' text has edited"
  // A delivery's next try, or the next in its session, is set up from the earlier one's branch.
  if (!route.in_place && config.origin(["workspace", "setup"]))
    return "running workspace.setup on what strangers' text has edited"
  return undefined
}

export const SANDBOX: Declaration = builtinWithRole("sandbox")

/**
 * A session's rules deny everything, then allow reading as far as the agent may read anyway, and then add the route's own. A
 * session's rules beat the agent's, so the route's are first narrowed to what the user's own rules allow.
 */
export function sessionRules(agent: PermissionRule[], route: PermissionRule[]): PermissionRule[] {
  const kept = [...READING, TOOLS.todo].flatMap((permission) => rulesFor(agent, permission))
  return [DENY_ALL, INHERITED, ...kept, ...narrowRules(route, withoutDefaultPrompts(agent))]
}

/** The rules that follow `sessionRules` in a child session, so that it keeps the limits that it was created with. */
export function childRules(own: PermissionRule[], route: PermissionRule[]): PermissionRule[] {
  if (own.some(({ permission }) => permission === INHERITED.permission))
    return [{ permission: TOOLS.subagent, pattern: "*", action: "deny" }]
  return [
    ...own.filter(({ permission, action }) => action !== "allow" || READING.includes(permission)),
    ...route.filter(({ action }) => action !== "allow"),
  ]
}
