import { dig, isObject } from "@agent-perks/system"
import type { WebhookEvent } from "./event.ts"

/** A variable: `{a.b}`, `{a.0.b}`, `{a[0].b}`, `{detail-type}`, or `{a|b}` for the first that exists. */
const VARIABLE = /\{([\p{L}_\d[][\p{L}\d_.|[\]-]*)\}/gu
/** Templates cannot read these headers, because they may hold the route's secret. */
const PRIVATE_HEADER = /token|secret|signature|authorization|api-key|cookie/i

// These caches need no eviction, because their keys come only from the config.
const parsedNames = new Map<string, string[][]>()
const parsedTemplates = new Map<string, string[]>()

function cached<Value>(cache: Map<string, Value>, key: string, make: () => Value): Value {
  return cache.get(key) ?? (cache.set(key, make()).get(key) as Value)
}

export function templateVariables(template: string): string[] {
  return cached(parsedTemplates, template, () => [
    ...new Set([...template.matchAll(VARIABLE)].map(([, name]) => name as string)),
  ])
}

function valueAt({ payload, names, headers }: WebhookEvent, path: string[]): unknown {
  const [first, second] = path
  const own = dig(payload, path)
  if (second === undefined) {
    if (first === "__raw__") return payload
    // `event` means the event's name, unless the payload has an `event` object, as Slack's does.
    return first === "event_type" || (first === "event" && !isObject(own)) ? (names[0] ?? own) : own
  }
  if (own !== undefined) return own
  if (first === "payload") return dig(payload, path.slice(1))
  const isHeader = first === "headers" && /^[\w-]+$/.test(second) && !PRIVATE_HEADER.test(second)
  return isHeader ? (headers.get(second) ?? undefined) : undefined
}

export function lookUp(event: WebhookEvent, name: string): unknown {
  const paths = cached(parsedNames, name, () => name.split("|").map((path) => path.split(/[.[\]]+/).filter(Boolean)))
  let found: unknown
  for (const path of paths) if (path.length > 0) found ??= valueAt(event, path)
  return found
}

export function toText(value: unknown): string {
  return typeof value === "string" ? value : value === null ? "" : JSON.stringify(value)
}

/** The value of each of the template's variables that the event has, cut to `limit` characters. */
export function valuesOf(event: WebhookEvent, template: string, limit: number): Record<string, string> {
  const values: Record<string, string> = Object.create(null)
  for (const name of templateVariables(template)) {
    const value = lookUp(event, name)
    if (value === undefined) continue
    // Compact JSON is used as it arrived. Indented JSON is serialised again, because whitespace costs tokens.
    const text = name === "__raw__" && event.json?.startsWith('{"') ? event.json : toText(value)
    const over = text.length - limit
    // Model providers reject a lone surrogate, which can come from the JSON or from the cut.
    values[name] = (over > 0 ? `${text.slice(0, limit)}\n[cut: ${over} more characters]` : text).toWellFormed()
  }
  return values
}

/** Fills in variables in one pass, so braces inside a value are not expanded. Unknown variables stay as written. */
export function fill(template: string, values: Record<string, string>): string {
  return template.replace(VARIABLE, (whole, name: string) =>
    Object.hasOwn(values, name) ? (values[name] as string) : whole,
  )
}

/** Fills in a key's template. If a variable is missing or empty there is no key, or unrelated events would share it. */
export function keyOf(event: WebhookEvent, template: string | undefined): string | undefined {
  if (template === undefined) return undefined
  const values = valuesOf(event, template, 1000)
  return templateVariables(template).every((name) => values[name]) ? fill(template, values) : undefined
}
