import { codePosition, stdinInterpreter, VALUE } from "./position.ts"
import { asText, type Lookup, PLACEHOLDER } from "./template.ts"

/** Linux refuses to start a program with a variable of 128 KiB. */
const MAX_VALUE_BYTES = 100_000

const SLOT = new RegExp(PLACEHOLDER.source, "y")

/** A command's top level, or the inside of a `$(…)`. */
interface Level {
  quote?: "'" | '"'
  /** The simple command so far, without its quotes. The last is the word being read. */
  words: string[]
  parentheses: number
  /** How many `${` are open. */
  braces: number
  /** A placeholder met in the present pipeline. */
  fed?: string
}

const newLevel = (): Level => ({ words: [""], parentheses: 0, braces: 0 })

const notData = (slot: string, position: string): Error =>
  new Error(`${slot} cannot be kept as data ${position}. Put that part in a script, and pass ${slot} to it`)

/** A command can be given a value's code by `$(…)`, so the levels around it count too. */
const positionIn = (levels: Level[]): string | undefined =>
  levels.map(({ words, braces }) => (braces > 0 ? "inside a parameter expansion" : codePosition(words))).find(Boolean)

/** `piped` says whether the command's output goes to the next. */
function endCommand(level: Level, piped: boolean): void {
  const interpreter = level.fed && stdinInterpreter(level.words)
  if (level.fed && interpreter) throw notData(level.fed, `when it is piped into ${interpreter}`)
  if (!piped && level.words.some(Boolean)) level.fed = undefined
  level.words = [""]
}

/** Follows one character outside quotes. */
function readBare(levels: Level[], level: Level, character: string, piped: boolean): void {
  if (/[;&|()\n]/.test(character)) endCommand(level, piped)
  else if (level.words.at(-1) !== "") level.words.push("")
  if (character === ")" && level.parentheses === 0 && levels.length > 1) levels.pop()
  else if (character === "(") level.parentheses++
  else if (character === ")" && level.parentheses > 0) level.parentheses--
}

export interface PreparedCommand {
  script: string
  /** `PERKS_ARG_1` is to hold the first of these, and so on. */
  names: string[]
}

/**
 * Turns each `{{name}}` into a reference to a variable, quoted to suit where it stands. No value is ever part of the
 * script, so the shell cannot run one. Throws where even a variable's value would be taken for code.
 */
export function prepareCommand(command: string): PreparedCommand {
  const levels = [newLevel()]
  const names: string[] = []
  let script = ""
  /** Set once syntax has been met whose quoting is not followed here. */
  let lost: string | undefined

  for (let at = 0; at < command.length; ) {
    const level = levels.at(-1) as Level
    const { quote, words } = level
    SLOT.lastIndex = at
    const [slot, name] = SLOT.exec(command) ?? []
    if (slot && name) {
      const position = lost ?? positionIn(levels)
      if (position) throw notData(slot, position)
      for (const around of levels) around.fed = slot
      const reference = `\${PERKS_ARG_${names.includes(name) ? names.indexOf(name) + 1 : names.push(name)}}`
      // A `$` just before it must stay a dollar sign.
      const gap = quote !== "'" && /(?<!\\)\$$/.test(script.slice(-2))
      if (gap) script = `${script.slice(0, -1)}\\$`
      script += quote === '"' ? reference : quote ? `'"${reference}"'` : `"${reference}"`
      words[words.length - 1] += VALUE
      at += slot.length
      continue
    }

    const ahead = command.slice(at, at + 3)
    let token = command[at] as string
    if (token === quote) level.quote = undefined
    else if (quote === "'") words[words.length - 1] += token
    else if (token === "\\") {
      token = ahead.slice(0, 2)
      if (token !== "\\\n") words[words.length - 1] += token.slice(1)
    } else if (token === "`") lost ??= "after a backquote; write $(…)"
    else if (/^\$\(\(|^\$\[/.test(ahead) || (!quote && ahead.startsWith("(("))) lost ??= "in or after arithmetic"
    else if (ahead.startsWith("$(")) {
      token = "$("
      words[words.length - 1] += VALUE
      levels.push(newLevel())
    } else if (/^\$\{(?!\{)/.test(ahead)) level.braces++
    else if (token === "}" && level.braces > 0) level.braces--
    else if (quote) words[words.length - 1] += token
    else if (ahead.startsWith("<<")) lost ??= "in or after a here-document"
    else if (ahead.startsWith("$'")) lost ??= "after $'…'"
    else if (token === "'" || token === '"') level.quote = token
    else if (token === "#" && /^$|[\s;&|(]/.test(command[at - 1] ?? ""))
      token = command.slice(at).split("\n", 1)[0] as string
    else if (/[\s;&|()]/.test(token) && !/[<>]&/.test(command.slice(at - 1, at + 1)))
      readBare(levels, level, token, /^\|(?!\|)/.test(ahead) && command[at - 1] !== "|")
    else words[words.length - 1] += token
    script += token
    at += token.length
  }
  if (!lost && levels.some(({ quote }) => quote)) throw new Error("a quote in the command is never closed")
  endCommand(levels[0] as Level, false)
  return { script, names }
}

/** A value that no variable can hold. */
export class ValueError extends Error {}

/** The variables that carry a prepared command's values. */
export function commandValues({ names }: PreparedCommand, lookup: Lookup): Record<string, string> {
  const entries = names.map((name, index) => {
    const value = asText(lookup(name))
    if (value.includes("\0") || Buffer.byteLength(value) > MAX_VALUE_BYTES)
      throw new ValueError(
        `{{${name}}} holds a NUL or is over ${MAX_VALUE_BYTES} bytes; the command must read it from stdin`,
      )
    return [`PERKS_ARG_${index + 1}`, value]
  })
  return Object.fromEntries(entries)
}
