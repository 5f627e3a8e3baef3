import { secretTypeOf } from "./names.ts"
import type { Range } from "./span.ts"
import { isAlphanumeric, lineBefore, looksRandom } from "./text.ts"

const ONSET = "[bcfgps]l|[bcdfgptw]r|s[ckmnptw]|s[cpt]r|spl|[cpstw]h|[cst]hr|sch|s?qu|[dt]w|kn|[b-df-hj-np-tv-z]"
const CODA = "[lnr][bcdfgkmpst]|[cgst]h|[nrt]ch|[nr]th|ght|ck|[cfpsx]t|s[kp]|m[bp]|r[ln]|ll|ss|ff|[bcdfgk-nprstwxz]"
const VOWEL = "[aeo][aeiouy]|i[aeo]u?|u[aei]|[aeiouy]"
/** Matches what is spelled as words are. It is used only on short values, so its backtracking is bounded. */
const SYLLABLES = new RegExp(`^(?:${ONSET})?(?:(?:${VOWEL})(?:${CODA})?(?:${ONSET}))*(?:${VOWEL})(?:${CODA})?s?$`, "i")
const ONE_WORD = /^(?:[A-Za-z][a-z]{2,11}|[A-Z]{3,12})$/
const COUNTING = "01234567890"

/** Whether `text` also uses `value` to name a user, a database, a service or the like. */
function namesSomething(text: string, value: string): boolean {
  for (let at = text.indexOf(value), tries = 0; at >= 0 && tries < 20; at = text.indexOf(value, at + 1), tries++) {
    const isName = /(?:user|name|db|database|host|image)["']?[:=] ?["']?$/i.test(lineBefore(text, at))
    if (isName && !/[\w.-]/.test(text.charAt(at + value.length))) return true
  }
  return false
}

/**
 * Whether a credential is also an ordinary word, or a name that the project uses. Hiding such a value everywhere would
 * blank it out of paths and code, and the gaps would give it away.
 */
export function isOrdinary(value: string, text: string, isProjectName: (name: string) => boolean): boolean {
  if (value.length > 40 || !/^[\w.-]+$/.test(value)) return false
  if (
    (ONE_WORD.test(value) && SYLLABLES.test(value)) ||
    COUNTING.includes(value) ||
    /^(?:password|secret|token)\d$/i.test(value)
  )
    return true
  return (value.length <= 12 || !looksRandom(value)) && (isProjectName(value) || namesSomething(text, value))
}

/** Whether an ordinary word that is known to be a credential stands as one here. */
export function standsAsCredential(text: string, { start, end }: Range): boolean {
  // This is what `echo $DB_PASSWORD` prints.
  if (start === 0 && end === text.length - 1 && text[end] === "\n") return true
  if (isAlphanumeric(text.charCodeAt(end)) || /^(?:[_(/-]|\.\w)/.test(text.slice(end, end + 2))) return false
  const lead = lineBefore(text, start).slice(-80)
  if (text[end] === "@") return /[\w/]:$/.test(lead)
  const name = /([\w.-]+)(?:["']?\]? {0,8}(?:=>|:[=-]|[:=]) {0,8}["']?|["']?[,(] ?["']| is | ["'])$/.exec(lead)?.[1]
  const type = secretTypeOf(name ?? /--([\w-]+) $/.exec(lead)?.[1] ?? "")
  return type !== undefined && type !== "maybe"
}
