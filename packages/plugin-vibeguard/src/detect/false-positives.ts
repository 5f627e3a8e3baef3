import { type SecretType, secretTypeOf } from "./names.ts"
import type { ValueContext } from "./secret-values.ts"
import { isConstant, isFlag, type Site } from "./sites.ts"
import { isRandomMix } from "./text.ts"

/** A value that looks like a secret, with all that is known of its place. */
export interface Candidate extends Site {
  content: string
  context: ValueContext
  type: SecretType
}

/** A row applies if each field that it names equals the candidate's or matches it, and `unless` does not hold. */
type Row = { [Field in keyof Candidate]?: Candidate[Field] | RegExp } & { unless?(candidate: Candidate): boolean }

const isSetting = (site: Site): boolean => isFlag(site) || isConstant(site)

const ROWS: readonly Row[] = [
  // `auth` and `credentials` name a method or a profile as often as they hold a secret.
  { name: /^(?:auth|credentials?)$/i, content: /^[a-z]+(?:-[a-z]*\d?)+$/ },
  // "Pass" is a verb, a test's result and a count as well.
  { name: /^pass$/i, context: "loose" },
  {
    name: /^pass$/i,
    context: /line|bare/,
    unless: ({ context, content }) => (context === "line" ? /\d/ : /\D/).test(content),
  },
  { name: /(?:^|\.)pass$/, separator: /^\($|^ to / },
  // The word before `key` says that it is not secret.
  { type: "maybe", lead: /\b(?:gpg|pgp|public|host|cache|primary|foreign|unique) $/i },
  // The name is a part of /etc/passwd or of an ARN.
  { lead: /\/etc\/$/ },
  { separator: ":", lead: /\barn:[\w:-]*:$/ },
  // The name and the supposed value are just two items in a list of names.
  { syntax: "argument", lead: /["'], ?["']$/, content: /^[a-z_]+\d$/ },
  // A plural names a group, as in `'passwords' => 'members'`.
  { name: /^passwords$/i, content: /^[a-z_]+$/ },
  // The name ends a path, as in an HTTP request or a route, or a number follows it. A short number may be a PIN.
  { syntax: "space", lead: /\/$/, content: /^(?!\d{4,7}$)/, unless: isSetting },
  { syntax: "space", content: /^\d{8,}$/, unless: isSetting },
  // The name is a part of a qualified name in code.
  { separator: ":", content: /^:/ },
  // In `TOKEN=secret MODE=test2`, the word `secret` is a value, and what follows is the next variable.
  { syntax: "space", content: /^[A-Z_]{3,}=[^=]/ },
  // A member of an enum, or a field's number in a protocol buffer
  { separator: " = ", content: /^\d{4}$/, name: /^[A-Z][a-z]+[A-Z]/ },
  { separator: " = ", content: /^\d{4}$/, lead: /\b(?:string|bytes) $/ },
  // In minified code, `!0` and `!1` are true and false.
  { context: /line|bare|loose/, content: /^![01][:,;)}]/ },
  // A route names a controller and its action.
  { separator: /=>/, content: /^[a-z_/]+#[a-z_]+$/, lead: /\// },
  // A Tailwind variant, as in `group-hover/token:fill-600`
  { separator: ":", lead: /\b(?:group|peer)-[a-z-]+\/$/ },
  // The name is a tag's, and an attribute follows; or it is in a template, and a filter follows.
  { syntax: "space", lead: /<$/ },
  { separator: /\|/, lead: /\{\{[^}]*$/ },
  // A short word that merely follows the name is the next word of a sentence or a list.
  { syntax: "space", context: "loose", content: /^[a-z][a-z\d]{3,4}$/, unless: isFlag },
  // An exclamation ends a sentence, as in "Password changed!".
  { syntax: "space", context: "loose", content: /^[a-z]+!$/ },
  // The quote that seems to open a value may be closing the string that the name is in.
  { content: /^[,)]\S*[()]/, unless: ({ separator, content }) => separator.endsWith(" ") && isRandomMix(content) },
  { content: /^\s*[+,.)]\s|[+,(]\s*$/, unless: ({ content }) => !/\s/.test(content) },
]

const FIELDS = ["syntax", "context", "type", "separator", "name", "content", "lead"] as const

function applies(row: Row, candidate: Candidate): boolean {
  const matches = FIELDS.every((field) => {
    const wanted = row[field]
    return wanted instanceof RegExp
      ? wanted.test(candidate[field])
      : wanted === undefined || wanted === candidate[field]
  })
  return matches && !row.unless?.(candidate)
}

/** In a sentence, the word before a name is part of the name, as in "my api key". */
function isSpelledOut({ name, lead }: Site): boolean {
  const type = secretTypeOf(`${/[A-Za-z]{1,16} $/.exec(lead.slice(-17))?.[0] ?? ""}${name}`)
  return type === "token" || type === "secret"
}

/** Whether a value that looks like a secret is, given its place, something else. */
export function isFalsePositive(candidate: Candidate): boolean {
  const { type, context, syntax } = candidate
  if (type === "maybe" && context === "loose" && syntax !== "prose" && !isConstant(candidate))
    return !isSpelledOut(candidate)
  return ROWS.some((row) => applies(row, candidate))
}
