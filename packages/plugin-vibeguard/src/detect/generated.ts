// Rules for long generated values. Their shape is strong evidence, so these rules need no particular syntax around them.

import { categoryOfName, secretTypeOf } from "./names.ts"
import { isReferenceOrDummy } from "./references.ts"
import type { Label, Range, Span } from "./span.ts"
import { before, isScrambled, looksRandom, matchAt, wordsOf } from "./text.ts"
import { credential } from "./values.ts"

/** Whether letters and digits alternate as they do by chance, with no stretch long enough to be a word. */
function isGenerated(value: string): boolean {
  if (/^[\da-f]{32,}$/i.test(value)) return /\d/.test(value) && /[a-f]/i.test(value)
  const words = wordsOf(value)
  const isChoppy = words.join("").length / words.length < 3.2 && !/[a-z]{12}/.test(value)
  // In one letter case, the stretches between digits are longer, but they have few vowels.
  const isHarsh = value.replace(/[^aeiou]/gi, "").length < 0.22 * value.length && words.length >= 6
  return (isChoppy || isHarsh) && /\d/.test(value) && isScrambled(value.toLowerCase()) && looksRandom(value)
}

const PREFIXED =
  /(?<![\w+.-])((?:(?:[a-z][a-z\d]{1,11}|[A-Z][a-z]{1,11}|[A-Z]{2,12})[_-]){1,3})([A-Za-z\d]{24}[\w-]*(?:\.[\w-]{20,})?)(?![\w+=-]|[/.]\w)/g
/** Prefixes of hashes, public keys and ids. */
const NOT_SECRET =
  /(?:^|[_-])(?:sha\d*|md5|pk|pub\w*|phc|cs|pi|id|nonce|cache|msg|req|resp|call|chatcmpl|file|user|org|cus|sub|evt)[_-]/i
const SECRET_PREFIX = /(?:^|[_-])(?:[a-z]{0,8}(?:key|token|secret|pat)|[asr]k|tok|api|live|prod)[_-]/i
const PREFIXED_KEY: Label = { category: "API_KEY", kind: "credential", standalone: true }

/** Most services write a key as a short prefix and a random part, so this finds those that `TOKEN_FORMATS` lacks. */
function prefixedKeys(text: string, run: Range): Span[] {
  const from = Math.max(0, run.start - 1)
  const near = text.slice(from, run.end + (text[run.end] === "." ? 200 : 2))
  return [...near.matchAll(PREFIXED)].flatMap(({ 0: whole, 1: prefix = "", 2: body = "", index }) => {
    const start = from + index
    // Hashes and ids have prefixes too. They are mostly shorter, or in one letter case.
    const isMixed = body.length >= 30 && /[A-Z]/.test(body) && isScrambled(body) && !/[a-z]{9}/.test(body)
    const fits = SECRET_PREFIX.test(prefix) ? isGenerated(body) : isMixed && /\d/.test(body) && looksRandom(body)
    return fits && start < run.end && !NOT_SECRET.test(prefix)
      ? { start, end: start + whole.length, label: PREFIXED_KEY, rule: "prefix and random part" }
      : []
  })
}

