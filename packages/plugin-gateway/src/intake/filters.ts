import { statSync } from "node:fs"
import { isDeepStrictEqual } from "node:util"
import { parseDocument, readText } from "@agent-perks/config"
import { isObject } from "@agent-perks/system"
import type { Filter } from "../config/filter-schema.ts"
import { toRegex } from "../regex.ts"
import type { WebhookEvent } from "./event.ts"
import { lookUp, toText } from "./template.ts"

const lists = new Map<string, { stamp: string; entries: Set<string> }>()

function parseList(file: string, text: string): string[] {
  if (!/\.jsonc?$/i.test(file) && !/^\s*(\{|\[\s*["\d\]])/.test(text))
    return text.split(/[\r\n]+/).flatMap((line) => line.trim() || [])
  const { list } = parseDocument(file, `{"list":${text}\n}`, true).data
  return isObject(list) ? Object.keys(list) : [list].flat().map(toText)
}

/** The items of a JSON array, the keys of a JSON object, or the lines of any other file. Edits count at once. */
export function readList(file: string): Set<string> {
  const stat = statSync(file, { throwIfNoEntry: false })
  if (!stat) throw new Error(`the in_file ${file} does not exist`)
  const stamp = `${stat.ino} ${stat.size} ${stat.mtimeMs}`
  const cached = lists.get(file)
  if (cached?.stamp === stamp) return cached.entries
  const entries = new Set(parseList(file, readText(file) ?? ""))
  lists.set(file, { stamp, entries })
  return entries
}

/** 4 and "4" are the same, since forms and headers have only text. */
function same(value: unknown, wanted: unknown): boolean {
  if (typeof value === "object" || typeof wanted === "object") return isDeepStrictEqual(value, wanted)
  return value !== undefined && String(value) === String(wanted)
}

function contains(value: unknown, wanted: unknown): boolean {
  if (typeof value === "string") return value.includes(toText(wanted))
  // A forge's labels are objects, and people mean their names.
  if (Array.isArray(value))
    return value.some((item) => same(item, wanted) || (isObject(item) && same(item.name ?? item.title, wanted)))
  return isObject(value) && Object.hasOwn(value, toText(wanted))
}

export function holds(filter: Filter, event: WebhookEvent, locate: (file: string) => string): boolean {
  const inner = (other: Filter): boolean => holds(other, event, locate)
  if (filter.all?.every(inner) === false || filter.any?.some(inner) === false) return false
  if (filter.not && inner(filter.not)) return false
  if (!filter.field) return true

  const value = lookUp(event, filter.field)
  const there = value !== undefined
  return (
    (filter.exists === undefined || filter.exists === there) &&
    (filter.missing === undefined || filter.missing !== there) &&
    (filter.equals === undefined || same(value, filter.equals)) &&
    (filter.not_equals === undefined || !same(value, filter.not_equals)) &&
    (filter.contains === undefined || contains(value, filter.contains)) &&
    (filter.in === undefined || filter.in.some((wanted) => same(value, wanted))) &&
    (filter.in_file === undefined || (there && readList(locate(filter.in_file)).has(toText(value)))) &&
    (filter.regex === undefined || (there && toRegex(filter.regex).test(toText(value))))
  )
}
