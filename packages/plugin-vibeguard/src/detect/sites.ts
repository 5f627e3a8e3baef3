import type { SecretType } from "./names.ts"
import type { ValueContext } from "./secret-values.ts"
import type { Syntax } from "./separators.ts"
import { endAt, isSymbolMix } from "./text.ts"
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

export const isConstant = ({ name }: Site): boolean => !/[a-z.]/.test(name)
export const isFlag = ({ name }: Site): boolean => name.startsWith("-")
const inQuery = ({ separator, lead }: Site): boolean => separator === "=" && /(?:\?|[^&]&|&amp;)$/.test(lead)
const inConnectionString = ({ name, separator, lead }: Site): boolean =>
  separator === "=" && /; ?$/.test(lead) && !name.includes(".")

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
  const isWholeLine = (): boolean =>
    LINE_START.test(lead) && endAt(LINE_END, text, value.end + Number(value.quoted)) >= 0
  // In YAML and env files, an upper-case name is an environment variable, so even a short word is its value, quoted or not.
  const isVariable = isConstant(site) && name.includes("_") && /^(?:=|: +)$/.test(separator)
  if (isVariable && /^[A-Z]?[a-z]+$/.test(content) && (isWholeLine() || lead === "export ")) return "variable"
  if (value.quoted || syntax === "element" || inQuery(site)) return data
  if (syntax === "pair" || inConnectionString(site)) return "line"
  const next = text[value.end]
  if (separator === "=" && (isConstant(site) || isFlag(site)) && next !== ",") return "variable"
  // `name=value` between spaces is typical of a log line, and not of a call's keyword argument.
  if (separator === "=" && lead.endsWith(" ") && next === " ") return "line"
  // An indented `name = value` is probably code, and an unindented one is probably in a settings file.
  const inFile = separator.includes(":") || separator === "=" || !/\s$/.test(lead.replace(/^\s*\d+: /, ""))
  return inFile && isWholeLine() ? "line" : "bare"
}
