import type { Rule } from "./scanner.ts"
import type { Label } from "./span.ts"
import { before, betweenHex, COLOUR, endAt, isAlphanumeric, isDigit, matchAt, startsWord } from "./text.ts"

export const RECOGNIZERS = ["email", "china_phone", "china_id", "uuid", "ipv4", "mac"] as const
export type Recognizer = (typeof RECOGNIZERS)[number]

const personal = (name: Recognizer): Label => ({ category: name.toUpperCase(), kind: "personal", standalone: true })
const [EMAIL, PHONE, ID, UUID, IPV4, MAC] = RECOGNIZERS.map(personal) as [Label, Label, Label, Label, Label, Label]

/** Only scripts that put spaces between words are included, because Chinese text can run straight into an address. */
const LETTER = "A-Za-z0-9À-ÖØ-öø-ɏͰ-ϿЀ-ӿ"
const LOCAL_CHARACTER = new RegExp(`[${LETTER}._%+'-]`, "y")
const DOMAIN = new RegExp(
  `(?:@|%40)((?:[${LETTER}-]{1,63}\\.){1,8}(?:xn--[a-z0-9]{2,20}|[A-Za-zЀ-ӿ]{2,24}))(?![A-Za-z0-9(])`,
  "y",
)
const LEAD_IN = new RegExp(`^(?:${COLOUR}|\\\\u[0-9a-f]{4}|\\\\[nrt])`)
const NOT_A_DOMAIN =
  /\.(?:png|jpe?g|gif|svg|webp|avif|ico|[mc]?[jt]sx?|json|css|html|tgz|gz|zip|tar|whl|jar|patch|service|socket|timer|target|mount|slice|ya?ml|lock|txt|swift|kt|go|heic|rb|java|toml|xml|php)$|^(?:openssh\.com|libssh\.org)$|^v?\d+\.(?:\d+|x)(?:\.|$)/i
const LOGIN_NAME = /^(?:git|hg)$/i
const IMPERSONAL_EMAIL =
  /^(?:no-?reply|do-?not-?reply)(?:@|%40)|(?:[@.]|%40)example\.(?:com|org|net|edu)$|\.(?:test|example|invalid|localhost)$/i

