import type { Range } from "../detect/span.ts"

/** One line's part of an encoded text. `from` and `to` count the units of all pieces, joined. */
export interface Piece extends Range {
  from: number
  to: number
}

/** What the encoded parts of a text hold, read in one way. */
export interface View {
  /** The decoded bytes, as Latin-1. */
  bytes: string
  pieces: readonly Piece[]
  /** Byte `n` begins at unit `shift + n * unitsPerByte`. */
  unitsPerByte: number
  shift: number
}

/** A text up to this long, such as a command's short output, is cheap to search more closely. */
export const SHORT_TEXT = 2000

/** A piece up to this long is hidden whole. Of a longer one, only the part that holds the secret is hidden. */
const WHOLE_PIECE = 400
const MARGIN = 8

/** The places in the original text that hold these bytes: one for each line, so that line numbers stay visible. */
export function encodedRanges({ pieces, unitsPerByte, shift }: View, bytes: Range): Range[] {
  const [from, to] = [shift + bytes.start * unitsPerByte, shift + bytes.end * unitsPerByte]
  let [first, last] = [0, pieces.length]
  while (first < last) {
    const middle = (first + last) >> 1
    if ((pieces[middle] as Piece).to <= from) first = middle + 1
    else last = middle
  }
  const ranges: Range[] = []
  for (let piece = pieces[first]; piece && piece.from < to; piece = pieces[++first]) {
    const { start, end } = piece
    const scale = (end - start) / (piece.to - piece.from)
    const margin = end - start <= WHOLE_PIECE ? WHOLE_PIECE : MARGIN
    ranges.push({
      start: Math.max(start, start + Math.floor((from - piece.from) * scale) - margin),
      end: Math.min(end, start + Math.ceil((to - piece.from) * scale) + margin),
    })
  }
  return ranges
}
