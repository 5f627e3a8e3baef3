// Combines two lists of permission rules into one that allows only what both allow.

import type { PermissionRule } from "./permissions.ts"

const STRICTNESS = ["allow", "ask", "deny"]

/** Wildcards that together match exactly the texts that both `first` and `second` match. */
export function intersectWildcards(first: string, second: string): string[] {
  const known = new Map<string, string[]>()
  function rest(a: string, b: string): string[] {
    if (a === "*" || a === b) return [b]
    if (b === "*") return [a]
    const key = `${a.length} ${b.length}`
    const found = known.get(key) ?? [...new Set(step(a, b))]
    known.set(key, found)
    return found
  }
  function step(a: string, b: string): string[] {
    const [x = "", y = ""] = [a[0], b[0]]
    const after = (head: string, tails: string[]): string[] =>
      tails.map((tail) => (head === "*" && tail.startsWith("*") ? tail : head + tail))
    if (x === "*" && y === "*") return after("*", [...rest(a.slice(1), b), ...rest(a, b.slice(1))])
    if (x === "*") return [...rest(a.slice(1), b), ...(y ? after(y, rest(a, b.slice(1))) : [])]
    if (y === "*") return [...rest(a, b.slice(1)), ...(x ? after(x, rest(a.slice(1), b)) : [])]
    const agree = x && y && (x === y || x === "?" || y === "?")
    return agree ? after(x === "?" ? y : x, rest(a.slice(1), b.slice(1))) : []
  }
  return rest(first, second)
}

/** In OpenCode, `git push *` also matches a bare `git push`. The form with the star comes last, so that it decides last. */
export const formsOf = (pattern: string): string[] =>
  pattern.endsWith(" *") ? [pattern.slice(0, -2), pattern] : [pattern]

function intersectPatterns(first: string, second: string): string[] {
  if (first === "*") return [second]
  return formsOf(first).flatMap((a) => formsOf(second).flatMap((b) => intersectWildcards(a, b)))
}

/** Rules that match what `wanted` matches, and give the stricter of its action and that of `limits`. */
export function narrowRules(wanted: PermissionRule[], limits: PermissionRule[]): PermissionRule[] {
  return limits.flatMap((limit) =>
    wanted.flatMap((rule) => {
      const { action } = STRICTNESS.indexOf(limit.action) > STRICTNESS.indexOf(rule.action) ? limit : rule
      return intersectWildcards(limit.permission, rule.permission).flatMap((permission) =>
        intersectPatterns(limit.pattern, rule.pattern).map((pattern) => ({ permission, pattern, action })),
      )
    }),
  )
}

/** An agent's rules without the prompts that OpenCode has by default. On both lines its defaults end with `*.env.example`. */
export function withoutDefaultPrompts(agent: PermissionRule[]): PermissionRule[] {
  const lastDefault = agent.findIndex(({ pattern }) => pattern === "*.env.example")
  return agent.filter(({ action }, index) => index > lastDefault || action !== "ask")
}