function localStart(text: string, at: number): number {
  let start = at
  while (start > 0 && start > at - 64 && endAt(LOCAL_CHARACTER, text, start - 1) >= 0) start--
  const opener = /(?:\\|(?:\p{Cc}|\\u001b|\\x1b|\\033|\\e)\[[\d;]*)$/iu.exec(before(text, start, 32))
  if (opener) {
    const from = start - opener[0].length
    start = Math.max(start, from + (LEAD_IN.exec(text.slice(from, at))?.[0].length ?? 0))
  }
  // An apostrophe belongs to the address in o'brien, and to the code in f'ana@… or ='ana@….
  const lead = /^(?:.*%(?:20|22|2C|2F|3[ACD])|[fbru]'(?=.))?[._%+'-]*/.exec(text.slice(start, at))
  return start + (lead?.[0].length ?? 0)
}

const email: Rule = {
  triggers: ["@", "%00"],
  find(text, at, found) {
    const domain = text.charCodeAt(at - 1) > 32 ? matchAt(DOMAIN, text, at) : null
    if (!domain || NOT_A_DOMAIN.test(domain[1] as string)) return
    const start = localStart(text, at)
    // The text before the `@` in a URL is a user name or a password, not a mailbox.
    const inUrl = /:\/\/[^\s/"'?,]*$/.test(before(text, start, 200)) && text[at] === "@"
    if (start < at && !inUrl && !LOGIN_NAME.test(text.slice(start, at)))
      found.push({ start, end: at + domain[0].length, label: EMAIL })
    return at + 1
  },
}

const DIGITS = /\d*/y
const COUNTRY = /\+86[ -]/y
/** What comes before a fraction, another country's number, a size, or the id of a run or a comment. */
const NOT_PERSONAL_NUMBER =
  /\d\.$|\+(?!86)\d{1,3}[ -]$|(?:size|bytes|length|(?:run|job|build|check|comment)_?id)["']?[:=] ?["']?$|#[a-z_]+-$/i

/** Where the number with digits at `at` starts, which is earlier if it has China's country code. */
function numberStart(text: string, at: number): number {
  if (text[at - 1] === "+" && text.startsWith("86", at)) return at - 1
  return text[at - 4] === "+" && endAt(COUNTRY, text, at - 4) === at ? at - 4 : at
}

/** A rule for a number that is not part of a word, a hash or a decimal fraction. */
function number(label: Label, pattern: RegExp): Rule {
  return {
    triggers: ["0000", "000 0", "000-0"],
    find(text, at, found) {
      const start = numberStart(text, at)
      const end = endAt(pattern, text, start)
      if (end < 0) return endAt(DIGITS, text, at)
      const lead = before(text, start, 8)
      const apart = startsWord(text, start) || /(?:tel|phone|mobile|wx|id)$/i.test(lead)
      // A number after another country's `+`, or in a URL's path, is not a Chinese one.
      const foreign =
        /\+$|[a-z]\/$/i.test(lead) && text[start] !== "+" && !/^86|^0086/.test(text.slice(start, start + 4))
      const isPath = /(?:user|phone|mobile|tel|sms|card)s?\/$/i.test(lead)
      if (apart && (!foreign || isPath) && !NOT_PERSONAL_NUMBER.test(before(text, start, 24)))
        found.push({ start, end, label })
      return end
    },
  }
}

const OCTET = String.raw`(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
const ADDRESS = new RegExp(String.raw`${OCTET}\.${OCTET}\.${OCTET}\.${OCTET}(?![\dA-Za-z]|\.\d{1,3}(?!\d))`, "y")
const DOTTED = /[\d.]*/y
/** Private, loopback, link-local, shared, documentation, test and multicast ranges, masks, networks and public resolvers. */
const IMPERSONAL_ADDRESS =
  /^(?:0|10|127|22[4-9]|2[3-5]\d|192\.168|172\.(?:1[6-9]|2\d|3[01])|169\.254|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7])|192\.0\.[02]|192\.88\.99|198\.1[89]|198\.51\.100|203\.0\.113)\.|^(?:8\.8\.[84]\.[84]|1\.1\.1\.1|1\.0\.0\.1|9\.9\.9\.9|1\.2\.3\.4|\d+\.\d+\.0\.0)$/
const OID = /2\.5\.(?:4|29)\.|1\.3\.(?:6\.1\b|101\.|132\.)/y
/** The range for documentation, and the addresses that examples count through. */
const IMPERSONAL_MAC = /^(?:00\W?00\W?5e\W?00\W?53|00\W?11\W?22\W?33|aa\W?bb\W?cc\W?dd|01\W?23\W?45\W?67)/i
const VERSION_WORD =
  /(?:version\w*|\bver|\brelease[ds]?|\bbuild|\bsections?|\boid|\blinux|\bkernel|\bsdk|§)["'\s:=>(.]{1,6}$|[A-Z][A-Za-z]+\/$|\w[=~><]=$|[("', ](?:[<>!]=|~>) $|(?:\(|, )[=<>] $|\bgem ["'][\w-]+["'], ["']$/i
const VERSION_SIGN = /(?:[a-z][@-]|[(^~]|\b(?:bump|upgrad|updat)\w* .{0,40}|\bd="[^"]*|## \[?)$/i

/** An SVG path runs its numbers together, as in `l1.5.5.25.75`. */
function isInSvgPath(text: string, start: number): boolean {
  if (start === 0 || text[start - 1] === "\n") return false
  const near = text.slice(Math.max(0, start - 40), start + 56)
  return /\d[ a-z-]\.\d/i.test(near) && /[\d.,\sclhvsamqtze-]{40}/i.test(near)
}

function isVersion(text: string, start: number, end: number): boolean {
  if (start === 0 || text[start - 1] === "\n") return false
  const lead = before(text, start, 48)
  const word = VERSION_WORD.exec(lead.slice(-24))?.[0]
  if (word && (!word.endsWith("/") || /^[A-Z][a-z]/.test(word))) return true
  // Four small numbers are seldom an address, so weaker evidence is enough to treat them as a version.
  const small = /^\d\.\d\d?\.\d\d?\.\d\d?$/.test(text.slice(start, end))
  return small && (VERSION_SIGN.test(lead) || /^-[a-z\d]+\b(?!\.\d+\.)/.test(text.slice(end, end + 16)))
}

const ipv4: Rule = {
  triggers: ["0.0.", "0.00.", "0.000"],
  find(text, at, found) {
    let start = at
    while (start > at - 4 && isDigit(text.charCodeAt(start - 1))) start--
    // The first digits may be the end of an escape, as in %2010.1.2.3.
    if (text[start - 1] === "%" && start + 2 <= at) start += 2
    const end = endAt(ADDRESS, text, start)
    if (end < 0) return endAt(DOTTED, text, at)
    const inNumber = text[start - 1] === "." && isDigit(text.charCodeAt(start - 2))
    const isOther = inNumber || endAt(OID, text, start) >= 0 || isVersion(text, start, end) || isInSvgPath(text, start)
    if (!isOther && startsWord(text, start)) found.push({ start, end, label: IPV4 })
    return end
  },
}

const UUID_SHAPE = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?![0-9a-f])/iy

const uuid: Rule = {
  triggers: betweenHex("-"),
  find(text, at, found) {
    const start = at - 7
    const end = text[at + 6] === "-" ? endAt(UUID_SHAPE, text, start) : -1
    if (end < 0) return
    if (!/^(?:[0-]{35}\d|[f-]+)$/i.test(text.slice(start, end))) found.push({ start, end, label: UUID })
    return end
  },
}

const HEX_GROUPS =
  /[0-9a-f]{2}([:-])[0-9a-f]{2}(?:\1[0-9a-f]{2}(?![0-9a-z])){4,}|[0-9a-f]{4}\.[0-9a-f]{4}\.[0-9a-f]{4}(?!\.?\w)/iy

const mac: Rule = {
  triggers: [":", "-", "."].flatMap(betweenHex),
  find(text, at, found) {
    const dotted = text[at + 1] === "."
    if (text[at + (dotted ? 6 : 4)] !== text[at + 1]) return
    const start = at - (dotted ? 3 : 1)
    const end = endAt(HEX_GROUPS, text, start)
    if (end < 0) return
    // The first group was really the end of a word, as the `ac` is in `mac:00:1b:…`.
    if (!startsWord(text, start) && end - start === 20) return
    const value = text.slice(start, end)
    // More than six groups are a fingerprint. Decimal groups between dashes or dots are a date or a version.
    const fits = value.length <= 17 && /[a-f:]|^00/i.test(value) && !/^(?:[0:.-]+|[f:.-]+)$/i.test(value)
    if (fits && startsWord(text, start) && !isAlphanumeric(text.charCodeAt(end))) found.push({ start, end, label: MAC })
    return end
  },
}

const RULES: Readonly<Record<Recognizer, Rule>> = {
  email,
  china_phone: number(PHONE, /(?:(?:\+|00)?86[ -]?)?1[3-9]\d([ -]?)\d{4}\1\d{4}(?![\dA-Za-z]|\.\d)/y),
  china_id: number(
    ID,
    /[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])\d{3}[\dXx](?![\dA-Za-z]|\.\d)/y,
  ),
  uuid,
  ipv4,
  mac,
}

/** Leaves out what `rule` finds if it matches `impersonal`. */
function except(rule: Rule, impersonal: RegExp): Rule {
  return {
    ...rule,
    find(text, at, found) {
      const earlier = found.length
      const next = rule.find(text, at, found)
      const span = found[earlier]
      if (span && impersonal.test(text.slice(span.start, span.end))) found.pop()
      return next
    },
  }
}

/** A UUID identifies nobody by itself. The credential rules find one that stands as a credential. */
const DEFAULT_RULES: Partial<Record<Recognizer, Rule>> = {
  email: except(email, IMPERSONAL_EMAIL),
  china_phone: RULES.china_phone,
  china_id: RULES.china_id,
  ipv4: except(ipv4, IMPERSONAL_ADDRESS),
  mac: except(mac, IMPERSONAL_MAC),
}

/** Rules for every value of the `listed` kinds. With no list, they find only the values that can identify somebody. */
export function personalRules(listed: readonly Recognizer[] | undefined): Rule[] {
  return Object.entries(listed ? RULES : DEFAULT_RULES)
    .filter(([name]) => !listed || listed.includes(name as Recognizer))
    .map(([name, rule]) => ({ ...rule, name }))
}
