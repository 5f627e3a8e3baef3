import { categoryOfName, isSecretValue, type SecretType, secretTypeOf, type ValueContext } from "./names.ts"
import type { Rule } from "./scanner.ts"
import type { Range, Span } from "./span.ts"
import { before, COLOUR, endAt, isAlphanumeric, isRandomMix, lineBefore, matchAt } from "./text.ts"

const GAP = `(?:[ \\t]|${COLOUR}){0,48}`
const QUOTE = "\\\\{0,7}[\"'`]|&quot;"
const CLOSE = `(?:${QUOTE}|\\*\\*)?\\]?`
/** A line break, and the line number or diff sign that a tool puts after it. */
export const NEXT_LINE: string = String.raw`(?:\r?\n|\\n)(?: {0,8}\d{1,7}[:|\t])?[+-]?[ \t]{0,48}`
const sticky = (source: string, flags = ""): RegExp => new RegExp(source, `y${flags}`)

type Syntax = "sign" | "pair" | "element" | "argument" | "space" | "prose"

/** The separators that may come between a name and its value, in the order that they are tried. */
const SEPARATORS: readonly (readonly [Syntax, RegExp])[] = [
  // name="password" value="…", and Kubernetes' name and value on two lines
  ["pair", sticky(`${CLOSE},?${GAP}(?:${NEXT_LINE})?(?:${QUOTE})?[\\w:]{0,16}[vV]alue(?:${QUOTE})?${GAP}[:=]${GAP}`)],
  ["pair", sticky(`${CLOSE}: ?\\{${GAP}(?:${NEXT_LINE})?"?value"?: ?`)],
  // A YAML anchor or type tag
  ["sign", sticky(String.raw`: (?:&[\w-]{1,40}|!!str) `)],
  ["element", sticky(`</(?:name|key)>(?:${NEXT_LINE})?${GAP}<value>`)],
  // A Terraform variable
  ["pair", sticky(String.raw`" \{[^{}]{0,200}?\b(?:default|value) {0,12}= (?=")`)],
  ["sign", sticky(`:${GAP}[|>][-+]?${NEXT_LINE}| = <<[-~]?\\w{1,20}${NEXT_LINE}`)],
  ["sign", sticky(String.raw`(?:\??: ?[&\w][\w<>[\]|.' ]{1,28}?| string| As String|\[\d*\]) ?= (?=[bru@]?["'\x60])`)],
  [
    "sign",
    sticky(`${CLOSE}${GAP}(?::=|=>|<-|:-|\\?=|[:：=](?![:=]))(?:\\*\\*)?${GAP}(?:${NEXT_LINE}(?=["'])|\\[(?=["']))?`),
  ],
  [
    "prose",
    sticky(
      `[:：](?:${NEXT_LINE}){1,2}(?=[^\\s:]{8,200}(?:$|[\\r\\n]))|%3[AD]|%22%3A%22| ?(?:是|为|為|は|[는은])[:：]?${GAP}`,
    ),
  ],
  ["element", sticky(String.raw`(?:"|(?: [\w:]{1,20}="[^"]{0,40}"){1,3}|</key>\s{0,40}<string)?>(?:<!\[CDATA\[)?`)],
  [
    "argument",
    sticky(
      `(?:${CLOSE}\\)?${GAP}(?:\\|\\||\\?\\?|or|={2,3})|(?:${QUOTE}),(?: default=)?|\\(|(?:["']\\) )?\\{|["']\\)\\.(?:type|fill|send_?[kK]eys|unwrap_or|orElse)\\()${GAP}(?=\\\\*["'])`,
    ),
  ],
  [
    "prose",
    sticky(
      String.raw`(?:(?: (?:is|was) [a-z]{1,16})? (?:for|of|to|on) [^\s:]{1,40}(?: [^\s:]{1,30}){0,3}?)?(?:(?: is| was| to|'s)(?: now| set to| still)?:?|(?: (?:has been|was) [a-z]{1,16})?:) ${GAP}`,
    ),
  ],
  // The next item in a YAML list of arguments
  ["prose", sticky(`(?<=- --[\\w-]{1,48})${NEXT_LINE}- `)],
  // A table's next cell, an arrow, or the flag that takes a named secret's value
  ["prose", sticky(`\\x60?${GAP}(?:[|│→]|->|-(?= )|--(?:body|value|secret-string)=?|-b )${GAP}`)],
  ["space", sticky(`[ \\t]${GAP}`)],
]

