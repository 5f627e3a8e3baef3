import type { Rule } from "./scanner.ts"
import type { Label, Span } from "./span.ts"
import { before, COLOUR, endAt, lineBefore, looksRandom, matchAt } from "./text.ts"

const KEY: Label = { category: "PRIVATE_KEY", kind: "credential" }
/** This is several times the size of an 8192-bit PGP key with subkeys. */
const MAX_LENGTH = 65_536
const ARMOUR = /PRIVATE KEY(?: BLOCK)? ?-{4,5}/y
const PUTTY = /Private-Lines: \d+/y
const ON_ONE_LINE = /((?:\\+[nr]| )*)((?:[A-Za-z0-9+/=:, ]|\\+[nr/]|-(?!-)){40,})/y
const BASE64_CHUNKS = new RegExp(`${COLOUR}|\\\\+[nr]|([A-Za-z0-9+/]+={0,2}|=[A-Za-z0-9+/]{4})`, "g")

/** The key material of one line, which may have a line number, a diff's sign, quotes or a comment sign around it. */
function material(line: string, offset: number, added: boolean): Span | undefined {
  let longest: Span | undefined
  for (const { 1: chunk, index } of line.matchAll(BASE64_CHUNKS)) {
    if (!chunk || (/^\d+$/.test(chunk) && !longest)) continue
    const start = offset + index + (added && chunk.startsWith("+") && !longest ? 1 : 0)
    const end = offset + index + chunk.length
    if (end > start && (!longest || end - start >= longest.end - longest.start)) longest = { start, end, label: KEY }
  }
  return longest
}

/**
 * Reports each line of a key separately, so that line numbers and indentation stay outside the placeholders and are never
 * restored into a file. `lines` start next to the BEGIN or END line and move away from it.
 */
function takeLines(text: string, lines: Iterable<[number, number]>, added: boolean, found: Span[]): void {
  let short: Span | undefined
  let [taken, passed] = [0, 0]
  for (const [start, end] of lines) {
    const line = text.slice(start, end)
    const armour = line.indexOf("----")
    const span = material(armour < 0 ? line : line.slice(0, armour), start, added)
    const full = span && span.end - span.start >= 20 && looksRandom(text.slice(span.start, span.end))
    // A short line counts only next to a full line, the BEGIN or END line, or PGP's checksum.
    if (short && (full || armour >= 0 || (span && text[span.start] === "="))) found.push(short)
    short = undefined
    if (full) taken = found.push(span)
    if (armour >= 0 || line.includes("Private-MAC")) return
    if (full) passed = 0
    else if (++passed > (taken ? 2 : 4)) return
    else if (span && !/[A-Za-z]: /.test(line) && line.length - (span.end - span.start) < 40) short = span
  }
}

function* linesAfter(text: string, at: number): Generator<[number, number]> {
  const near = text.slice(at, at + MAX_LENGTH)
  for (let start = near.indexOf("\n") + 1; start > 0; start = near.indexOf("\n", start) + 1) {
    const end = near.indexOf("\n", start)
    yield [at + start, at + (end < 0 ? near.length : end)]
  }
}

function* linesBefore(text: string, at: number): Generator<[number, number]> {
  const near = before(text, at, MAX_LENGTH)
  const offset = at - near.length
  for (let end = near.lastIndexOf("\n"); end > 0; end = near.lastIndexOf("\n", end - 1)) {
    yield [offset + near.lastIndexOf("\n", end - 1) + 1, offset + end]
  }
}

export const privateKeys: Rule = {
  triggers: ["private k", "private-l"],
  find(text, at, found) {
    const end = Math.max(endAt(ARMOUR, text, at), endAt(PUTTY, text, at))
    if (end < 0) return
    const line = lineBefore(text, at)
    const added = /^(?:\s*\d+[:\t|] ?)?\+/.test(line)
    const count = found.length
    // A file that was read from an offset may show only the end of a key, so we search backwards from the END line.
    if (/END [A-Z0-9 ]{0,20}$/.test(line)) {
      if (!line.includes("BEGIN") && line.length < 80) takeLines(text, linesBefore(text, at), added, found)
      return end
    }
    const [, gap = "", body = ""] = matchAt(ON_ONE_LINE, text, end) ?? []
    const start = end + gap.length
    const length = body.length - (/(?:\\+[nr]| )*$/.exec(body.slice(-12))?.[0].length ?? 0)
    if (/[A-Za-z0-9+/]{20}/.test(body)) found.push({ start, end: start + length, label: KEY })
    if (!text.startsWith("----", start + body.length)) takeLines(text, linesAfter(text, end), added, found)
    return found.length > count ? (found.at(-1) as Span).end : end
  },
}
