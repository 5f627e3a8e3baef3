import { isSymbolMix, type SecretType, secretTypeOf, type ValueContext } from "./names.ts"
import type { Syntax } from "./separators.ts"
import { endAt, isRandomMix } from "./text.ts"
import { LINE_END, type Value } from "./values.ts"

/** Matches the start of a line, including a line number, file name or diff sign that a tool put there. */
export const LINE_START = /^(?:\s*(?:Line )?\d+[:|\t]|[\w./-]+\.\w+[:-](?:\d+[:-])?)?[+-]?\s*(?:- |# ?)?$|\\n\s*$/
const NEXT_FIELD = /[&;,][\w .-]{1,30}=|;$|<\/|&amp;/
const IN_CODE = /[,;](?:$|[A-Za-z_$][\w$.]*[:=(,])|[)}][,;)}.]|&[\w.-]{1,30}=|<\/|&amp;/

/** A name that suggests a secret, and the text around it. */
export interface Site {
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
export function stopOf(site: Site): RegExp | undefined {
  if (site.syntax === "element") return /<|]]>/
  if (site.separator.startsWith("%")) return /%2[26]/
  if (inQuery(site)) return /[&#)]/
  if (inConnectionString(site)) return /;/
  if (site.separator !== "=" || !(isConstant(site) || isFlag(site))) return IN_CODE
  return site.lead === "" && site.name !== "PWD" ? undefined : NEXT_FIELD
}

export function contextOf(site: Site, text: string, value: Value, type: SecretType): ValueContext {
  const { syntax, name, separator, lead } = site
  const content = text.slice(value.start, value.end)
  const data = value.quoted ? "quoted" : "variable"
  // In a list of names, a call or a sentence, the text after a name is usually not its value.
  if (syntax === "argument") return isSymbolMix(content) ? "quoted" : "loose"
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
  if (!inFile || !LINE_START.test(lead) || endAt(LINE_END, text, value.end) < 0) return "bare"
  // In YAML, an upper-case name is an environment variable, so even a short word is its value.
  return isConstant(site) && name.includes("_") && /^[A-Z]?[a-z]+$/.test(content) ? "variable" : "line"
}

/** Whether a value that looks like a secret is, given its context, something else. */
export function isFalsePositive(site: Site, content: string, context: ValueContext, type: SecretType): boolean {
  // `auth` and `credentials` name a method or a profile as often as they hold a secret.
  if (/^(?:auth|credentials?)$/i.test(site.name) && /^[a-z]+(?:-[a-z]*\d?)+$/.test(content)) return true
  // "Pass" is a verb and a test's result as well.
  if (/^pass$/i.test(site.name) && (context === "loose" || (context === "line" && !/\d/.test(content)))) return true
  if (/(?:^|\.)pass$/.test(site.name) && (site.separator === "(" || site.separator.startsWith(" to "))) return true
  if (type === "maybe" && context === "loose" && !isConstant(site) && site.syntax !== "prose")
    return !isSpelledOut(site)
  if (type === "maybe" && /\b(?:gpg|pgp|public|host|cache|primary|foreign|unique) $/i.test(site.lead)) return true
  if (site.lead.endsWith("/etc/") || (site.separator === ":" && /\barn:[\w:-]*:$/.test(site.lead))) return true
  // The name and the supposed value are just two items in a list of names.
  if (site.syntax === "argument" && /["'], ?["']$/.test(site.lead) && /^[a-z_]+\d$/.test(content)) return true
  // A plural names a group, as in `'passwords' => 'members'`.
  if (/^passwords$/i.test(site.name) && /^[a-z_]+$/.test(content)) return true
  // The name ends a path, as in an HTTP request or a route, or is a part of a qualified name in code.
  if (
    site.syntax === "space" &&
    (/\/$/.test(site.lead) || /^\d+$/.test(content)) &&
    !isFlag(site) &&
    !isConstant(site) &&
    !/^\d{4,7}$/.test(content)
  )
    return true
  if (site.separator === ":" && content.startsWith(":")) return true
  // In `TOKEN=secret MODE=test2`, the word `secret` is a value, and what follows is the next variable.
  if (site.syntax === "space" && /^[A-Z_]{3,}=[^=]/.test(content)) return true
  // A member of an enum, or a field's number in a protocol buffer
  const isMember = /^[A-Z][a-z]+[A-Z]/.test(site.name) || /\b(?:string|bytes) $/.test(site.lead)
  if (isMember && site.separator === " = " && /^\d{4}$/.test(content)) return true
  // In minified code, `!0` and `!1` are true and false.
  if (context !== "quoted" && context !== "variable" && /^![01][:,;)}]/.test(content)) return true
  // A route names a controller and its action.
  if (site.separator.includes("=>") && /^[a-z_/]+#[a-z_]+$/.test(content) && site.lead.includes("/")) return true
  // A Tailwind variant, as in `group-hover/token:fill-600`
  if (site.separator === ":" && /\b(?:group|peer)-[a-z-]+\/$/.test(site.lead)) return true
  // The name is a tag's, and an attribute follows; or it is in a template, and a filter follows.
  if (site.syntax === "space" && site.lead.endsWith("<")) return true
  if (site.separator.includes("|") && /\{\{[^}]*$/.test(site.lead)) return true
  // A short word that merely follows the name is the next word of a sentence or a list.
  if (site.syntax === "space" && context === "loose" && !isFlag(site) && /^[a-z][a-z\d]{3,4}$/.test(content))
    return true
  // An exclamation ends a sentence, as in "Password changed!".
  if (site.syntax === "space" && context === "loose" && /^[a-z]+!$/.test(content)) return true
  // The quote that seems to open a value may be closing the string that the name is in.
  if (/^[,)][^\s]*[()]/.test(content) && !(site.separator.endsWith(" ") && isRandomMix(content))) return true
  return /\s/.test(content) && /^\s*[+,.)]\s|[+,(]\s*$/.test(content)
}
