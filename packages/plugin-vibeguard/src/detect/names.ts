import { isRandomMix, isScrambled, looksRandom, wordsOf } from "./text.ts"

/**
 * The type of secret that a name suggests. A `password` may be any word, a `secret` any phrase, and a `token` must look
 * generated. A `maybe`, such as a plain `key`, counts only when its value is long and random.
 */
export type SecretType = "password" | "secret" | "token" | "maybe"

/**
 * Where a value was found, from the surest sign that it is data to the weakest: in quotes, in an env variable or flag, as
 * the rest of a settings line, unquoted in what may be code, or merely near the name.
 */
export type ValueContext = "quoted" | "variable" | "line" | "bare" | "loose"

const oneOf = (words: string): RegExp => new RegExp(`^(?:${words.replaceAll(" ", "|")})$`)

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
const PLACEHOLDER_END = /[A-Z\d]_[0-9a-f]{12}__/
const KEY_AS_ONE_WORD = /(?:api|secret|access|private|auth|app|master|license)key$/

function classify(name: string): SecretType | undefined {
  // A placeholder contains a category such as `PASSWORD`, but it is not the name of the text after it.
  if (PLACEHOLDER_END.test(name)) return undefined
  const words = wordsOf(name).map((word) => word.toLowerCase())
  while (words.length > 1 && SUFFIX.test(words.at(-1) as string)) words.pop()
  const [last = "", previous = ""] = [words.at(-1), words.at(-2)]
  if (/^(?:is|has|use|show|hide|no|allow|enable|require)$/.test(words[0] ?? "") && words.length > 1) return undefined
  // `OAuth2` names a protocol, and an HMAC in an HTML attribute is a signature that the page publishes.
  if (previous === "o" && last === "auth") return "maybe"
  if (last === "hmac" && words[0] === "data") return undefined
  if (words.includes("public") && previous === "key") return undefined
  if (PASSWORD.test(last)) {
    if (/^(?:hashed|encrypted)$/.test(previous)) return "maybe"
    return last.length <= 4 && HARMLESS.test(previous) ? "token" : "password"
  }
  if (/secret[se]?$|^mnemonic$/.test(last) || (/^keys?$/.test(last) && previous === "secret")) return "secret"
  if (/token$|^authtok$/.test(last)) return HARMLESS.test(previous) && previous !== "test" ? undefined : "token"
  if (/^keys?$/.test(last)) {
    if (SECRET_KEY.test(previous)) return "token"
    return HARMLESS.test(previous) && previous !== "storage" ? undefined : "maybe"
  }
  if (KEY_AS_ONE_WORD.test(last) || /^(?:auth|authorization|bearer|credentials?|creds|pepper)$/.test(last))
    return "token"
  if (/^(?:pat|jwt|salt|sig|sas|sk|login|hmac|tokens|sessionid|sessid|phpsessid|jsessionid|sid)$/.test(last))
    return "maybe"
  // The telling word may come earlier, as in TOKEN_GITHUB. A name such as TOKEN_URL only describes a secret.
  const about =
    /id$|name|url|uri|path|file|hash|digest|sha|arn|ref|type|version|header|print|sum|address|prefix|char|regex|pattern/
  const inside = words.findIndex(
    (word, at) => /^(?:password|secret|token|apikey)$/.test(word) || (word === "key" && words[at - 1] === "api"),
  )
  return inside >= 0 && !about.test(words.slice(inside + 1).join(" ")) ? "maybe" : undefined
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

/** Copies a slice, so that keeping it does not keep the whole original string in memory. */
export function copyString(slice: string): string {
  return ` ${slice}`.slice(1)
}

const REFERENCE = new RegExp(
  [
    String.raw`^\$(?:[A-Z_][A-Z0-9_]*|[a-z_][A-Za-z_]*\d?|\d|env:\w+)(?:$|[-.:/\[ ])|\$[{(]|\{\{|#\{|<%|\{%`,
    String.raw`\{(?:[A-Za-z_][\w.:[\]'"()/~-]{1,60}|\d?)\}|^\{\w\}|^%(?:\(\w+\))?[sdvq]$|^%\w+%$|^<[^>]*>$|^\[[\w -]*\]$|^\([\w -]*\)$`,
    String.raw`^[&*]?[a-z]\w{0,15}\.[A-Z][A-Za-z_]+[{(]?$|^[a-z]+:"|^\{[a-z_]+[[(.]|^\$[a-z]+\\|^[a-z_A-Z]+\$\d$|[a-z]&[a-z]{1,2}(?:uml|acute|grave|lig)`,
    String.raw`^<[A-Z]+$|^\[[a-z-]+=[\w-]+\]$|^[<>~^]=?\d+\.\d|^\d+\.\d+\.\d+\(|^\x60.*\x60$|^(?:openssl rand|pwgen|head -c|cat [/~.])`,
    String.raw`\{\$\w|&lt;|^\*[a-z ]+\*$|^v\d+\.\d+\.\d|^HTTP/\d|^[a-z_/]+#[a-z\d]+(?:_[a-z\d]+)+$|^[A-Za-z]+\\&`,
    String.raw`^%[\w.]+(?:\([\w:]+\))?%$|^\*\*[a-z]+\*\*$|&apos;|^unix:/|^/_[a-z]+/|^[a-z][a-z.-]+:\d{2,5}$|^\d+(?:_[a-z]+){2,}$`,
    String.raw`^(?:self|this|settings|config|conf|cfg|process|os|env|options|opts|request|req|params|args|ctx|var|local)(?:\.[A-Za-z_]+\d?)+$`,
    String.raw`^(?:~|\.\.?)/|^/(?:[a-z_.][\w.-]{0,24}(?:/|$)){2}|^/(?:[A-Za-z][a-z]{1,15}|-)(?:/|$)|^x-[a-z\d-]+$|^0x[\da-fA-F]{40}$|^[A-Za-z]:[\\/]|^[a-z][a-z0-9+]*://`,
    String.raw`^(?:arn|vault|env|file|ref|ssm|secret|keyring|sha\d+)[:+-][\w/+:-]|^(?:npm|workspace|catalog|link|patch):|^ENC[[(]|^projects/|^![A-Za-z]+$|^[*&@:][a-z_-]+$`,
    String.raw`\.(?:pem|key|json|txt|crt|p12|ya?ml|[jt]sx?|html|env|png|jpg|pdf|csv|zip|gz)$|^--?[a-z-]+$|^[\^~>=<v]*\d+\.[\dx]+(?:\.[\dx]+)?(?:[-+][\w.+-]+)?$`,
    String.raw`^(?:ssh-(?:rsa|ed25519)|pk_(?:live|test)_|-----|\$2[aby]\$|\$argon2|\^)|^\d{4}-\d\d-\d\d|^\d+(?:\.\d+){4,}$|^[\d.]+e[-+]?\d+$|^[\d.:]+:\d+(?:/[a-z]+)?$`,
    String.raw`\\[wdsW][*+{\]]|\(\?[:=!]|\[\^|\[(?:a-z|A-Z|0-9)|%s\W%s|^(?:required|nullable|sometimes)\||^Test[A-Z]\w+$|^Your[A-Z]|^\w+=(?:True|False|None|true|false)$`,
  ].join("|"),
)
const DUMMY =
  /(?:^|[^a-z])(?:your|example|placeholder|redacted|dummy|todo|fixme|insert|replace|here)(?:$|[^a-z0-9])|(?:change|edit)[-_ ]?(?:me|this|it)$|^change[-_ ]?me|^your[a-z]{0,12}(?:key|secret|token|pass)|x{5}|\*{3}|•|\.{3}|…|^(.)\1*$/i
const COMMON = oneOf(
  "true false null none nil undefined empty yes off required optional string str bytes number boolean bool object " +
    "unknown never void text varchar integer hidden secret pass passwd password token key test testing user admin " +
    "root guest postgres mysql redis default foobar include omit same-origin basic bearer enabled disabled auto " +
    "always prompt plain masked wrong invalid incorrect value username x-oauth-basic current-password new-password hashed encrypted nullable " +
    // These are the default passwords of images and starter kits. Hiding them would hide the product's name everywhere.
    "laravel sail wordpress drupal symfony django rails mariadb mongo mongodb rabbitmq minio minioadmin elastic " +
    "keycloak airflow grafana neo4j docker vagrant ubuntu development local localhost",
)
const ABOUT_SECRETS = /pass|secret|token|key|pwd|credential|auth/i

/** Whether a value is a reference to a secret, such as `${TOKEN}`, or a dummy, such as `your-key-here`. */
export function isReferenceOrDummy(value: string): boolean {
  const start = value.slice(0, 300)
  return value.length < 4 || COMMON.test(start.toLowerCase()) || REFERENCE.test(start) || DUMMY.test(start)
}

const CALL_OR_MEMBER = /^[!&*@$+-]{0,2}[A-Za-z_$][\w$]*(?:[?!]?\.[A-Za-z_$#][\w$]*|::\w+|->\w+)*(?:[?!]?\.?[([<]|!?$)/

/** Matches operators, a Markdown link, or a list of short names as in minified code. */
const EXPRESSION =
  /\?\?|\|\||&&|==.*\w|=>|\]\(|\*\*|\\[xu]|^function\b|^[\w$]{1,4}[,;}=]|\b(?:this|exports|null|void|yield)\b|^\w{1,3}\.\w+=/

function isCode(value: string): boolean {
  if (EXPRESSION.test(value)) return true
  if (/^[\w.-]+$/.test(value) && GENERATED_PART.test(value)) return false
  if (/^[([{<!/]|^0x[0-9a-f]{1,8}$/i.test(value) && !/^[!/][\w+/=!@#$%^&*-]{7,}$/.test(value)) return true
  const head = CALL_OR_MEMBER.exec(value)?.[0]
  return (
    head !== undefined &&
    /[.([<>:]/.test(head) &&
    !(/\d/.test(head) && looksRandom(head) && value.length > 11 && !/\.[a-z]{4}/.test(head))
  )
}

/** Matches the name of a variable or an action that has to do with secrets, such as `team.api_key` or `S3_ACCESS_KEY`. */
const NAMES_A_SECRET =
  /^(?:[a-z_]+[.#])+[a-zA-Z_]*(?:password|[kK]ey|[tT]oken|[sS]ecret|auth|Password)$|^(?:[A-Z][A-Z\d]{0,11}_)+(?:PASSWORD|KEY|TOKEN|SECRET)$/
/** Chinese or Japanese text, or a word in another script that is joined to an abbreviation, as in "S3-совместимый". */
const FOREIGN_WORD = /[\u3040-\u30ff\u4e00-\u9fff]{2}|^[A-Z][A-Za-z\d]{1,7}-[^ -~]+$/
/** A protocol, an algorithm or a product, as sentences name them. */
const ABBREVIATION = /^[A-Z]{2,5}v?-?\d{1,2}$/
/** No name in code has so long a part with several digits scattered in it. */
const GENERATED_PART = /(?:^|\.)(?=[A-Za-z\d]{20})(?:[A-Za-z]*\d+[A-Za-z]){3}/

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

/** An identifier whose only digits name an encoding or an algorithm. */
const NAME_WITH_FORMAT =
  /^[A-Za-z]*(?:base(?:32|58|64)|25519|sha\d+|aes\d+|pkcs\d+|x509|oauth2|utf8|int\d+)[A-Za-z]*(?:-[a-z]+ed)?$/i

/** Whether a value is a secret, given the type that its name suggests and the context that it was found in. */
export function isSecretValue(type: SecretType, value: string, context: ValueContext): boolean {
  if (value.length < (type === "password" ? 4 : type === "maybe" ? 16 : 6)) return false
  // Most of what follows a name in code and comments is a word or a type, too short to pass for a generated value.
  const longestWord = type === "password" && context === "loose" ? 7 : 15
  if ((context === "bare" || context === "loose") && value.length <= longestWord && /^[A-Za-z]+$/.test(value))
    return false
  // A placeholder's digits would make ordinary text around it look like a password.
  if (PLACEHOLDER_END.test(value)) return false
  const data = context === "quoted" || context === "variable"
  if (FOREIGN_WORD.test(value) || /^\{\{[\w.-]+\}\}$/.test(value)) return false
  if (data && type !== "maybe" && (isRandomMix(value) || isSymbolMix(value))) return true
  if (isReferenceOrDummy(value) || (value.length < 100 && NAMES_A_SECRET.test(value))) return false
  const capitalWithDigit = context === "line" && /^[A-Z][A-Za-z]*\d/.test(value)
  if (!data && !capitalWithDigit && (isCode(value) || /^[a-z_]+_[a-z]*\d$/.test(value))) return false
  if (context === "loose" && ABBREVIATION.test(value)) return false
  const spaced = /\s/.test(value)
  const typeName = /^[A-Za-z]+\d[A-Za-z]*$/.test(value) && ABOUT_SECRETS.test(value)
  if (!data && (NAME_WITH_FORMAT.test(value) || /^(?:[A-Z][a-z]+)+V\d$/.test(value))) return false
  if ((context === "bare" && typeName) || (context === "loose" && /^\d+-[a-z]+$|\|/.test(value))) return false
  const random = !spaced && value.length >= 8 && looksRandom(value)
  if (type === "maybe")
    return (
      random &&
      /^[\w+/=.~:%-]+$/.test(value) &&
      /\d/.test(value) &&
      (!/[a-z]{4}[:/.][a-z]{4}|^v\d-[a-z]+-/.test(value) || GENERATED_PART.test(value))
    )
  if (/^[\d.,_ -]+$/.test(value))
    return /^\d+$/.test(value) && (type === "password" ? context !== "loose" || value.length > 5 : value.length > 15)
  if (!/[A-Za-z]/.test(value) && !/\d/.test(value)) return false
  if (random && (/\d/.test(value) || value.length > 15)) return true
  const letters = type === "password" && context !== "bare" && /^[A-Za-z]{8,}$/.test(value)
  if (letters && (random || isScrambled(value)) && !ABOUT_SECRETS.test(value)) return true
  // A value in UPPER_SNAKE_CASE is the name of a constant or a variable.
  if (/^[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$/.test(value)) return false
  const mixed = !spaced && /\d|[A-Za-z][!@#$%^&*+=?~]+[A-Za-z]|[!@#$%^&*]$/.test(value)
  if (context === "loose" && /^[a-z_]+=[a-z_]+$/.test(value)) return false
  if (mixed) {
    const identifier = /^[a-z_][A-Za-z_]*\d{0,3}[A-Za-z_]*$/.test(value) && /[A-Z_]/.test(value)
    if (context === "bare" && (identifier || /^(?:password|token|key|secret|pwd|pass|u?int)\d{1,2}$/i.test(value)))
      return false
    if (/^(?:[A-Z][a-z]*\d{1,3}(?:Array|String)|(?:sha|aes|rsa|hs|rs|es|oauth|base|utf|scram-sha)-?\d+)$/i.test(value))
      return false
    return type !== "token" || (value.length >= 8 && (context !== "loose" || value.length >= 12))
  }
  if (context === "bare" || context === "loose") return false
  if (context === "line" && type === "password" && /^[A-Z](?:[a-z]{7,}|[a-z]+(?:[_-][A-Za-z]+)+)$/.test(value))
    return !ABOUT_SECRETS.test(value)
  if (context === "variable") return type !== "token" || value.length >= 12
  if (type === "token" || /^[A-Z][a-z]*(?:[ :.]|$)|[^ -~]|^\s|[\s:]$|^[.#]|\w\.\w/.test(value)) return false
  if (ABOUT_SECRETS.test(value))
    return /super|^my(?![-_])|top|very|strong|^(?:root|admin|db)pass/i.test(value) && !spaced
  if (context === "line") return type === "password" && value.length >= 6 && /^[a-z]+(?:-[a-z]+)*$/.test(value)
  if (spaced && /\b(?:the|is|be|to|of|for|not|must|a|an|or)\b/.test(value)) return false
  return value.length >= (type === "password" ? 5 : 10)
}

export function categoryOfName(name: string): string {
  if (/pass|pw/i.test(name)) return "PASSWORD"
  return /secret/i.test(name) ? "SECRET" : /key/i.test(name) ? "API_KEY" : "TOKEN"
}