const WHOLE_VALUE = /(?<=^|[\s"'`=:>([{<,|])[\w+/-]{20,300}={0,2}(?=$|[\s"'`<>)\]},;|&\\]|\.(?:\s|$))/y
const NAME = /[A-Za-z][\w-]*/g
const PLACEHOLDER = /\w*[A-Z\d]_[0-9a-f]{12}__/g
/** These words say that a generated value is something else. */
const OTHER_THING =
  /^(?:u?u?ids?|guid|sid|index|hash\w*|sha|md|h|site|unique|verification|digest|checksum|sum|commit|rev|revision|ref|public|pub|publishable|\w+print|nonce|etag|integrity|address|cert\w*|signature|gpg|pgp|recv|keyserver|cache|version|expected|iv|uses|from|path|file|url|src|href)$/
/** These words suggest a secret only if they end the value's own name. */
const WEAK_WORD =
  /^(?:api|access|licen[cs]e|private|signing|session|refresh|seed|tok|tkn|sec|[a-z]*key|authcode|authenticate|webhook)$/
const [NAMES_BACK, REACH] = [6, 120]

const namesOtherThing = (name: string): boolean => wordsOf(name).some((word) => OTHER_THING.test(word.toLowerCase()))

/** The nearest of `names` that suggests a secret, unless a nearer one says otherwise. The first `ownLine` are on the value's line. */
function tellingName(names: string[], ownLine: number): string | undefined {
  for (const [distance, name] of names.slice(0, NAMES_BACK).entries()) {
    const words = wordsOf(name).map((word) => word.toLowerCase())
    const type = secretTypeOf(name.length < 5 ? `${names[distance + 1] ?? ""} ${name}` : name)
    if (namesOtherThing(name)) return undefined
    if (type && type !== "maybe") return name
    if (distance > 0 || ownLine === 0) continue
    const last = words.at(-1) ?? ""
    // `secretTypeOf` has already ruled out names such as `sort_key`.
    const isHarmless = (last === "key" && !type) || namesOtherThing(names[1] ?? "")
    if (WEAK_WORD.test(last) && !isHarmless) return name
  }
  return undefined
}

const SETTING = /^[\s\d:-]*(?:export |const |let |var )?["']?([A-Za-z][\w.-]{2,})["']? ?(?::=|[:=]) ?\\?["']?$/

/** A setting may be named just after a service. Hashes and ids seldom look like this: long, in both cases, and unpadded. */
function settingName(lead: string, value: string): string | undefined {
  const isKeyShaped = /^(?=.*[a-z])(?=.*[A-Z])[A-Za-z\d]{32,80}$/.test(value)
  const name = isKeyShaped ? SETTING.exec(lead)?.[1] : undefined
  return name && !namesOtherThing(name) ? name : undefined
}

const EARLIER_VALUE = /^.*(?:[\w+/]{30}|[,;}]\s*\n)/s
const namesIn = (text: string): string[] => text.replace(PLACEHOLDER, " id ").match(NAME) ?? []

/** Finds a generated value a few words after a secret's name, or before a comment that holds one. */
function nearName(text: string, { start }: Range): Span[] {
  const value = matchAt(WHOLE_VALUE, text, start)?.[0]
  if (!value || !isGenerated(value.replace(/=+$/, "")) || /^[\da-f]{8}-|^[a-z]{2,8}\d*[_-]/i.test(value)) return []
  const end = start + value.length
  const lines = before(text, start, REACH).split("\n").slice(-4)
  const own = namesIn(lines.at(-1) as string)
  // Earlier lines count only if the value has no name of its own, and they hold no other value.
  const isAlone = own.every((name) => /^(?:return|value|default)$/i.test(name))
  const earlier = isAlone ? namesIn(lines.join("\n").replace(EARLIER_VALUE, "")) : own
  const comment = /^["'`,;]{0,2} +(?:#|\/\/) ([^\n]{1,60})/.exec(text.slice(end, end + 70))?.[1] ?? ""
  const name =
    tellingName(earlier.toReversed(), own.length) ??
    (isAlone ? tellingName(namesIn(comment).reverse(), 0) : settingName(lines.at(-1) as string, value))
  if (!name || isReferenceOrDummy(value)) return []
  return [{ ...credential({ start, end }, categoryOfName(name)), rule: "generated value near a secret's name" }]
}

/** Such values have nothing that could be a trigger, so the caller names the long `runs` of letters and digits to look at. */
export function findGenerated(text: string, runs: readonly Range[]): Span[] {
  return runs
    .filter(({ start, end }) => end - start >= 20 && end - start <= 300)
    .flatMap((run) => [...prefixedKeys(text, run), ...nearName(text, run)])
}