/** Matches what may wrap a literal: a call that only converts its type, or a bracket before a line break. */
const WRAPPER = String.raw`(?:(?:new )?(?:Some|Secret(?:Str|String|::new)?|String(?:::from)?|Buffer\.from|\[\]byte|pulumi\.secret|sensitive)\(){1,2}|\(${NEXT_LINE}`
const OPENING = sticky(`(?:${WRAPPER})?[bruLN@]?("""|'''|${QUOTE}|[“「‘«])`)
/** Mail providers show an app password as four groups of four letters, and people paste it that way. */
const IN_GROUPS = sticky(String.raw`[a-z]{4}(?: [a-z]{4}){3}(?=$|[\r\n]|\\[rn])`)
const CLOSING: Record<string, string> = { "“": "”", "「": "」", "‘": "’", "«": "»" }
const WORD = sticky(String.raw`(?:[!#-&(-[\]-_a-~À-ɏЀ-ӿ]|\\(?![nrt"'\\]|u001|x1|033|e\[))+`)
const SCHEME = sticky("(?:Bearer|Basic|Token|Bot|ApiKey|Api-Key|Key|OAuth|SSWS|Splunk|Negotiate|NTLM) +", "i")
const LINE_END = sticky(String.raw`[ \t]*(?:$|[\r\n]|\\[nr]| #)`)
const MAX_LENGTH = 8192

interface Value extends Range {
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

function nameStart(text: string, at: number): number {
  let start = at
  for (; start > at - 64; start--) {
    const code = text.charCodeAt(start - 1)
    if (!isAlphanumeric(code) && code !== 95 && code !== 45 && code !== 46) break
  }
  // The `n` of `\n` and the `0m` of a colour code are not part of the name.
  if (text[start - 1] === "\\") return start + 1
  return text[start - 1] === "[" || text[start - 1] === ";" ? Math.max(start, endAt(/\d{0,3}m/y, text, start)) : start
}

/** Matches the start of a line, including a line number, file name or diff sign that a tool put there. */
const LINE_START = /^(?:\s*(?:Line )?\d+[:|\t]|[\w./-]+\.\w+[:-](?:\d+[:-])?)?[+-]?\s*(?:- |# ?)?$|\\n\s*$/
const NEXT_FIELD = /[&;,][\w .-]{1,30}=|;$|<\/|&amp;/
const IN_CODE = /[,;](?:$|[A-Za-z_$][\w$.]*[:=(,])|[)}][,;)}.]|&[\w.-]{1,30}=|<\/|&amp;/

/** A name that suggests a secret, and the text around it. */
interface Site {
  syntax: Syntax
  name: string
  /** The text between the name and the value. */
  separator: string
  /** The line up to the name. */
  lead: string
}

const isConstant = ({ name }: Site): boolean => !/[a-z.]/.test(name)
const isFlag = ({ name }: Site): boolean => name.startsWith("-")
const inQuery = ({ separator, lead }: Site): boolean => separator === "=" && /(?:\?|[^&]&|&amp;)$/.test(lead)
const inConnectionString = ({ name, separator, lead }: Site): boolean =>
  separator === "=" && /; ?$/.test(lead) && !name.includes(".")

/** In a sentence, the word before a name is part of the name, as in "my api key". */
function isSpelledOut({ name, lead }: Site): boolean {
  const type = secretTypeOf(`${/[A-Za-z]{1,16} $/.exec(lead.slice(-17))?.[0] ?? ""}${name}`)
  return type === "token" || type === "secret"
}

