import { endAt, isDigit, repeated, sticky } from "../detect/text.ts"
import { type Piece, SHORT_TEXT, type View } from "./view.ts"

/** How a tool prints bytes. `row` matches the groups of one line, without its offset. */
interface Layout {
  /** A quick test that a line is a row. The lines on both sides of a row are read too, since they may be cut short. */
  sign: RegExp
  row: RegExp
  group: RegExp
  bytesOf(group: string): number[]
}

const HEX = "[0-9a-fA-F]"
const row = (source: string): RegExp => new RegExp(String.raw`(?<![\w.])(?:${source})(?![\w:|\t])`, "g")
const hexBytes = (group: string): number[] => (group.match(/../g) ?? []).map((pair) => Number.parseInt(pair, 16))
const littleEndian = (group: string): number[] => hexBytes(group).reverse()
const octal = (group: string): number => Number.parseInt(group, 8)
const WORD = /\w+/g
const hexWords = (digits: number): RegExp => row(`(?:${HEX}{${digits}} )*(?:${HEX}{2}){1,${digits / 2}}`)

const twoOf = (group: string): RegExp => new RegExp(String.raw`\b${group} +${group}\b|\b${group} {3}`)

const spaced = (group: string) => ({ sign: twoOf(group), row: row(`${group}(?: ${group})*`), group: WORD })

const NUMBER_LAYOUTS: readonly Layout[] = [
  // hexdump -C, od -t x1, xxd -g 1, xxd -i, a Node Buffer, and bytes between colons
  {
    sign: new RegExp(`\\b${repeated(`(?:0x)?${HEX}{2}(?:, ?|[ :])`, 4)}`, "i"),
    row: row(`(?:${HEX}{2} ){8} ${HEX}{2}(?: ${HEX}{2}){0,7}|(?:0x)?${HEX}{2}(?:(?:, ?|[ :])(?:0x)?${HEX}{2})*`),
    group: /(?<!\w)(?:0x)?\w\w/g,
    bytesOf: (group) => hexBytes(group.slice(-2)),
  },
  { sign: /\\x/, row: /(?:\\{1,2}x[0-9a-fA-F]{2})+/g, group: /x\w\w/g, bytesOf: (group) => hexBytes(group.slice(1)) },
  // xxd prints words in the order of the file. hexdump, od -x and xxd -e print them little-endian.
  { sign: twoOf(`${HEX}{4}`), row: hexWords(4), group: WORD, bytesOf: hexBytes },
  { sign: twoOf(`${HEX}{8}`), row: hexWords(8), group: WORD, bytesOf: hexBytes },
  { sign: twoOf(`${HEX}{4}`), row: hexWords(4), group: WORD, bytesOf: littleEndian },
  {
    sign: twoOf(`${HEX}{8}`),
    row: row(`(?:${HEX}{8} )*(?:${HEX}{8}| {2}${HEX}{6}| {4}${HEX}{4}| {6}${HEX}{2})`),
    group: WORD,
    bytesOf: littleEndian,
  },
  // od, od -b, xxd -b, and lists of decimal bytes
  { ...spaced("[0-7]{6}"), bytesOf: (group) => [octal(group) & 255, octal(group) >> 8] },
  { ...spaced("[0-7]{3}"), bytesOf: (group) => [octal(group)] },
  { ...spaced("[01]{8}"), bytesOf: (group) => [Number.parseInt(group, 2)] },
  {
    // Only printable characters count, which spares most tables of numbers.
    sign: new RegExp(`\\b${repeated(String.raw`(?:3[2-9]|[4-9]\d|1[0-2]\d)(?:, {0,3}| {1,3})`, 5)}`),
    row: row(String.raw`\d{1,3}(?:(?:, {0,3}| {1,3})\d{1,3})*`),
    group: WORD,
    bytesOf: (group) => [Number(group)],
  },
]

const NAMED: Record<string, number> = { "": 32, sp: 32, nl: 10, "\\n": 10, cr: 13, "\\r": 13, ht: 9, "\\t": 9 }

/** od -c, od -a and hexdump -c give each character four columns. */
const CHARACTERS: Layout = {
  sign: / {3}\S/,
  row: /(?: {3}[ -~]| {2}(?:\\[a-z0]|sp|nl|cr|ht)| [0-3][0-7]{2})+\r?$/g,
  group: /.{4}/g,
  bytesOf(group) {
    const name = group.trim()
    return [name.length === 1 ? name.charCodeAt(0) : (NAMED[name] ?? (octal(name) || 0))]
  },
}

/** Flags for each character. A probe combines those of several characters, which is much faster than testing each in turn. */
const [IN_ROW, NOT_DIGIT, SPACE] = [1, 2, 4]
const FLAGS = new Uint8Array(256).map((_, code) => {
  const character = String.fromCharCode(code)
  return (/[\da-fA-Fx ,:\\]/.test(character) ? IN_ROW : 0) | (isDigit(code) ? 0 : NOT_DIGIT) | (code === 32 ? SPACE : 0)
})
const flagsAt = (text: string, at: number): number => FLAGS[text.charCodeAt(at) & 255] as number
const flagsOfFive = (text: string, at: number): number =>
  flagsAt(text, at) & flagsAt(text, at + 1) & flagsAt(text, at + 2) & flagsAt(text, at + 3) & flagsAt(text, at + 4)
