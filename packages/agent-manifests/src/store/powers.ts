import { isDeepStrictEqual } from "node:util"
import { isGuard, type Rule, type Tool } from "../format/parse.ts"
import type { Action } from "../format/schema.ts"

/** What a manifest has in force. */
export interface Powers {
  rules: Rule[]
  tools: Tool[]
}

const reachesOutside = ({ type }: Action): boolean => type === "shell" || type === "http"
const isRisky = ({ hook, action }: Rule): boolean =>
  reachesOutside(action) || action.type === "set" || (action.type === "transform" && hook === "tool.execute.before")

/** The whole action, since this is all that a person sees of it. */
function wordAction(action: Action): string {
  const { type, command, ...rest } = action as Action & { command?: string }
  return [type, command && `\`${command}\``, Object.keys(rest).length > 0 && JSON.stringify(rest)]
    .filter(Boolean)
    .join(" ")
}

function wordRule({ hook, match = {}, action }: Rule): string {
  return `${hook} ${Object.keys(match).length > 0 ? `when ${JSON.stringify(match)}` : "always"}: ${wordAction(action)}`
}

/** Two rules do the same, whatever a `block` says as it blocks. */
function same(a: Rule, b: Rule): boolean {
  const blocks = a.action.type === "block" && b.action.type === "block"
  return a.hook === b.hook && (blocks || isDeepStrictEqual(a.action, b.action)) && isDeepStrictEqual(a.match, b.match)
}

/** The guards of `before` that `after` has dropped or altered, in words. */
export function lostGuards(before: Rule[], after: Rule[]): string[] {
  const kept = new Set(after)
  return before
    .filter((rule) => isGuard(rule) && !kept.has(rule) && !after.some((other) => same(rule, other)))
    .map(wordRule)
}

/** Whatever in a change needs a person's consent, in words for that person. */
export function needsConsent(before: Powers, after: Powers): string[] {
  const known = ({ id, handler, parameters }: Tool): boolean =>
    before.tools.some((old) => isDeepStrictEqual([old.id, old.handler, old.parameters], [id, handler, parameters]))
  // The parameters decide which values a command can be given, so a change of them is shown.
  const takes = ({ id, parameters }: Tool): string =>
    before.tools.some((old) => old.id === id) ? `, taking ${JSON.stringify(parameters ?? {})}` : ""
  return [
    ...lostGuards(before.rules, after.rules).map((guard) => `REMOVE the guard ${guard}`),
    ...after.tools
      .filter((tool) => reachesOutside(tool.handler) && !known(tool))
      .map((tool) => `add the tool ${tool.id}: ${wordAction(tool.handler)}${takes(tool)}`),
    ...after.rules
      .filter((rule) => isRisky(rule) && !before.rules.some((old) => same(rule, old)))
      .map((rule) => `add ${wordRule(rule)}`),
  ]
}

export const runsCommands = ({ rules, tools }: Powers): boolean =>
  [...rules.map(({ action }) => action), ...tools.map(({ handler }) => handler)].some(({ type }) => type === "shell")
