import { appendToSystem } from "@agent-perks/opencode"
import type { Env } from "@agent-perks/system"
import { fill, fillText } from "../fill/template.ts"
import type { ActionOf } from "../format/schema.ts"
import { type Facts, lookupIn } from "./facts.ts"

/** Rewrites the strings at a path, in place. If the path leads to a list, each item is rewritten. */
function rewrite(container: unknown, [key, ...rest]: string[], edit: (text: string) => string): void {
  if (typeof container !== "object" || container === null || key === undefined) return
  const items = container as Record<string, unknown>
  for (const name of key === "*" ? Object.keys(items) : Object.hasOwn(items, key) ? [key] : []) {
    const value = items[name]
    if (rest.length > 0) rewrite(value, rest, edit)
    else if (typeof value === "string") items[name] = edit(value)
    else if (Array.isArray(value)) rewrite(value, ["*"], edit)
  }
}

export function append(facts: Facts, text: string): void {
  const { system, parts } = facts
  const last = parts?.findLast((part) => part.type === "text" && !part.ignored)
  if (last) last.text += text
  // Some providers accept only one system message, so the text is added to the last one.
  if (system) system.push((system.pop() ?? "") + text)
  if (facts.output !== undefined) facts.output += text
}

/** Carries out an action that only changes the facts. */
export function change(action: ActionOf<"transform" | "append" | "response" | "set">, facts: Facts, env: Env): void {
  const lookup = lookupIn(facts)
  if (action.type === "append") append(facts, fillText(action.text, lookup))
  else if (action.type === "set")
    for (const [name, value] of Object.entries(action.env))
      Object.assign(facts.env ?? {}, { [name]: fill(value, { lookup, env }) })
  else if (action.type === "transform") {
    const inCall = facts.hook === "tool.execute.before"
    const path = (inCall ? action.path.replace(/^args\./, "") : action.path).split(".")
    rewrite(inCall ? facts.args : facts, path, (text) => text.replaceAll(action.find, () => action.replace))
  } else if (facts.system) appendToSystem(facts.system, fillText(action.text, lookup))
  else facts.output = fillText(action.text, lookup)
}
