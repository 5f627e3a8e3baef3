/** A shorter value's encodings would turn up by chance. */
const SHORTEST_ENCODED = 6
/** A longer value makes a run that is long enough for `decodeRuns` to find. */
const LONGEST_ENCODED = 24

/** How a shell prints a value: by `printf %q`, by `export -p`, and by `set` or a trace. */
function shellSpellings(value: string): string[] {
  return [
    value.replace(/[ !"$&'()*,;<>?[\\\]^`{|}]|^[#~]/g, "\\$&"),
    value.replace(/["$\\`]/g, "\\$&"),
    value.replaceAll("'", String.raw`'\''`),
    value.replaceAll("'", `'"'"'`),
  ]
}

/** A value as it is, escaped for JSON or a shell, URL-encoded, and as its UTF-8 bytes read once they are decoded. */
export function spellings(value: string): string[] {
  if (/^[\w.-]*$/.test(value)) return [value]
  const escaped = JSON.stringify(value).slice(1, -1)
  const ascii = escaped.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
  const twice = JSON.stringify(escaped).slice(1, -1)
  const bytes = Buffer.from(value).toString("latin1")
  return [
    ...new Set([
      value,
      escaped,
      ascii,
      twice,
      encodeURIComponent(value.toWellFormed()),
      bytes,
      ...shellSpellings(value),
    ]),
  ]
}

/** A short value in hex, and the base64 characters that it alone decides at each of the three offsets. */
export function shortEncodings(value: string): string[] {
  const bytes = Buffer.from(value)
  if (bytes.length < SHORTEST_ENCODED || bytes.length > LONGEST_ENCODED) return []
  const base64 = [0, 1, 2].flatMap((offset) => {
    const shifted = Buffer.concat([Buffer.alloc(offset), bytes])
    const [from, to] = [Math.ceil((offset * 4) / 3), Math.floor((shifted.length * 4) / 3)]
    return [shifted.toString("base64").slice(from, to), shifted.toString("base64url").slice(from, to)]
  })
  const hex = bytes.toString("hex")
  return [...new Set([...base64, hex, hex.toUpperCase()])]
}
