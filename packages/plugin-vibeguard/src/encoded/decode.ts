import { isSecretValue } from "../detect/secret-values.ts"
import type { Label, Range, Span } from "../detect/span.ts"
import type { Survey } from "../detect/survey.ts"
import { characterTable, nextRun } from "../detect/text.ts"
import { decodeDumps } from "./dumps.ts"
import { decodeRuns } from "./runs.ts"
import { encodedRanges, type View } from "./view.ts"

/** A view, with the parts of it that are text, and what is encoded in those once more. */
export interface Decoded extends View {
  /** `bytes`, with line breaks in place of all that is not text. It is empty if nothing is. */
  text: string
  inner: Decoded[]
}

/** A Kubernetes secret holds a Docker config, which holds a login in base64, and somebody may encode all that again. */
const MAX_DEPTH = 3
const PRINTABLE = characterTable(/[\t\r\n -~]/)
const SHORTEST_TEXT = 12
/** The shortest value that is searched for in encoded text has six bytes. */
const SHORTEST_ENCODED = 8
const NOT_TEXT = /[^\t\r\n -~]|$/g

function textOf(bytes: string): string {
  let text = ""
  for (let at = nextRun(bytes, 0, PRINTABLE, SHORTEST_TEXT); at >= 0; ) {
    NOT_TEXT.lastIndex = at
    const end = NOT_TEXT.exec(bytes)?.index ?? bytes.length
    text += "\n".repeat(at - text.length) + bytes.slice(at, end)
    at = nextRun(bytes, end, PRINTABLE, SHORTEST_TEXT)
  }
  return text
}

/** Every reading of the encoded parts of `text`. The result depends only on `text`, so it can be cached. */
export function decodeAll(text: string, surveyed?: Survey, depth = 1): Decoded[] {
  if (text.length < SHORTEST_ENCODED) return []
  return [...decodeRuns(text, surveyed), ...decodeDumps(text)].map((view) => {
    const inner = textOf(view.bytes)
    return { ...view, text: inner, inner: inner && depth < MAX_DEPTH ? decodeAll(inner, undefined, depth + 1) : [] }
  })
}

/** The runs that were read as base64 or hex. Each is decoded at several alignments, and a dump has one unit to a byte. */
export function longRuns(readings: readonly Decoded[]): readonly Range[] {
  return readings.flatMap(({ unitsPerByte, shift, pieces }) => (unitsPerByte > 1 && shift === 0 ? pieces : []))
}

/** Searches each reading with `search`, and returns where its findings are in the encoded text. */
export function findEncoded(readings: readonly Decoded[], search: (reading: Decoded) => Span[]): Span[] {
  return readings.flatMap((reading) =>
    [...search(reading), ...findEncoded(reading.inner, search)].flatMap((span) => {
      // The kind stays, since it decides where the value may be restored.
      const label: Label = { category: "ENCODED", kind: span.label.kind, source: "encoded secret" }
      return encodedRanges(reading, span).map((range) => ({ ...range, label }))
    }),
  )
}

/** What a credential holds if it is a password in base64, so that the output of `base64 -d` is hidden too. */
export function secretInBase64(value: string): string | undefined {
  if (value.length % 4 !== 0 || !/^[A-Za-z\d+/]{8,400}={0,2}$/.test(value)) return undefined
  const inner = Buffer.from(value, "base64").toString("latin1").trimEnd()
  return /^[!-~]{6,}$/.test(inner) && isSecretValue("password", inner, "loose") ? inner : undefined
}
