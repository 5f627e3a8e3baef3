import { isFalsePositive } from "./false-positives.ts"
import { categoryOfName, type SecretType, secretTypeOf } from "./names.ts"
import { isLabel, readPassphrase } from "./phrases.ts"
import type { Rule } from "./scanner.ts"
import { isSecretValue } from "./secret-values.ts"
import { SEPARATORS } from "./separators.ts"
import { contextOf, LINE_START, stopOf } from "./sites.ts"
import type { Range } from "./span.ts"
import {
  before,
  characterTable,
  endAt,
  isAlphanumeric,
  isDigit,
  isRandomMix,
  isSymbolMix,
  lineBefore,
  matchAt,
  NEXT_LINE,
  nextRun,
  sticky,
} from "./text.ts"
import { credential, readValue, type Value } from "./values.ts"

function nameStart(text: string, at: number): number {
  let start = at
  for (; start > at - 64; start--) {
    const code = text.charCodeAt(start - 1)
    if (!isAlphanumeric(code) && code !== 95 && code !== 45 && code !== 46) break
  }
  // The `n` of `\n` and the `0m` of a colour code are not part of the name.
  if (text[start - 1] === "\\") return start + 1
  return text[start - 1] === "[" || text[start - 1] === ";" ? Math.max(start, endAt(/\d{0,3}m/y, text, start)) : start
}

const CLOSING_TAG = sticky(`(?:${NEXT_LINE}){0,3}(?:</|]]>)`)
const AFTER_KEY = /:| {0,40}=>/y
const PLAIN_SIGN = /=|: +| +:?= +/y
const REST_OF_LINE = sticky(String.raw`[^\s"'\x60\\]{10,200}(?= *(?:$|[\r\n]| #))`)

/** Reads a generated password that fills the rest of its line, with the commas and brackets that `readValue` stops at. */
function wholeLine(text: string, name: Range, type: SecretType): Value | undefined {
  const at = endAt(PLAIN_SIGN, text, name.end)
  const end = endAt(REST_OF_LINE, text, at)
  if (end < 0 || !LINE_START.test(lineBefore(text, name.start).replace(/export $/, ""))) return undefined
  const content = text.slice(at, end)
  const fits =
    (isRandomMix(content) || isSymbolMix(content)) &&
    !/^[\w$.]+[([].*[)\]][,;]?$/.test(content) &&
    isSecretValue(type, content, "variable")
  return fits ? { start: at, end, quoted: false } : undefined
}

function secretAfter(text: string, { start, end }: Range, type: SecretType): Value | undefined {
  const [name, lead] = [text.slice(start, end), lineBefore(text, start)]
  for (const [syntax, pattern] of SEPARATORS) {
    const at = endAt(pattern, text, end)
    if (at < 0) continue
    const site = { syntax, name, separator: text.slice(end, at), lead }
    const value = readValue(text, at, stopOf(site))
    if (!value || value.end - value.start < 4) continue
    if (syntax === "element" && endAt(CLOSING_TAG, text, value.end) < 0) continue
    // A quoted text before a colon or an arrow is the next key, and not this name's value.
    if (value.quoted && /[\n[,]/.test(site.separator) && endAt(AFTER_KEY, text, value.end + 1) >= 0) continue
    // In `a ? "Bad password" : "b" === c`, the text after the colon belongs to a comparison.
    if (value.quoted && text.startsWith("==", value.end + 1)) continue
    const content = text.slice(value.start, value.end)
    const context = contextOf(site, text, value, type)
    if (isSecretValue(type, content, context) && !isFalsePositive({ ...site, content, context, type }))
      return isLabel(text, value, lead + name) ? undefined : value
  }
  return undefined
}

const BLOCK_LINE = sticky(String.raw`${NEXT_LINE}([\w+/.-]{2,400}={0,2})(?=\r?\n|$)`)

/** A long value in a YAML block goes on over further lines. */
function restOfBlock(text: string, separator: string, first: Range): Range[] {
  const lines: Range[] = []
  if (!/^: *[|>]/.test(separator)) return lines
  for (
    let line = matchAt(BLOCK_LINE, text, first.end);
    line && /[ \t]/.test(line[0]);
    line = matchAt(BLOCK_LINE, text, BLOCK_LINE.lastIndex)
  )
    lines.push({ start: BLOCK_LINE.lastIndex - (line[1] as string).length, end: BLOCK_LINE.lastIndex })
  return lines
}

const NAME_TRIGGERS =
  "pass pwd _pw tpw dpw npw psk secr toke key auth cred bearer _pat jwt salt pepp hmac mnem sig= _sas sk= ogin= ssid onid .sid"
const NAME_REST = sticky(String.raw`[\w-]{0,48}(?:\.(?:value|base)\b)?`)
/** A quick test that one of `SEPARATORS` could follow. It rules out most names in source code. */
const MAYBE_SEPARATOR = sticky(
  String.raw`["'\x60\\\]&*\x1b\t\r\n:：=>[%是为為は는은]|[?.+!|][:=?|]|</|[({](?:\\?["']|\r?\n)|\.equals| \{ get| (?:[ =:|│→?"'\\<-]|[.+!]=|eq |ne |[^\s]{4}|is|was|has|to|As|for|o[fnr])`,
)

/** How many characters after a name `hasLongValue` searches. */
const SEARCH_LENGTH = 400
const IN_VALUE = characterTable(/[\w+/=.~:%-]/)

/** Source code is full of `key`, which counts only with a value of 16 characters or more that has a digit. */
function hasLongValue(text: string, from: number): boolean {
  const limit = from + SEARCH_LENGTH
  for (let at = nextRun(text, from, IN_VALUE, 16, limit); at >= 0; at = nextRun(text, at, IN_VALUE, 16, limit))
    for (; at < limit && IN_VALUE[text.charCodeAt(at)] === 1; at++) if (isDigit(text.charCodeAt(at))) return true
  // A value that the limit cuts short may be long.
  for (let at = limit - 1; at >= from && at < text.length && IN_VALUE[text.charCodeAt(at)] === 1; at--)
    if (isDigit(text.charCodeAt(at))) return true
  return false
}

/** Finds a value after a name that suggests a secret, in env files, YAML, JSON, XML, code, queries, flags and sentences. */
export const assignments: Rule = {
  triggers: [...NAME_TRIGGERS.split(" "), " pw"],
  find(text, trigger, found) {
    const at = text[trigger] === " " ? trigger + 1 : trigger
    const end = endAt(NAME_REST, text, at)
    if (endAt(MAYBE_SEPARATOR, text, end) < 0) return end
    const start = nameStart(text, at)
    const name = text.slice(start, end)
    const type = secretTypeOf(name)
    // `$TOKEN …` uses a variable instead of setting it, and `!secret …` is a YAML tag.
    if (
      !type ||
      (text[start - 1] === "!" && text[end] === " ") ||
      (before(text, start, 1) === "$" && !/^"? ?(?:\.|\?\?|[!=]{1,2})?=/.test(text.slice(end, end + 4)))
    )
      return end
    if (type === "maybe" && !hasLongValue(text, end)) return end
    const range = { start, end }
    const value = wholeLine(text, range, type) ?? readPassphrase(text, range, type) ?? secretAfter(text, range, type)
    if (!value) return end
    const lines = [value, ...restOfBlock(text, text.slice(end, value.start), value)]
    for (const line of lines) found.push(credential(line, categoryOfName(name)))
    return lines.at(-1)?.end
  },
}
