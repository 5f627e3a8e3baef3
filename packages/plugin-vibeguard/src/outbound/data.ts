import { isObject } from "@agent-perks/system"

/** Changes one text. `name` is the key that it is stored under. */
export type Rewrite = (text: string, name?: string) => string

/** This depth is far more than real data has, and far less than would overflow the stack. */
const MAX_DEPTH = 500

export function checkDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw new Error(`VibeGuard cannot check a value that is nested over ${MAX_DEPTH} levels deep`)
}

/** Applies `change` to each item, and gives the same array back when none changed. */
export function mapItems(items: unknown[], change: (item: unknown) => unknown): unknown[] {
  let copy: unknown[] | undefined
  for (let index = 0; index < items.length; index++) {
    const next = change(items[index])
    if (next === items[index]) continue
    copy ??= items.slice()
    copy[index] = next
  }
  return copy ?? items
}

/** Rewrites every key, string and number of a tool's arguments or result. Unchanged objects are not copied. */
export function rewriteData(value: unknown, rewrite: Rewrite, name?: string, depth = 0): unknown {
  if (typeof value === "string") return rewrite(value, name)
  if (typeof value === "number" && Math.abs(value) >= 1000) {
    const text = rewrite(String(value), name)
    return text === String(value) ? value : text
  }
  checkDepth(depth)
  if (Array.isArray(value)) return mapItems(value, (item) => rewriteData(item, rewrite, name, depth + 1))
  if (!isObject(value)) return value
  let changed = false
  const entries = Object.entries(value).map(([key, item]) => {
    const entry = [rewrite(key), rewriteData(item, rewrite, key, depth + 1)] as const
    changed ||= entry[0] !== key || entry[1] !== item
    return entry
  })
  return changed ? Object.fromEntries(entries) : value
}

const TEXT_TYPE = /^text\/|[/+](?:json|xml|x-?yaml|yaml|toml|javascript|x-sh|sql|x-ndjson|x-pem-file)\b/i

/** Rewrites an attachment in base64 if it is text, and leaves anything else as it is. */
export function rewriteBase64(data: string, type: string, rewrite: Rewrite): string {
  if (!TEXT_TYPE.test(type)) return data
  const bytes = Buffer.from(data, "base64")
  // Latin-1 keeps every byte of a text that is not UTF-8.
  const encoding = Buffer.from(bytes.toString()).equals(bytes) ? "utf8" : "latin1"
  const text = bytes.toString(encoding)
  const next = rewrite(text)
  return next === text ? data : Buffer.from(next, encoding).toString("base64")
}

/** Like `rewrite`, but looks inside a data URL. */
export function rewriteUrl(url: string, rewrite: Rewrite): string {
  const [head, type = ""] = /^data:([^,\s]{0,200});base64,(?=[\w+/=-]*$)/.exec(url) ?? []
  return head ? head + rewriteBase64(url.slice(head.length), type, rewrite) : rewrite(url)
}
