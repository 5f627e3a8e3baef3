import { endAt } from "../detect/text.ts"
import { characterTable, nextRun, type Piece, SHORT_TEXT, type View } from "./view.ts"

/** How a tool prints bytes. `row` matches the groups of one line, without its offset. */
interface Layout {
  row: RegExp
  group: RegExp
  bytesOf(group: string): number[]
}

const HEX = "[0-9a-fA-F]"
const row = (source: string): RegExp => new RegExp(String.raw`(?<![\w.])(?:${source})(?![\w:|\t])`, "g")
const spaced = (group: string, last = ""): RegExp => row(`${group}(?: ${group})*${last}`)
const hexBytes = (group: string): number[] => [...Buffer.from(group, "hex")]
const littleEndian = (group: string): number[] => hexBytes(group).reverse()
const octal = (group: string): number => Number.parseInt(group, 8)
const WORD = /\w+/g
const hexWords = (digits: number): RegExp => row(`(?:${HEX}{${digits}} )*(?:${HEX}{2}){1,${digits / 2}}`)

const NUMBER_LAYOUTS: readonly Layout[] = [
  // hexdump -C, od -t x1, xxd -g 1, xxd -i, a Node Buffer, and bytes between colons
  {
    row: row(`(?:${HEX}{2} ){8} ${HEX}{2}(?: ${HEX}{2}){0,7}|(?:0x)?${HEX}{2}(?:(?:, ?|[ :])(?:0x)?${HEX}{2})*`),
    group: /(?<!\w)(?:0x)?\w\w/g,
    bytesOf: (group) => hexBytes(group.slice(-2)),
  },
  { row: /(?:\\{1,2}x[0-9a-fA-F]{2})+/g, group: /x\w\w/g, bytesOf: (group) => hexBytes(group.slice(1)) },
  // xxd prints words in the order of the file. hexdump, od -x and xxd -e print them little-endian.
  { row: hexWords(4), group: WORD, bytesOf: hexBytes },
  { row: hexWords(8), group: WORD, bytesOf: hexBytes },
  { row: hexWords(4), group: WORD, bytesOf: littleEndian },
  {
    row: row(`(?:${HEX}{8} )*(?:${HEX}{8}| {2}${HEX}{6}| {4}${HEX}{4}| {6}${HEX}{2})`),
    group: WORD,
    bytesOf: littleEndian,
  },
  // od, od -b, xxd -b, and lists of decimal bytes
  { row: spaced("[0-7]{6}"), group: WORD, bytesOf: (group) => [octal(group) & 255, octal(group) >> 8] },
  { row: spaced("[0-7]{3}"), group: WORD, bytesOf: (group) => [octal(group)] },
  { row: spaced("[01]{8}"), group: WORD, bytesOf: (group) => [Number.parseInt(group, 2)] },
  { row: row(String.raw`\d{1,3}(?:(?:, {0,3}| {1,3})\d{1,3})*`), group: WORD, bytesOf: (group) => [Number(group)] },
]

const NAMED: Record<string, number> = { "": 32, sp: 32, nl: 10, "\\n": 10, cr: 13, "\\r": 13, ht: 9, "\\t": 9 }

/** od -c, od -a and hexdump -c give each character four columns. */
const CHARACTERS: Layout = {
  row: /(?: {3}[ -~]| {2}(?:\\[a-z0]|sp|nl|cr|ht)| [0-3][0-7]{2})+\r?$/g,
  group: /.{4}/g,
  bytesOf(group) {
    const name = group.trim()
    return [name.length === 1 ? name.charCodeAt(0) : (NAMED[name] ?? (octal(name) || 0))]
  },
}

const IN_DUMP = characterTable(/[\da-fA-Fx ,:\\]/)
const SHORTEST_ROW = 17
const FIRST_ROW = /(?:[\da-f]{2}(?:[ ,:]{1,3}(?:0x)?|\\+x)\w{0,6}?){4}[\da-f]/i
const NEXT_ROW = /[\da-f]{2}(?![g-z])/i
const CHARACTER_ROW = /(?: {3}\S){5}/g
const WITHIN_CHARACTER_ROW = / {1,3}\S(?: {3}\S){3}/y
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
  for (const { start, text } of lines) {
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

function numberLines(text: string): Line[] {
  const found: Line[][] = []
  for (let at = nextRun(text, 0, IN_DUMP, SHORTEST_ROW); at >= 0; ) {
    while (text.charCodeAt(at) === 32) at++
    const isDump = FIRST_ROW.test(text.slice(at, at + 60))
    const lines = isDump ? linesFrom(text, at, (line) => FIRST_ROW.test(line.slice(0, 120))) : []
    if (isDump) found.push(lines.filter((line) => NEXT_ROW.test(line.text)).flatMap(splitEscaped))
    at = nextRun(text, isDump ? endOf(lines) : at + 1, IN_DUMP, SHORTEST_ROW)
  }
  return found.flat()
}

/** Searching for `CHARACTER_ROW` is slow. A full row is 64 columns wide, so a look at every 40th finds out whether there is one. */
function hasCharacterRow(text: string): boolean {
  if (text.length <= SHORT_TEXT) return true
  for (let at = 0; at + 16 < text.length; at += 40) {
    const space = text.charCodeAt(at) === 32 ? at : at + 1
    const repeats =
      text.charCodeAt(space) === 32 && text.charCodeAt(space + 4) === 32 && text.charCodeAt(space + 8) === 32
    if (repeats && endAt(WITHIN_CHARACTER_ROW, text, space) >= 0) return true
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
  return [
    ...(numbers.length > 0 ? NUMBER_LAYOUTS.flatMap((layout) => decode(numbers, layout)) : []),
    ...decode(characters, CHARACTERS),
  ]
}
