// Several words after a secret's name are either a passphrase, or the text of a label in a form or a translation.

import type { SecretType } from "./names.ts"
import { isReferenceOrDummy } from "./references.ts"
import { LINE_START } from "./sites.ts"
import type { Range } from "./span.ts"
import { isScrambled, lineBefore, matchAt, wordsOf } from "./text.ts"
import type { Value } from "./values.ts"

const WORDS_ONLY = /^\p{L}[\p{L}\p{M} '’/().,:!?-]*$/u
const TRANSLATED =
  /salasan|wachtwoord|heslo|geslo|lozink|passwort|kennwort|geheim|hemlig|hemmelig|adgangskode|lösenord|hasło|jelszó|contraseña|contrasenya|senha|kata.sandi|mot de passe|parol|şifre|schlüssel|sleutel|nyckel|nøgle|nøkkel/i
const INTERFACE_KEY = /(?:^|\W)(?:forms?|labels?|errors?|messages?|placeholders?|pages?|menu|hints?|fields?)\.[\w.-]+$/i
const VALUE = /(?::|=>?) {0,3}["']([^"'\n]{1,300})|^[ \d:]*[\w.-]+: ([^\s"'][^#\n]{0,300})/gm
const NEARBY = 400

/** Whether most of the values around this one are sentences, as in a file of translations. */
export function isAmongSentences(text: string, { start, end }: Range): boolean {
  const near = `${text.slice(Math.max(0, start - NEARBY), start)}\n${text.slice(end, end + NEARBY)}`
  const values = [...near.matchAll(VALUE)].map((match) => (match[1] ?? match[2]) as string)
  const sentences = values.filter((value) => /\p{L} \p{L}|[^\0-ɏ]/u.test(value)).length
  // A word with a capital may be a label too, so it does not count against them.
  const others = values.filter((value) => !/^\p{Lu}\p{Ll}+$/u.test(value)).length
  return sentences >= 3 && sentences >= 0.5 * others
}

/** Whether a value is the label of a field for a secret. `key` is its line, up to the end of the name. */
export function isLabel(text: string, value: Range, key: string): boolean {
  const content = text.slice(value.start, value.end)
  if (content.length > 200 || !WORDS_ONLY.test(content)) return false
  if (/^[a-z-]+$/.test(content)) return TRANSLATED.test(content) && isAmongSentences(text, value)
  const isPhrase = /[ -]|[^ -~]/.test(content)
  if (!isPhrase && isScrambled(content)) return false
  const name = key.slice(-60).toLowerCase()
  const repeatsName =
    /^[A-Z]/.test(content) && wordsOf(content).some((word) => word.length > 2 && name.includes(word.toLowerCase()))
  if (isPhrase && (repeatsName || TRANSLATED.test(content) || INTERFACE_KEY.test(name))) return true
  return (/^[^a-z]/.test(content) || /[^ -~]/.test(content)) && isAmongSentences(text, value)
}

const PHRASE =
  /["']?(?:=|: +| +:?= +)(["']?)((?:[\p{L}\d][\p{L}\d.,!?-]{0,24} ){1,23}[\p{L}\d][\p{L}\d.!?-]{0,24})\1(?=[,;]? *(?:$|[\r\n}]| #))/uy
const DESCRIBES =
  /pass|secret|phrase|mnemonic|\b(?:key|must|should|enter|required|optional|string|str|characters?|none|null|await|new|if|used?)\b/i
const SMALL_WORD = /\b(?:the|is|are|be|to|of|for|not|an?|or|and|in|as|with|from|see|this)\b/i
/** In `PGPASSWORD=orchard psql shop`, the words after the value are a command. */
const COMMAND =
  /^\S+ (?:psql|pg_\w+|mysql\w*|docker|make|npm|npx|pnpm|yarn|bun|node|go|python\d?|bundle|rails|cargo|java|php|bash|sh|ssh\w*|sudo|restic|borg)\b/

/** Reads a value of several words that fills the rest of its line. */
export function readPassphrase(text: string, name: Range, type: SecretType): Value | undefined {
  const match = type === "password" || type === "secret" ? matchAt(PHRASE, text, name.end) : null
  if (!match) return undefined
  const [whole, quote = "", content = ""] = match
  const [key, lead] = [text.slice(name.start, name.end), lineBefore(text, name.start)]
  const isVariable = whole.startsWith("=") && !/[a-z]/.test(key)
  if (!quote && !LINE_START.test(lead.replace(/export $/, ""))) return undefined
  if ((!isVariable && DESCRIBES.test(content)) || COMMAND.test(content) || isReferenceOrDummy(content)) return undefined
  const isSure = isVariable || (/phrase|mnemonic/i.test(key) && (quote !== "" || /^[a-z]/.test(content)))
  const isPlain = /^[a-z]+(?: [a-z\d]+){3,}$/.test(content) && !SMALL_WORD.test(content)
  // A sentence with a number in it is seldom a label or a description.
  const isMixed = quote !== "" && /^[A-Za-z]+(?: [A-Za-z]+)* \d+(?: [A-Za-z]+)*!$/.test(content)
  const end = name.end + whole.length - quote.length
  const value = { start: end - content.length, end, quoted: quote !== "" }
  return (isSure || isPlain || isMixed) && (isVariable || !isLabel(text, value, lead + key)) ? value : undefined
}
