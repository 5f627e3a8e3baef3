import { createRequire } from "node:module"
import type { Range } from "./span.ts"

const require = createRequire(import.meta.url)

const SPACE = String.raw`\t-\r \x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`
const TOKEN = /\\.|\[(?:\\.|[^\]\\])*\]|./gs

/** Backtracking takes more than linear time only if something can still fail after a repetition that has no limit. */
function mayBacktrack(source: string): boolean {
  const shape = source.replace(TOKEN, (token) => (token.length > 1 ? "a" : token))
  return /(?:[*+]|,\})\??[^?]/.test(shape) || /\)(?:[*+]|\{\d+,)/.test(shape)
}

/** Spells out what RE2 would read differently from JavaScript. Returns nothing if that cannot be done. */
function forRe2({ source, dotAll, multiline, unicodeSets }: RegExp): string | undefined {
  let exact = !unicodeSets
  const translated = source.replace(TOKEN, (token) => {
    if (token === ".") return dotAll ? "(?s:.)" : String.raw`[^\n\r\x{2028}\x{2029}]`
    if (token === "\\s" || token === "\\S") return `[${token === "\\S" ? "^" : ""}${SPACE}]`
    // RE2 does not end a line at a carriage return, and has escapes and classes that JavaScript lacks.
    if ((multiline && token === "$") || /^\\[AzQECa1-9k]$|^\[\^?\]$|^\[.*\[:/.test(token)) exact = false
    return token.startsWith("[") ? token.replace(/\\./g, (escaped) => (escaped === "\\s" ? SPACE : escaped)) : token
  })
  return exact ? translated.replace(/\\(?:u([\da-f]{4})|u\{([\da-f]+)\}|.)/gi, unicodeEscape) : undefined
}

function unicodeEscape(whole: string, plain?: string, braced?: string): string {
  return (plain ?? braced) ? `\\x{${plain ?? braced}}` : whole
}

function linearSearch(regex: RegExp): ((text: string) => Range[]) | undefined {
  const source = forRe2(regex)
  if (source === undefined) return undefined
  // Few configs need this library, so it is not loaded at start-up.
  const { RE2JS } = require("re2js") as typeof import("re2js")
  try {
    const compiled = RE2JS.compile(`${regex.ignoreCase ? "(?i)" : ""}${regex.multiline ? "(?m)" : ""}${source}`)
    return function search(text) {
      const ranges: Range[] = []
      if (!compiled.test(text)) return ranges
      for (const matcher = compiled.matcher(text); matcher.find(); )
        ranges.push({ start: matcher.start(), end: matcher.end() })
      return ranges
    }
  } catch {
    // RE2 has no lookaround, so such a pattern runs as it was written.
    return undefined
  }
}

/** Returns a search for a user's regex that takes linear time wherever the pattern allows it. */
export function searchFor(regex: RegExp): (text: string) => Range[] {
  const linear = mayBacktrack(regex.source) ? linearSearch(regex) : undefined
  return (
    linear ??
    ((text) => [...text.matchAll(regex)].map(({ 0: value, index }) => ({ start: index, end: index + value.length })))
  )
}
