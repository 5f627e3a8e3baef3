import { statSync } from "node:fs"
import { isDeepStrictEqual } from "node:util"
import { parseDocument, readText } from "@agent-perks/config"
import { isObject } from "@agent-perks/system"
import type { Filter } from "../config/filter-schema.ts"
import { type Regex, toRegex } from "../regex.ts"
import type { WebhookEvent } from "./event.ts"
import { quoteLongIntegers, unwrap } from "./exact-json.ts"
import { lookUp, toText } from "./template.ts"

const lists = new Map<string, { version: string; entries: Set<string> }>()

const regexes = new Map<string, Regex>()

/** The cache needs no eviction, because its keys come only from the config. */
function regexOf(pattern: string): Regex {
  const regex = regexes.get(pattern) ?? toRegex(pattern)
  regexes.set(pattern, regex)
  return regex
}

function parseList(file: string, text: string): string[] {
  if (!/\.jsonc?$/i.test(file) && !/^\s*(\{|\[\s*["\d\]])/.test(text))
    return text.split(/[\r\n]+/).flatMap((line) => line.trim() || [])
  const { list } = parseDocument(file, `{"list":${quoteLongIntegers(text)}\n}`, true).data
  return isObject(list) ? Object.keys(list) : [list].flat().map(toText)
}

/** The items of a JSON array, the keys of a JSON object, or the lines of any other file. Cached until it changes. */
export function readList(file: string): Set<string> {
  const stat = statSync(file, { throwIfNoEntry: false })
  if (!stat) throw new Error(`the in_file ${file} does not exist`)
  const version = `${stat.ino} ${stat.size} ${stat.mtimeMs}`
  const cached = lists.get(file)
  if (cached?.version === version) return cached.entries
  const entries = new Set(parseList(file, readText(file) ?? ""))
  lists.set(file, { version, entries })
  return entries
}

/** 4 and "4" count as equal, because values from forms and headers are always strings. */
function looselyEqual(given: unknown, wanted: unknown): boolean {
  const value = unwrap(given)
  if (typeof value === "object" || typeof wanted === "object") return isDeepStrictEqual(value, wanted)
  return value !== undefined && String(value) === String(wanted)
}

function contains(value: unknown, wanted: unknown): boolean {
  if (typeof value === "string") return value.includes(toText(wanted))
  // A forge sends labels as objects, so `contains` also compares an item's name or title.
  if (Array.isArray(value))
    return value.some(
      (item) => looselyEqual(item, wanted) || (isObject(item) && looselyEqual(item.name ?? item.title, wanted)),
    )
  return isObject(value) && Object.hasOwn(value, toText(wanted))
}

export function matchesFilter(filter: Filter, event: WebhookEvent, locate: (file: string) => string): boolean {
  const inner = (other: Filter): boolean => matchesFilter(other, event, locate)
  if (filter.all?.every(inner) === false || filter.any?.some(inner) === false) return false
  if (filter.not && inner(filter.not)) return false
  if (!filter.field) return true

  const value = lookUp(event, filter.field)
  const exists = value !== undefined
  return (
    (filter.exists === undefined || filter.exists === exists) &&
    (filter.missing === undefined || filter.missing !== exists) &&
    (filter.equals === undefined || looselyEqual(value, filter.equals)) &&
    (filter.not_equals === undefined || !looselyEqual(value, filter.not_equals)) &&
    (filter.contains === undefined || contains(value, filter.contains)) &&
    (filter.in === undefined || filter.in.some((wanted) => looselyEqual(value, wanted))) &&
    (filter.in_file === undefined || (exists && readList(locate(filter.in_file)).has(toText(value)))) &&
    (filter.regex === undefined || (exists && regexOf(filter.regex).test(toText(value))))
  )
}
