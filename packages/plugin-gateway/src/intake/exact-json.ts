/** An integer that a JavaScript number would round. `JSON.stringify` writes it with its own digits. */
interface LongInteger {
  rawJSON: string
}

const exact = JSON as JSON & { rawJSON(text: string): LongInteger; isRawJSON(value: unknown): value is LongInteger }

function keepDigits(_: string, value: unknown, { source = "" }: { source?: string } = {}): unknown {
  // Some senders write every number with a point.
  const digits = typeof value === "number" && !Number.isSafeInteger(value) && /^(-?\d+)(\.0+)?$/.exec(source)?.[1]
  return digits ? exact.rawJSON(digits) : value
}

/** Parses JSON without rounding 64-bit ids. A reviver is slow, so it is used only if the text could hold one. */
export function parseExact(text: string): unknown {
  return /\d{16}/.test(text) ? JSON.parse(text, keepDigits) : JSON.parse(text)
}

/** The digits of a long integer. Any other value is returned as it is. */
export const unwrap = (value: unknown): unknown => (exact.isRawJSON(value) ? value.rawJSON : value)

/** Puts quotes around the long integers in JSON that may have comments. */
export function quoteLongIntegers(text: string): string {
  const token = /"(?:[^"\\]|\\.)*"|\/\/.*|\/\*[\s\S]*?\*\/|-?\d[\d.eE+-]*/g
  return text.replace(token, (found) => (/^-?\d{16,}$/.test(found) ? `"${found}"` : found))
}