/** The pattern that ends an unquoted value before the next space, if there is one. */
function stopOf(site: Site): RegExp | undefined {
  if (site.syntax === "element") return /<|]]>/
  if (site.separator.startsWith("%")) return /%2[26]/
  if (inQuery(site)) return /[&#)]/
  if (inConnectionString(site)) return /;/
  if (site.separator !== "=" || !(isConstant(site) || isFlag(site))) return IN_CODE
  return site.lead === "" && site.name !== "PWD" ? undefined : NEXT_FIELD
}

function contextOf(site: Site, text: string, value: Value, type: SecretType): ValueContext {
  const { syntax, name, separator, lead } = site
  const content = text.slice(value.start, value.end)
  const data = value.quoted ? "quoted" : "variable"
  // In a list of names, a call or a sentence, the text after a name is usually not its value.
  if (syntax === "argument") return "loose"
  if (syntax === "prose") return value.quoted && type === "password" && /\d/.test(content) ? "quoted" : "loose"
  if (syntax === "space") {
    if (isFlag(site) && type === "password" && !/^[-A-Z]+$|^[a-z]{1,9}$/.test(content)) return data
    return value.quoted && (isFlag(site) || isConstant(site) || /[a-z]Password$/.test(name)) ? "quoted" : "loose"
  }
  if (value.quoted || syntax === "element" || inQuery(site)) return data
  if (syntax === "pair" || inConnectionString(site)) return "line"
  const next = text[value.end]
  if (separator === "=" && (isConstant(site) || isFlag(site)) && next !== ",") return "variable"
  // `name=value` between spaces is typical of a log line, and not of a call's keyword argument.
  if (separator === "=" && lead.endsWith(" ") && next === " ") return "line"
  // An indented `name = value` is probably code, and an unindented one is probably in a settings file.
  const inFile = separator.includes(":") || separator === "=" || !/\s$/.test(lead.replace(/^\s*\d+: /, ""))
  return inFile && LINE_START.test(lead) && endAt(LINE_END, text, value.end) >= 0 ? "line" : "bare"
}

/** Whether a value that looks like a secret is, given its context, something else. */
function isFalsePositive(site: Site, content: string, context: ValueContext, type: SecretType): boolean {
  // `auth` and `credentials` name a method or a profile as often as they hold a secret.
  if (/^(?:auth|credentials?)$/i.test(site.name) && /^[a-z]+(?:-[a-z]*\d?)+$/.test(content)) return true
  // "Pass" is a verb and a test's result as well.
  if (/^pass$/i.test(site.name) && (context === "loose" || (context === "line" && !/\d/.test(content)))) return true
  if (/(?:^|\.)pass$/.test(site.name) && (site.separator === "(" || site.separator.startsWith(" to "))) return true
  if (type === "maybe" && context === "loose" && !isConstant(site) && site.syntax !== "prose")
    return !isSpelledOut(site)
  if (type === "maybe" && /\b(?:gpg|pgp|public|host|cache|primary) $/i.test(site.lead)) return true
  if (site.lead.endsWith("/etc/") || (site.separator === ":" && /\barn:[\w:-]*:$/.test(site.lead))) return true
  // The name and the supposed value are just two items in a list of names.
  if (site.syntax === "argument" && /["'], ?["']$/.test(site.lead) && /^[a-z_]+\d$/.test(content)) return true
  // The quote that seems to open a value may be closing the string that the name is in.
  if (/^[,)][^\s]*[()]/.test(content) && !(site.separator.endsWith(" ") && isRandomMix(content))) return true
  return /\s/.test(content) && /^\s*[+,.)]\s|[+,(]\s*$/.test(content)
}

const PLAIN_SIGN = /=|: +| += +/y
const REST_OF_LINE = sticky(String.raw`[^\s"'\x60\\]{12,200}(?= *(?:$|[\r\n]| #))`)

/** Reads a generated password that fills the rest of its line, with the commas and brackets that `readValue` stops at. */
function wholeLine(text: string, name: Range, type: SecretType): Value | undefined {
  const at = endAt(PLAIN_SIGN, text, name.end)
  const end = endAt(REST_OF_LINE, text, at)
  if (end < 0 || !LINE_START.test(lineBefore(text, name.start).replace(/export $/, ""))) return undefined
  const content = text.slice(at, end)
  const fits =
    isRandomMix(content) && !/^[\w$.]+[([].*[)\]][,;]?$/.test(content) && isSecretValue(type, content, "variable")
  return fits ? { start: at, end, quoted: false } : undefined
}

function secretAfter(text: string, { start, end }: Range, type: SecretType): Value | undefined {
  const [name, lead] = [text.slice(start, end), lineBefore(text, start)]
  for (const [syntax, pattern] of SEPARATORS) {
    const at = endAt(pattern, text, end)
    if (at < 0) continue
    const site = { syntax, name, separator: text.slice(end, at), lead }
    const value = readValue(text, at, stopOf(site))
    if (!value || value.end - value.start < 4) continue
    if (syntax === "element" && !/^(?:<\/|]]>)/.test(text.slice(value.end, value.end + 3))) continue
    const content = text.slice(value.start, value.end)
    const context = contextOf(site, text, value, type)
    if (isSecretValue(type, content, context) && !isFalsePositive(site, content, context, type)) return value
  }
  return undefined
}

