import { isDeepStrictEqual } from "node:util"
import { actionsOf, isGuard, type Rule, type Tool } from "../format/parse.ts"
import type { Action } from "../format/schema.ts"

/** The rules and tools of a manifest that currently apply. */
export interface ActiveRules {
  rules: Rule[]
  tools: Tool[]
}

const isExternal = ({ type }: Action): boolean => type === "shell" || type === "http"
const isRisky = ({ hook, action }: Rule): boolean =>
  isExternal(action) || action.type === "set" || (action.type === "transform" && hook === "tool.execute.before")

/** Describes every field of the action, because the user sees nothing else before consenting. */
function describeAction(action: Action): string {
  const { type, command, ...rest } = action as Action & { command?: string }
  return [type, command && `\`${command}\``, Object.keys(rest).length > 0 && JSON.stringify(rest)]
    .filter(Boolean)
    .join(" ")
}

function describeRule({ hook, match = {}, action }: Rule): string {
  return `${hook} ${Object.keys(match).length > 0 ? `when ${JSON.stringify(match)}` : "always"}: ${describeAction(action)}`
}

/** Whether two rules have the same effect. The message of a `block` is ignored. */
function same(a: Rule, b: Rule): boolean {
  const blocks = a.action.type === "block" && b.action.type === "block"
  return a.hook === b.hook && (blocks || isDeepStrictEqual(a.action, b.action)) && isDeepStrictEqual(a.match, b.match)
}

/** Describes the guards in `before` that were removed or altered in `after`. */
export function lostGuards(before: Rule[], after: Rule[]): string[] {
  const kept = new Set(after)
  return before
    .filter((rule) => isGuard(rule) && !kept.has(rule) && !after.some((other) => same(rule, other)))
    .map(describeRule)
}

/** Describes, for the user, each part of a change that needs consent. */
export function consentRisks(before: ActiveRules, after: ActiveRules): string[] {
  const known = ({ id, handler, parameters }: Tool): boolean =>
    before.tools.some((old) => isDeepStrictEqual([old.id, old.handler, old.parameters], [id, handler, parameters]))
  // The parameters decide which values a command can be given, so a change of them is shown.
  const takes = ({ id, parameters }: Tool): string =>
    before.tools.some((old) => old.id === id) ? `, taking ${JSON.stringify(parameters ?? {})}` : ""
  return [
    ...lostGuards(before.rules, after.rules).map((guard) => `REMOVE the guard ${guard}`),
    ...after.tools
      .filter((tool) => isExternal(tool.handler) && !known(tool))
      .map((tool) => `add the tool ${tool.id}: ${describeAction(tool.handler)}${takes(tool)}`),
    ...after.rules
      .filter((rule) => isRisky(rule) && !before.rules.some((old) => same(rule, old)))
      .map((rule) => `add ${describeRule(rule)}`),
  ]
}

export const runsCommands = (active: ActiveRules): boolean => actionsOf(active).some(({ type }) => type === "shell")
