import { PLACEHOLDER_END, type SecretType } from "./names.ts"
import { GENERATED_PART, isCode, isReferenceOrDummy } from "./references.ts"
import { isRandomMix, isScrambled, isSymbolMix, looksRandom } from "./text.ts"

/**
 * Where a value was found, from the surest sign that it is data to the weakest: in quotes, in an env variable or flag, as
 * the rest of a settings line, unquoted in what may be code, or merely near the name.
 */
export type ValueContext = "quoted" | "variable" | "line" | "bare" | "loose"

const ABOUT_SECRETS = /pass|secret|token|key|pwd|credential|auth/i
/** Matches the name of a variable or an action that has to do with secrets, such as `team.api_key` or `S3_ACCESS_KEY`. */
const NAMES_A_SECRET =
  /^(?:[a-z_]+[.#])+[a-zA-Z_]*(?:password|[kK]ey|[tT]oken|[sS]ecret|auth|Password)$|^(?:[A-Z][A-Z\d]{0,11}_)+(?:PASSWORD|KEY|TOKEN|SECRET)$/
/** Chinese or Japanese text, or a word in another script that is joined to an abbreviation, as in "S3-совместимый". */
const FOREIGN_WORD = /[\u3040-\u30ff\u4e00-\u9fff]{2}|^[A-Z][A-Za-z\d]{1,7}-[^ -~]+$/
/** A protocol, an algorithm or a product, as sentences name them. */
const ABBREVIATION = /^[A-Z]{2,5}v?-?\d{1,2}$/
/** An identifier whose only digits name an encoding or an algorithm. */
const NAME_WITH_FORMAT =
  /^[A-Za-z]*(?:base(?:32|58|64)|25519|sha\d+|aes\d+|pkcs\d+|x509|oauth2|utf8|int\d+)[A-Za-z]*(?:-[a-z]+ed)?$/i

/** A type or an algorithm with a number in its name. */
const NUMBERED_TYPE = /^(?:[A-Z][a-z]*\d{1,3}(?:Array|String)|(?:sha|aes|rsa|hs|rs|es|oauth|base|utf|scram-sha)-?\d+)$/i

const isRandom = (value: string): boolean => value.length >= 8 && !/\s/.test(value) && looksRandom(value)
/** Whether a value has digits or symbols, as people add them to a password. */
const isMixed = (value: string): boolean =>
  !/\s/.test(value) && /\d|[A-Za-z][!@#$%^&*+=?~]+[A-Za-z]|[!@#$%^&*]$/.test(value)
const isIdentifier = (value: string): boolean =>
  /^[a-z_][A-Za-z_]*\d{0,3}[A-Za-z_]*$/.test(value) && /[A-Z_]/.test(value)
const isGenerated = (value: string): boolean =>
  /^[\w+/=.~:%-]+$/.test(value) &&
  /\d/.test(value) &&
  isRandom(value) &&
  (!/[a-z]{4}[:/.][a-z]{4}|^v?\d+[_-][a-z]+[_-][a-z_-]+$|^v\d-[a-z]+-/.test(value) || GENERATED_PART.test(value))
const longerThan =
  (length: number) =>
  (value: string): boolean =>
    value.length > length

type Test = RegExp | ((value: string) => boolean)

/** A row applies to a value that passes `if`, under one of its `types` and in one of its `contexts`. What it omits is open. */
interface Row {
  types?: readonly SecretType[]
  contexts?: readonly ValueContext[]
  if?: Test
  secret: boolean | Test
}

const DATA: readonly ValueContext[] = ["quoted", "variable"]
const NOT_DATA: readonly ValueContext[] = ["line", "bare", "loose"]
const NEAR_CODE: readonly ValueContext[] = ["bare", "loose"]
const isCodeOrName = (value: string): boolean => isCode(value) || /^[a-z_]+_[a-z]*\d$/.test(value)

/** The first row that applies decides. */
const ROWS: readonly Row[] = [
  // Most of what follows a name in code and comments is a word or a type, too short to pass for a generated value.
  { contexts: ["bare"], if: /^[A-Za-z]{1,15}$/, secret: false },
  { contexts: ["loose"], if: /^[A-Za-z]{1,7}$/, secret: false },
  { types: ["secret", "token"], contexts: ["loose"], if: /^[A-Za-z]{1,15}$/, secret: false },
  // A placeholder's digits would make ordinary text around it look like a password.
  { if: PLACEHOLDER_END, secret: false },
  { if: FOREIGN_WORD, secret: false },
  { if: /^\{\{[\w.-]+\}\}$/, secret: false },
  // A password generator's output may look like a reference by chance.
  {
    types: ["password", "secret", "token"],
    contexts: DATA,
    if: (value) => isRandomMix(value) || isSymbolMix(value),
    secret: true,
  },

  // References and code
  { if: isReferenceOrDummy, secret: false },
  { if: (value) => value.length < 100 && NAMES_A_SECRET.test(value), secret: false },
  { contexts: NEAR_CODE, if: isCodeOrName, secret: false },
  { contexts: ["line"], if: (value) => !/^[A-Z][A-Za-z]*\d/.test(value) && isCodeOrName(value), secret: false },
  // An element of an array, whose name a compiler may have made
  { contexts: ["bare"], if: /^[A-Za-z_$][\w$]*\[\d{1,2}\]$/, secret: false },
  { contexts: NOT_DATA, if: NAME_WITH_FORMAT, secret: false },
  { contexts: NOT_DATA, if: /^(?:[A-Z][a-z]+)+V\d$/, secret: false },
  {
    contexts: ["bare"],
    if: (value) => /^[A-Za-z]+\d[A-Za-z]*$/.test(value) && ABOUT_SECRETS.test(value),
    secret: false,
  },
  { contexts: ["loose"], if: ABBREVIATION, secret: false },
  { contexts: ["loose"], if: /^\d+-[a-z]+$|\|/, secret: false },

  { types: ["maybe"], secret: isGenerated },

  // Values without letters
  { types: ["password"], contexts: ["loose"], if: /^\d+$/, secret: longerThan(5) },
  { types: ["password"], if: /^\d+$/, secret: true },
  { if: /^[\d.,_ -]+$/, secret: /^\d{16,}$/ },
  { if: /^[^A-Za-z\d]+$/, secret: false },

  // Generated values
  { if: (value) => (/\d/.test(value) || value.length > 15) && isRandom(value), secret: true },
  {
    types: ["password"],
    contexts: [...DATA, "line", "loose"],
    if: (value) =>
      /^[A-Za-z]{8,}$/.test(value) && (isRandom(value) || isScrambled(value)) && !ABOUT_SECRETS.test(value),
    secret: true,
  },

  // Names of constants, variables and types
  { if: /^[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$/, secret: false },
  { if: NUMBERED_TYPE, secret: false },
  { contexts: ["loose"], if: /^[a-z_]+=[a-z_]+$/, secret: false },
  { contexts: ["bare"], if: isIdentifier, secret: false },
  { contexts: ["bare"], if: /^(?:password|token|key|secret|pwd|pass|u?int)\d{1,2}$/i, secret: false },

  // Words with digits or symbols
  { types: ["token"], contexts: ["loose"], if: isMixed, secret: longerThan(11) },
  { types: ["token"], if: isMixed, secret: longerThan(7) },
  { if: isMixed, secret: true },

  // Plain words count only where they are surely data.
  { contexts: NEAR_CODE, secret: false },
  {
    types: ["password"],
    contexts: ["line"],
    if: /^[A-Z](?:[a-z]{7,}|[a-z]+(?:[_-][A-Za-z]+)+)$/,
    secret: (value) => !ABOUT_SECRETS.test(value),
  },
  { types: ["token"], contexts: ["variable"], secret: longerThan(11) },
  { contexts: ["variable"], secret: true },
  { types: ["token"], secret: false },
  // A label, a selector or a dotted name
  { if: /^[A-Z][a-z]*(?:[ :.]|$)|[^ -~]|^\s|[\s:]$|^[.#]|\w\.\w/, secret: false },
  {
    if: ABOUT_SECRETS,
    secret: (value) => /super|^my(?![-_])|top|very|strong|^(?:root|admin|db)pass/i.test(value) && !/\s/.test(value),
  },
  { types: ["password"], contexts: ["line"], if: /^[a-z]+(?:-[a-z]+)*$/, secret: longerThan(5) },
  { contexts: ["line"], secret: false },
  // A sentence
  { if: (value) => /\s/.test(value) && /\b(?:the|is|be|to|of|for|not|must|a|an|or)\b/.test(value), secret: false },
  { types: ["password"], secret: longerThan(4) },
  { secret: longerThan(9) },
]

const SHORTEST: Readonly<Record<SecretType, number>> = { password: 4, secret: 6, token: 6, maybe: 16 }

const passes = (test: boolean | Test, value: string): boolean =>
  typeof test === "boolean" ? test : typeof test === "function" ? test(value) : test.test(value)

/** Whether a value is a secret, given the type that its name suggests and the context that it was found in. */
export function isSecretValue(type: SecretType, value: string, context: ValueContext): boolean {
  if (value.length < SHORTEST[type]) return false
  for (const { types, contexts, if: test = true, secret } of ROWS)
    if ((!types || types.includes(type)) && (!contexts || contexts.includes(context)) && passes(test, value))
      return passes(secret, value)
  return false
}