const SHORTEST_ROW = 17
const FIRST_ROW = new RegExp(repeated(String.raw`${HEX}{2}(?:[ ,:]{1,3}(?:0x)?|\\+x)\w{0,6}`, 4) + HEX, "i")
const NEXT_ROW = /[\da-f]{2}(?![g-z])/i
const CHARACTER_ROW = new RegExp(repeated(" {3}\\S", 5), "g")
const WITHIN_CHARACTER_ROW = sticky(` {1,3}\\S${repeated(" {3}\\S", 3)}`)
/** The column beside a dump that shows the same bytes as text. */
const TEXT_COLUMN = /^ {2}.{1,100}/

interface Line {
  start: number
  text: string
}

/** The line that holds `at` and those after it, for as long as `continues` holds, and then one more. */
function linesFrom(text: string, at: number, continues: (line: string) => boolean): Line[] {
  const lines: Line[] = []
  for (let start = text.lastIndexOf("\n", at) + 1; start < text.length; ) {
    const end = text.indexOf("\n", start)
    const line = text.slice(start, end < 0 ? text.length : end)
    lines.push({ start, text: line })
    if (lines.length > 1 && !continues(line)) break
    start += line.length + 1
  }
  return lines
}

/** In JSON, a whole dump is one line with `\n` between its rows. */
function splitEscaped({ start, text }: Line): Line[] {
  let next = start
  return text.split("\\n").map((part) => {
    next += part.length + 2
    return { start: next - part.length - 2, text: part }
  })
}

function decode(lines: Line[], layout: Layout): View[] {
  const bytes: number[] = []
  const pieces: Piece[] = []
  const isRow = lines.map(({ text }) => layout.sign.test(text))
  if (!isRow.includes(true)) return []
  for (const { start, text } of lines.filter((_, at) => isRow[at - 1] || isRow[at] || isRow[at + 1])) {
    const rows = [...text.matchAll(layout.row)]
    const longest = rows.reduce((most, [found]) => Math.max(most, found.length), 0)
    // A row of a dump is the longest match of its line. A line of code or JSON may hold several whole lists.
    const own = rows.find(([found]) => found.length === longest)
    for (const { 0: found, index } of rows.filter((each) => each === own || each[0].length >= SHORTEST_ROW)) {
      const from = bytes.length
      for (const group of found.match(layout.group) ?? []) bytes.push(...layout.bytesOf(group))
      const end = index + found.length
      const column = TEXT_COLUMN.exec(text.slice(end, end + 102))?.[0].length ?? 0
      pieces.push({ start: start + index, end: start + end + column, from, to: bytes.length })
    }
  }
  return bytes.length < 4 ? [] : [{ bytes: Buffer.from(bytes).toString("latin1"), pieces, unitsPerByte: 1, shift: 0 }]
}

const endOf = (lines: Line[]): number => (lines.at(-1) as Line).start + (lines.at(-1) as Line).text.length

/** Where the next row of numbers may be. Any five characters of a row hold a digit, so most of the text can be skipped. */
function nextRow(text: string, from: number): number {
  const stride = text.length <= SHORT_TEXT ? 5 : SHORTEST_ROW - 4
  for (let at = from; at + 4 < text.length; at += stride) {
    if (flagsOfFive(text, at) !== IN_ROW) continue
    const goesOn = flagsOfFive(text, Math.max(0, at - 5)) === IN_ROW || flagsOfFive(text, at + 5) === IN_ROW
    if (goesOn && FIRST_ROW.test(text.slice(Math.max(from, at - 20), at + 40))) return at
  }
  return -1
}

function numberLines(text: string): Line[] {
  const found: Line[][] = []
  for (let at = nextRow(text, 0); at >= 0; ) {
    const lines = linesFrom(text, at, (line) => FIRST_ROW.test(line.slice(0, 120)))
    found.push(lines.filter((line) => NEXT_ROW.test(line.text)).flatMap(splitEscaped))
    at = nextRow(text, endOf(lines))
  }
  return found.flat()
}

/** Searching for `CHARACTER_ROW` is slow. A full row is 64 columns wide, so a look at every 40th finds out whether there is one. */
function hasCharacterRow(text: string): boolean {
  if (text.length <= SHORT_TEXT) return text.includes("   ")
  for (let at = 0; at + 16 < text.length; at += 40) {
    // One of two neighbouring columns holds only spaces.
    const first = flagsAt(text, at) & flagsAt(text, at + 4) & flagsAt(text, at + 8) & flagsAt(text, at + 12)
    const second = flagsAt(text, at + 1) & flagsAt(text, at + 5) & flagsAt(text, at + 9) & flagsAt(text, at + 13)
    if ((first | second) & SPACE && endAt(WITHIN_CHARACTER_ROW, text, first & SPACE ? at : at + 1) >= 0) return true
  }
  return false
}

function characterLines(text: string): Line[] {
  if (!hasCharacterRow(text)) return []
  const found: Line[][] = []
  CHARACTER_ROW.lastIndex = 0
  for (let match = CHARACTER_ROW.exec(text); match; match = CHARACTER_ROW.exec(text)) {
    const lines = linesFrom(text, match.index, (line) => line.search(CHARACTER_ROW) >= 0)
    found.push(lines.filter((line) => line.text.length <= 400))
    CHARACTER_ROW.lastIndex = endOf(lines)
  }
  return found.flat()
}

/** Decodes what `xxd`, `hexdump`, `od` and their like print. Each layout is tried, since several look alike. */
export function decodeDumps(text: string): View[] {
  const [numbers, characters] = [numberLines(text), characterLines(text)]
  if (numbers.length + characters.length === 0) return []
  return [
    ...(numbers.length > 0 ? NUMBER_LAYOUTS.flatMap((layout) => decode(numbers, layout)) : []),
    ...decode(characters, CHARACTERS),
  ]
}
