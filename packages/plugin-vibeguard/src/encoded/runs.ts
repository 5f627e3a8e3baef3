import type { Range } from "../detect/span.ts"
import { LONG_RUN, RUN_CHARACTER, type Survey, survey } from "../detect/survey.ts"
import { characterTable, endAt, NEXT_LINE, nextRun } from "../detect/text.ts"
import { type Piece, SHORT_TEXT, type View } from "./view.ts"

const IN_RUN = characterTable(RUN_CHARACTER)
const PIECE = /[\r\n]*[\w+/-]+={0,2}/y
const GAP = new RegExp(String.raw`(?:\\r|\\)?${NEXT_LINE.replace("[+-]?", "")}(?=[\w+/-])`, "y")

const SHORTEST_IN_SHORT_TEXT = 8
/** A shorter run on a single line is nearly always a word. */
const SHORTEST_ON_ONE_LINE = 16

/** Reads the run at `at`, and the lines that continue it. */
function readLines(text: string, at: number): Range[] {
  const lines: Range[] = []
  for (let start = at, end = endAt(PIECE, text, at); end >= 0; end = endAt(PIECE, text, start)) {
    while (text.charCodeAt(start) < 32) start++
    lines.push({ start, end })
    start = text[end - 1] === "=" ? -1 : endAt(GAP, text, end)
  }
  // In a diff, each line starts with a sign that is also a base64 character.
  const signed = lines.length > 1 && lines.every(({ start }) => text[start] === "+" || text[start] === "-")
  return signed ? lines.map(({ start, end }) => ({ start: start + 1, end })) : lines
}

const HEX_DIGIT = characterTable(/[\da-fA-F]/)
const SMALL_LETTER = characterTable(/[a-z]/)
const CAPITAL_OR_DIGIT = characterTable(/[A-Z\d]/)

/** Tells encoded text from names and paths, which have few capitals and digits, or no small letters. */
function encodingOf(text: string, lines: Range[]): "hex" | "base64" | undefined {
  let all = 0
  let hex = 0
  let small = 0
  let other = 0
  for (const { start, end } of lines) {
    for (let at = start; at < end && all < 4000; at++, all++) {
      const code = text.charCodeAt(at)
      hex += HEX_DIGIT[code] as number
      small += SMALL_LETTER[code] as number
      other += CAPITAL_OR_DIGIT[code] as number
    }
  }
  if (hex >= 0.9 * all) return "hex"
  return all >= 200 || (other >= 0.2 * all && small > 0) ? "base64" : undefined
}

const ENCODINGS = {
  hex: { group: 2, unitsPerByte: 2, foreign: /[^\da-f]/gi, zero: "0" },
  base64: { group: 4, unitsPerByte: 4 / 3, foreign: /=/g, zero: "A" },
} as const

/** Joins all runs, with zero bytes between them, and decodes them at each alignment, since a run may have been cut. */
function decode(text: string, runs: Range[][], encoding: keyof typeof ENCODINGS): View[] {
  if (runs.length === 0) return []
  const { group, unitsPerByte, foreign, zero } = ENCODINGS[encoding]
  const pieces: Piece[] = []
  let joined = ""
  for (const lines of runs) {
    for (const { start, end } of lines) {
      pieces.push({ start, end, from: joined.length, to: joined.length + end - start })
      joined += text.slice(start, end)
    }
    joined += zero.repeat(2 * group - (joined.length % group))
  }
  const clean = joined.replace(foreign, zero)
  return Array.from({ length: group }, (_, shift) => {
    return { bytes: Buffer.from(clean.slice(shift), encoding).toString("latin1"), pieces, unitsPerByte, shift }
  })
}

/** Decodes the runs of base64 (standard or URL-safe) and of hex in `text`, however they are wrapped. */
export function decodeRuns(text: string, surveyed?: Survey): View[] {
  const stretches = text.length <= SHORT_TEXT ? [] : (surveyed ?? survey(text)).stretches
  let stretch = 0
  function next(from: number): number {
    if (text.length <= SHORT_TEXT) return nextRun(text, from, IN_RUN, SHORTEST_IN_SHORT_TEXT)
    for (; stretch < stretches.length; stretch++) {
      const { start, end } = stretches[stretch] as Range
      const at = nextRun(text, Math.max(from, start), IN_RUN, LONG_RUN, end)
      if (at >= 0) return at
    }
    return -1
  }
  const runs = { hex: [] as Range[][], base64: [] as Range[][] }
  for (let at = next(0); at >= 0; ) {
    while (text.charCodeAt(at) < 32) at++
    const lines = readLines(text, at)
    const length = (lines[0]?.end ?? at) - at
    const whole = (lines.length > 1 || length >= SHORTEST_ON_ONE_LINE) && encodingOf(text, lines)
    if (whole) runs[whole].push(lines)
    // Encoded lines may come straight after lines of words or of another encoding, which would outweigh them.
    if (lines.length > 1 && lines.some(({ start, end }) => end - start >= SHORTEST_IN_SHORT_TEXT))
      for (const [encoding, own] of Map.groupBy(lines, (line) => encodingOf(text, [line])))
        if (encoding && encoding !== whole) runs[encoding].push(own)
    at = next(lines.at(-1)?.end ?? at + 1)
  }
  return [...decode(text, runs.hex, "hex"), ...decode(text, runs.base64, "base64")]
}
