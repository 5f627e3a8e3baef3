import { dig, isObject } from "@agent-perks/system"
import type { WebhookEvent } from "./event.ts"

/** `{a.b}`, `{a.0.b}`, `{a[0].b}`, `{detail-type}`, and `{a|b}` for the first that is there. */
const NAME = /\{([\p{L}_\d[][\p{L}\d_.|[\]-]*)\}/gu
/** These may hold the route's own secret. */
const PRIVATE_HEADER = /token|secret|signature|authorization|api-key|cookie/i

// Names come from the config alone, so these stay small.
const parsedNames = new Map<string, string[][]>()
const parsedTemplates = new Map<string, string[]>()

function remember<Value>(cache: Map<string, Value>, key: string, make: () => Value): Value {
  return cache.get(key) ?? (cache.set(key, make()).get(key) as Value)
}

export function namesIn(template: string): string[] {
  return remember(parsedTemplates, template, () => [
    ...new Set([...template.matchAll(NAME)].map(([, name]) => name as string)),
  ])
}

function valueAt({ payload, names, headers }: WebhookEvent, path: string[]): unknown {
  const [first, second] = path
  const own = dig(payload, path)
  if (second === undefined) {
    if (first === "__raw__") return payload
    // Slack's body has an `event` object of its own.
    return first === "event_type" || (first === "event" && !isObject(own)) ? (names[0] ?? own) : own
  }
  if (own !== undefined) return own
  if (first === "payload") return dig(payload, path.slice(1))
  const isHeader = first === "headers" && /^[\w-]+$/.test(second) && !PRIVATE_HEADER.test(second)
  return isHeader ? (headers.get(second) ?? undefined) : undefined
}

export function lookUp(event: WebhookEvent, name: string): unknown {
  const paths = remember(parsedNames, name, () => name.split("|").map((path) => path.split(/[.[\]]+/).filter(Boolean)))
  let found: unknown
  for (const path of paths) if (path.length > 0) found ??= valueAt(event, path)
  return found
}

export function toText(value: unknown): string {
  return typeof value === "string" ? value : value === null ? "" : JSON.stringify(value)
}

/** The text of each name in the template that the event has. */
export function valuesOf(event: WebhookEvent, template: string, limit: number): Record<string, string> {
  const values: Record<string, string> = Object.create(null)
  for (const name of namesIn(template)) {
    const value = lookUp(event, name)
    if (value === undefined) continue
    // Written afresh only to drop indentation, which would cost tokens.
    const text = name === "__raw__" && event.json?.startsWith('{"') ? event.json : toText(value)
    const over = text.length - limit
    // Providers refuse a request that holds half a surrogate pair, which JSON can carry and a cut can leave.
    values[name] = (over > 0 ? `${text.slice(0, limit)}\n[cut: ${over} more characters]` : text).toWellFormed()
  }
  return values
}

/** One pass, so a value that looks like a name stays as it is. So does a name with no value. */
export function fill(template: string, values: Record<string, string>): string {
  return template.replace(NAME, (whole, name: string) =>
    Object.hasOwn(values, name) ? (values[name] as string) : whole,
  )
}

/** A key with a hole in it is none, or unrelated events would share it. */
export function keyOf(event: WebhookEvent, template: string | undefined): string | undefined {
  if (template === undefined) return undefined
  const values = valuesOf(event, template, 1000)
  return namesIn(template).every((name) => values[name]) ? fill(template, values) : undefined
}
