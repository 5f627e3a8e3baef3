import { oneOf, wordsOf } from "./text.ts"

/**
 * The type of secret that a name suggests. A `password` may be any word, a `secret` any phrase, and a `token` must look
 * generated. A `maybe`, such as a plain `key`, counts only when its value is long and random.
 */
export type SecretType = "password" | "secret" | "token" | "maybe"

const SUFFIX = oneOf(
  "\\d+ v b base value val string str text plain plaintext raw hex encoded data prod production live dev staging " +
    "test old new primary secondary secure backup default admin root ro rw confirm confirmation",
)
const PASSWORD =
  /(?:password|passwd|passphrase|passcode|passwort)s?$|^(?:(?:db|pg|ssh|key|store|require|root|admin|user|bind|smtp|mail|ftp|sql|mysql|proxy|wifi)?(?:pass|pwd|pw)|psk|masterauth)$/
const SECRET_KEY = oneOf(
  "api secret private priv access signing sign encryption encrypt crypto master licen[cs]e account auth app " +
    "application client shared preshared subscription service role admin session hmac jwt aes write deploy " +
    "consumer webhook functions integration routing ingest unseal recovery developer server",
)
const HARMLESS = oneOf(
  "public pub publishable cache primary foreign partition sort row object idempotency site host gpg pgp page " +
    "next continuation sync cursor pagination cancel cancellation storage translation lock dedup project issue " +
    "socket unique counter s query message max min num first second render compiler test color colour design spacing font",
)
export const PLACEHOLDER_END: RegExp = /[A-Z\d]_[0-9a-f]{12}__/
const KEY = /^keys?$/
const TOKEN = /token$|^authtok$/
const KEY_AS_ONE_WORD = /(?:api|secret|access|private|auth|app|master|license)key$/

/** A name that starts with one of these is a switch. */
const SWITCH = oneOf("is has use show hide no allow enable require")
/** After the telling word, these show that a name such as `TOKEN_URL` only describes a secret. */
const DESCRIBES =
  /id$|name|url|uri|path|file|hash|digest|sha|arn|ref|type|version|header|print|sum|address|prefix|char|regex|pattern/
const ANY = /^/

/** What the last two words of a name mean. The first row that matches decides. */
const ENDINGS: readonly (readonly [previous: RegExp, last: RegExp, type: SecretType | undefined])[] = [
  // `OAuth2` names a protocol.
  [oneOf("o"), oneOf("auth"), "maybe"],
  [oneOf("hashed encrypted"), PASSWORD, "maybe"],
  // In `first_pass` or `render_pass`, the short word seldom means a password.
  [HARMLESS, oneOf("pass psk (?:db|pg)?pw pwd"), "token"],
  [ANY, PASSWORD, "password"],
  [ANY, /secret[se]?$|^mnemonic$/, "secret"],
  [oneOf("secret"), KEY, "secret"],
  [oneOf("test"), TOKEN, "token"],
  [HARMLESS, TOKEN, undefined],
  [ANY, TOKEN, "token"],
  [SECRET_KEY, oneOf("keys? salt"), "token"],
  [oneOf("storage"), KEY, "maybe"],
  [HARMLESS, KEY, undefined],
  [ANY, KEY, "maybe"],
  [ANY, KEY_AS_ONE_WORD, "token"],
  [ANY, oneOf("auth authorization bearer credentials? creds pepper"), "token"],
  [ANY, oneOf("pat jwt salt sig sas sk login hmac tokens sessionid sessid phpsessid jsessionid sid"), "maybe"],
]

function classify(name: string): SecretType | undefined {
  // A placeholder contains a category such as `PASSWORD`, but it is not the name of the text after it.
  if (PLACEHOLDER_END.test(name)) return undefined
  const words = wordsOf(name).map((word) => word.toLowerCase())
  while (words.length > 1 && SUFFIX.test(words.at(-1) as string)) words.pop()
  const [first = "", previous = "", last = ""] = [words[0], words.at(-2), words.at(-1)]
  if (words.length > 1 && SWITCH.test(first)) return undefined
  // An HMAC in an HTML attribute is a signature that the page publishes.
  if ((first === "data" && last === "hmac") || (previous === "key" && words.includes("public"))) return undefined
  const ending = ENDINGS.find((row) => row[1].test(last) && row[0].test(previous))
  if (ending) return ending[2]
  // The telling word may come earlier, as in TOKEN_GITHUB.
  const inside = words.findIndex(
    (word, at) => /^(?:password|secret|token|apikey)$/.test(word) || (word === "key" && words[at - 1] === "api"),
  )
  return inside >= 0 && !DESCRIBES.test(words.slice(inside + 1).join(" ")) ? "maybe" : undefined
}

const known = new Map<string, SecretType | null>()

export function secretTypeOf(name: string): SecretType | undefined {
  let type = known.get(name)
  if (type === undefined) {
    if (known.size > 10_000) known.clear()
    type = classify(name) ?? null
    known.set(copyString(name), type)
  }
  return type ?? undefined
}

/**
 * Copies a slice, so that keeping it does not keep the whole original string in memory. Joining it to another string and slicing
 * that would not do, since Bun's engine then hands back the same slice.
 */
export function copyString(slice: string): string {
  return JSON.parse(JSON.stringify(slice))
}

export function categoryOfName(name: string): string {
  if (/pass|pw/i.test(name)) return "PASSWORD"
  return /secret/i.test(name) ? "SECRET" : /key/i.test(name) ? "API_KEY" : "TOKEN"
}