const NAME_TRIGGERS =
  "pass pwd _pw tpw dpw npw psk secr toke key auth cred bearer _pat jwt salt pepp hmac mnem sig= _sas sk= ogin= ssid onid .sid"
const NAME_REST = sticky(String.raw`[\w-]{0,48}(?:\.(?:value|base)\b)?`)
/** A quick test that one of `SEPARATORS` could follow. It rules out most names in source code. */
const MAYBE_SEPARATOR = sticky(
  String.raw`["'\x60\\\]&*\x1b\t\r\n:：=>[%是为為は는은]|\?[:=]|</|[({]\\?["']| (?:[ =:|│→?"'\\<-]|[^\s]{4}|is|was|has|to|As|for|o[fnr])`,
)

/** How many characters after a name `hasLongValue` searches. */
const SEARCH_LENGTH = 400
const DIGIT = /\d/g
const VALUE_CHARACTER = /[\w+/=.~:%-]/

/** Source code is full of `key`, which counts only with a value of 16 characters or more that has a digit. */
function hasLongValue(text: string, at: number): boolean {
  const near = text.slice(at, at + SEARCH_LENGTH)
  for (let end = endAt(DIGIT, near, 0); end >= 0; end = endAt(DIGIT, near, end)) {
    let start = end - 1
    while (VALUE_CHARACTER.test(near.charAt(start - 1))) start--
    while (VALUE_CHARACTER.test(near.charAt(end))) end++
    if (end - start >= 16 || end === SEARCH_LENGTH) return true
  }
  return false
}

/** Finds a value after a name that suggests a secret, in env files, YAML, JSON, XML, code, queries, flags and sentences. */
export const assignments: Rule = {
  triggers: [...NAME_TRIGGERS.split(" "), " pw"],
  find(text, trigger, found) {
    const at = text[trigger] === " " ? trigger + 1 : trigger
    const end = endAt(NAME_REST, text, at)
    if (endAt(MAYBE_SEPARATOR, text, end) < 0) return end
    const start = nameStart(text, at)
    const name = text.slice(start, end)
    const type = secretTypeOf(name)
    // `$TOKEN …` uses a variable instead of setting it, and `!secret …` is a YAML tag.
    if (
      !type ||
      (text[start - 1] === "!" && text[end] === " ") ||
      (before(text, start, 1) === "$" && !/^ ?=/.test(text.slice(end, end + 2)))
    )
      return end
    if (type === "maybe" && !hasLongValue(text, end)) return end
    const value = wholeLine(text, { start, end }, type) ?? secretAfter(text, { start, end }, type)
    if (!value) return end
    found.push(credential(value, categoryOfName(name)))
    return value.end
  },
}

export function credential({ start, end }: Range, category: string): Span {
  return { start, end, label: { category, kind: "credential" } }
}
