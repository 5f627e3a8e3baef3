import { QUOTE } from "./separators.ts"
import type { Range, Span } from "./span.ts"
import { endAt, matchAt, NEXT_LINE, sticky } from "./text.ts"

/** Matches what may wrap a literal: a call that only converts its type, or a bracket before a line break. */
const WRAPPER = String.raw`(?:(?:new )?(?:Some|Secret(?:Str|String|::new)?|String(?:::from)?|Buffer\.from|\[\]byte|pulumi\.secret|sensitive|md5|MD5|crypt|PASSWORD)\(){1,2}|\(${NEXT_LINE}`
const OPENING = sticky(`(?:${WRAPPER})?[bruLN@]?("""|'''|${QUOTE}|[“「‘«])`)
/** Mail providers show an app password as four groups of four letters, and people paste it that way. */
const IN_GROUPS = sticky(String.raw`[a-z]{4}(?: [a-z]{4}){3}(?=$|[\r\n]|\\[rn])`)
const CLOSING: Record<string, string> = { "“": "”", "「": "」", "‘": "’", "«": "»" }
const WORD = sticky(String.raw`(?:[!#-&(-[\]-_a-~À-ɏЀ-ӿ]|\\(?![nrt"'\\]|u001|x1|033|e\[))+`)
const SCHEME = sticky("(?:Bearer|Basic|Token|Bot|ApiKey|Api-Key|Key|OAuth|SSWS|Splunk|Negotiate|NTLM) +", "i")
export const LINE_END = sticky(String.raw`[ \t]*(?:$|[\r\n]|\\[nr]| #)`)
const MAX_LENGTH = 8192

export interface Value extends Range {
  quoted: boolean
}

/** Reads the value at `at`: a quoted string's content, or a word without the punctuation that follows it. */
export function readValue(text: string, at: number, stop?: RegExp): Value | undefined {
  const opening = matchAt(OPENING, text, at)
  const from = at + (opening?.[0].length ?? 0)
  const start = Math.max(from, endAt(SCHEME, text, from))
  const near = text.slice(start, start + MAX_LENGTH)
  if (opening) {
    const quote = CLOSING[opening[1] as string] ?? (opening[1] as string)
    let length = near.indexOf(quote)
    while (length > 0 && near[length - 1] === "\\" && near[length - 2] !== "\\")
      length = near.indexOf(quote, length + 1)
    return length < 0 || near.slice(0, length).includes("\n") ? undefined : { start, end: start + length, quoted: true }
  }
  let word = (matchAt(IN_GROUPS, near, 0) ?? matchAt(WORD, near, 0))?.[0] ?? ""
  const cut = stop ? word.search(stop) : -1
  if (cut >= 0) word = word.slice(0, cut)
  let length = word.length
  const stray = (close: string | undefined, pair: string): boolean =>
    close === pair[1] && !word.includes(pair[0] as string)
  while (length > 0) {
    const last = word[length - 1] as string
    if (!",;.:".includes(last) && !["()", "[]", "{}", "<>"].some((pair) => stray(last, pair))) break
    length--
  }
  return { start, end: start + length, quoted: false }
}

export function credential({ start, end }: Range, category: string): Span {
  return { start, end, label: { category, kind: "credential" } }
}
