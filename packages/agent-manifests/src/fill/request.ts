import { isObject } from "@agent-perks/system"
import type { ActionOf } from "../format/schema.ts"
import { asText, fill, PLACEHOLDER, type Slot, type Sources } from "./template.ts"

const WHOLE = new RegExp(`^${PLACEHOLDER.source}$`)
const DOT_SEGMENT = /\/(?:\.|%2e){1,2}(?=\/|$)/i

export interface FilledRequest {
  url: string
  method: string
  headers: Headers
  body?: string
}

/** Throws unless the scheme, host and port all come before the first placeholder. */
export function checkUrl(template: string): void {
  const [fixed = "", name] = template.split(PLACEHOLDER)
  const [, origin, rest] = /^(https?:\/\/[^/?#\\\s]+|\{env:\w+\}[^/?#\\\s]*)([/?#]|$)/i.exec(fixed) ?? []
  if (name && !rest) throw new Error(`{{${name}}} could change the host. A value may only come after the host's / or ?`)
  if (!origin) throw new Error("must begin with http:// or https:// and a host")
  if (!origin.includes("{env:") && !URL.canParse(origin)) throw new Error(`${origin} is not a valid address`)
}

const escapeUrl = (value: unknown): string => encodeURIComponent(asText(value).toWellFormed())

function fillUrl(template: string, sources: Sources): string {
  const encode = (value: unknown, { authored }: Slot): string => (authored ? asText(value) : escapeUrl(value))
  const url = fill(template, sources, encode)
  const plain = fill(template, { ...sources, lookup: () => "x" }, encode)
  const hasDotSegment = (address: string): boolean => DOT_SEGMENT.test(address.split(/[?#]/, 1)[0] as string)
  // An {env:…} may expand to only part of the origin, which would let a value complete the host.
  const { origin } = URL.parse(fill(template.split(PLACEHOLDER, 1)[0] as string, sources)) ?? {}
  if (!origin?.startsWith("http") || URL.parse(url)?.origin !== origin)
    throw new Error(`${template} does not give an http or https address with a fixed host`)
  if (hasDotSegment(url) && !hasDotSegment(plain))
    throw new Error('a value of "." or ".." would change the path of the URL')
  return url
}

function escapeHeader(value: unknown): string {
  const text = asText(value)
  if (/[^\t\x20-\x7e]/.test(text)) throw new Error("a value for a header must be one line of ASCII")
  return text
}

/** In an object or a list, a string that is one placeholder keeps its value's type. */
function fillData(data: unknown, sources: Sources): unknown {
  if (Array.isArray(data)) return data.map((item) => fillData(item, sources))
  if (isObject(data))
    return Object.fromEntries(Object.entries(data).map(([key, item]) => [key, fillData(item, sources)]))
  if (typeof data !== "string") return data
  const name = WHOLE.exec(data)?.[1]
  return name ? sources.lookup(name) : fill(data, sources)
}

function fillJson(template: string, sources: Sources): string {
  let [read, inString] = [0, false]
  return fill(template, sources, (value, { at }) => {
    for (; read < at; read++) {
      if (template[read] === "\\") read++
      else if (template[read] === '"') inString = !inString
    }
    return inString ? JSON.stringify(asText(value)).slice(1, -1) : JSON.stringify(value ?? null)
  })
}

function guessType(body: unknown): string {
  if (typeof body !== "string" || /^\s*(?:\{\s*["}]|\[\s*(?:["[{\]\d]))/.test(body)) return "application/json"
  return /^[\w.-]+=\S*$/.test(body) ? "application/x-www-form-urlencoded" : "text/plain; charset=utf-8"
}

function fillBody(body: unknown, type: string, sources: Sources): string {
  const form = /x-www-form-urlencoded/i.test(type)
  if (typeof body !== "string") {
    const data = fillData(body, sources) as object
    const pairs = (): string[][] => Object.entries(data).map(([key, value]) => [key, asText(value)])
    return form ? String(new URLSearchParams(pairs())) : JSON.stringify(data)
  }
  if (/json/i.test(type)) return fillJson(body, sources)
  if (/xml|html/i.test(type))
    return fill(body, sources, (value) => asText(value).replace(/[<>&"']/g, (mark) => `&#${mark.charCodeAt(0)};`))
  return fill(body, sources, form ? escapeUrl : asText)
}

/** Builds the request of an `http` action, and encodes each value to suit its position. */
export function fillRequest({ url, method, headers = {}, body }: ActionOf<"http">, sources: Sources): FilledRequest {
  const filled = new Headers(
    Object.entries(headers).map(([name, value]): [string, string] => [name, fill(value, sources, escapeHeader)]),
  )
  if (body === undefined) return { url: fillUrl(url, sources), method: method ?? "GET", headers: filled }
  const type = filled.get("content-type") ?? guessType(body)
  filled.set("content-type", type)
  return { url: fillUrl(url, sources), method: method ?? "POST", headers: filled, body: fillBody(body, type, sources) }
}
