/** A colour code, raw or as logs and source code spell it. */
export const COLOUR: string = String.raw`(?:\x1b|\\u001[bB]|\\x1[bB]|\\033|\\e)\[[0-9;]{0,24}[mK]`

/** A line break, and the line number or diff sign that a tool puts after it. */
export const NEXT_LINE: string = String.raw`(?:\r?\n|\\n)(?: {0,8}\d{1,7}[:|\t])?[+-]?[ \t]{0,48}`

const ENDS_IN_ESCAPE = new RegExp(String.raw`(?:\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|${COLOUR})$`)

export function isDigit(code: number): boolean {
  return code >= 48 && code <= 57
}

export function isAlphanumeric(code: number): boolean {
  return isDigit(code) || ((code | 32) >= 97 && (code | 32) <= 122)
}

export function before(text: string, at: number, length: number): string {
  return text.slice(Math.max(0, at - length), at)
}

/** The line up to `at`, limited to a length that covers any plausible command or key. */
export function lineBefore(text: string, at: number): string {
  const near = before(text, at, 240)
  return near.slice(near.lastIndexOf("\n") + 1)
}

/** Whether a word can begin at `at`. The last letter of `\n` or of a colour code is not part of the word after it. */
export function startsWord(text: string, at: number): boolean {
  return !isAlphanumeric(text.charCodeAt(at - 1)) || ENDS_IN_ESCAPE.test(before(text, at, 32))
}

export const sticky = (source: string, flags = ""): RegExp => new RegExp(source, `y${flags}`)

/** The same as `(?:source){count}`, which Bun's regex engine runs up to twenty times more slowly. */
export const repeated = (source: string, count: number): string => `(?:${source})`.repeat(count)

/** Runs a sticky regex at one place. */
export function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at
  // A regex reads a negative position as 0, and the caller would then misplace the match.
  return at < 0 ? null : pattern.exec(text)
}

/** Where a sticky regex that starts at `at` ends, or -1. */
export function endAt(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at
  return at >= 0 && pattern.test(text) ? pattern.lastIndex : -1
}

/** The words and numbers of an identifier in any style. */
export function wordsOf(text: string): string[] {
  return text.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g) ?? []
}

function isPronounceable(word: string): boolean {
  const vowels = word.replace(/[^aeiou]/gi, "").length / word.length
  return word.length < 32 && vowels > 0.32 && vowels < 0.6
}

/** Generated text splits into many tiny pieces or one unpronounceable one, whereas names and phrases split into words. */
export function looksRandom(text: string): boolean {
  const words = wordsOf(text.slice(0, 200))
  const letters = words.join("").length
  const numbers = words.filter((word) => isDigit(word.charCodeAt(0)))
  return (
    numbers.length >= 3 ||
    (words.length >= 4 && letters / words.length < 2.9) ||
    (words.length > 1 && numbers.some((number) => number.length >= 6)) ||
    words.some((word) => /[^aeiouy\d]{7}/i.test(word) || (word.length > 20 && !isPronounceable(word)))
  )
}

/** Whether case and digits alternate often. This is weaker evidence than `looksRandom`, for text with few digits. */
export function isScrambled(text: string): boolean {
  return (text.slice(0, 200).match(/[a-z](?=[A-Z]{2})|[A-Z]{2}[a-z]|[a-z]\d|\d[a-z]/g)?.length ?? 0) >= 2
}

const NAME = String.raw`[\w.:-]*(?:[a-z_]{3}|[A-Z_]{3})[\w.:-]*`
/** Matches signs that a person wrote the text: a space, a member's name, a template's bracketed name, or a piece of a regex. */
const HANDWRITTEN = new RegExp(
  String.raw`\s|\.[a-z]{5}|\{${NAME}\}|\(${NAME}\)|<${NAME}>|\[${NAME}\]|%${NAME}%|\$\{\w+[}:]|%[sd]\W%[sd]|a-z|A-Z|0-9|\\[wdsW]|\(\?[:=!]`,
)

/** Whether text looks like a password generator's mix of letters, digits and symbols, which can resemble code by chance. */
export function isRandomMix(text: string): boolean {
  if (text.length < 12 || text.length > 200 || HANDWRITTEN.test(text)) return false
  const words = wordsOf(text)
  const kinds = [/[a-z]/, /[A-Z]/, /\d/].filter((kind) => kind.test(text)).length
  return kinds >= 2 && /[^\w+/=.:~$-]/.test(text) && words.length >= 5 && words.join("").length / words.length < 2.7
}

function hasMatchedBrackets(text: string): boolean {
  const open: string[] = []
  for (const [bracket] of text.replace(/\\./g, "").matchAll(/[()[\]{}]/g)) {
    if ("([{".includes(bracket)) open.push(bracket)
    else if (open.pop() !== "([{"[")]}".indexOf(bracket)] && open.length > 0) return false
  }
  return true
}

/** Whether text is mostly symbols, or has brackets that cross, as they never do in a template, a regex or code. */
export function isSymbolMix(text: string): boolean {
  if (text.length < 8 || text.length > 200 || /\s|^[+,.)]|[+(]$|\\[wdsW]|a-z|0-9/.test(text)) return false
  const symbols = text.replace(/[\p{L}\p{N}]/gu, "")
  if (new Set(symbols).size < 6) return false
  return !hasMatchedBrackets(text) || (symbols.length >= 0.6 * text.length && !/\$\{|\{\{|%[sd]/.test(text))
}

/** Triggers such as `a-f` and `0-0`: `sign` between two hexadecimal digits. In a trigger, `0` stands for any digit. */
export const betweenHex = (sign: string): string[] =>
  [..."0abcdef"].flatMap((a) => [..."0abcdef"].map((b) => a + sign + b))

/** UTF-16 that a tool printed as UTF-8 has a NUL after each letter. A model can still read it, so we must scan it too. */
export function stripUtf16Nuls(text: string): string {
  return text.includes("\0") ? text.replace(/(?:[^\0]\0){4,}/g, (match) => match.replaceAll("\0", "")) : text
}

/** A table for `nextRun`, with 1 for each ASCII character that `pattern` matches. */
export function characterTable(pattern: RegExp): Uint8Array {
  return new Uint8Array(128).map((_, code) => Number(pattern.test(String.fromCharCode(code))))
}

/** Where the next run of `length` characters from `table` starts, or -1. It reads backwards, and so skips most characters. */
export function nextRun(text: string, from: number, table: Uint8Array, length: number, end = text.length): number {
  const limit = Math.min(end, text.length)
  let start = from
  let checked = from
  while (start + length <= limit) {
    let at = start + length - 1
    for (; at >= checked; at--) {
      const code = text.charCodeAt(at)
      if (code > 127 || table[code] === 0) break
    }
    if (at < checked) return start
    checked = start + length
    start = at + 1
  }
  return -1
}

export const oneOf = (words: string): RegExp => new RegExp(`^(?:${words.replaceAll(" ", "|")})$`)
