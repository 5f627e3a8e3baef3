import type { Env } from "@agent-perks/system"

/** Returns the value of a `{{dotted.name}}`. */
export type Lookup = (name: string) => unknown

/** `{{name}}`. Braces around anything else, such as Go's `{{.State}}`, stay as they are. */
export const PLACEHOLDER = /\{\{\s*([A-Za-z_][\w-]*(?:\.[\w-]+)*)\s*\}\}/g
const REFERENCE = /\{env:(\w+)\}/g
const EITHER = new RegExp(`${PLACEHOLDER.source}|${REFERENCE.source}`, "g")

/** A value as text. A string is unchanged, `null` and `undefined` become "", and anything else becomes JSON. */
export function asText(value: unknown): string {
  return typeof value === "string" ? value : value === undefined || value === null ? "" : JSON.stringify(value)
}

/** Every string, number and boolean in a JSON value, as text. */
export function textsIn(value: unknown): string[] {
  const texts: string[] = []
  const pending = [value]
  for (const item of pending) {
    if (typeof item === "object" && item !== null) for (const inner of Object.values(item)) pending.push(inner)
    else if (item !== undefined && item !== null) texts.push(String(item))
  }
  return texts
}

/** The placeholders used anywhere in a JSON value. */
export function placeholderNames(value: unknown): string[] {
  const found = textsIn(value).flatMap((text) => [...text.matchAll(PLACEHOLDER)])
  return [...new Set(found.map(([, name]) => name as string))]
}

export function fillText(template: string, lookup: Lookup): string {
  return template.replace(PLACEHOLDER, (_, name: string) => asText(lookup(name)))
}

function variable(name: string, env: Env): string {
  const value = env[name]
  if (value === undefined) throw new Error(`{env:${name}} is not set`)
  return value
}

export interface Sources {
  lookup: Lookup
  env: Env
}

export interface Slot {
  /** The offset in the template. */
  at: number
  /** Whether this is an `{env:NAME}`, which the manifest's author chose, and not an untrusted value. */
  authored: boolean
}

/** Fills `{{name}}` and `{env:NAME}` in one pass, so that a filled-in value is never expanded again. */
export function fill(
  template: string,
  { lookup, env }: Sources,
  encode: (value: unknown, slot: Slot) => string = asText,
): string {
  return template.replace(EITHER, (_, name: string | undefined, reference: string, at: number) =>
    encode(name ? lookup(name) : variable(reference, env), { at, authored: !name }),
  )
}
