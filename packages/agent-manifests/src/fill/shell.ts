import { type Quoting, type ShellToken, scanShell } from "@agent-perks/system/shell-scanner"
import { codePosition, stdinInterpreter, VALUE } from "./position.ts"
import { asText, type Lookup, PLACEHOLDER } from "./template.ts"

/** Linux refuses to start a program with a variable of 128 KiB. */
const MAX_VALUE_BYTES = 100_000

const PLACEHOLDER_HERE = new RegExp(PLACEHOLDER.source, "y")
const UNESCAPED_PLACEHOLDER = new RegExp(String.raw`(?<!\\)${PLACEHOLDER.source}`)
const HEREDOC = "in or after a here-document"

/** The simple command being read, at the top level or inside one `$(…)`. */
interface Level {
  /** Its words so far, without their quotes. The last is the word being read. */
  words: string[]
  /** A placeholder that appeared in the current pipeline. */
  placeholder?: string
}

const notData = (placeholder: string, position: string): Error =>
  new Error(
    `${placeholder} cannot be kept as data ${position}. Put that part in a script, and pass ${placeholder} to it`,
  )

/** `piped` says whether the command's output goes to the next command. */
function endCommand(level: Level, piped: boolean): void {
  const interpreter = level.placeholder && stdinInterpreter(level.words)
  if (level.placeholder && interpreter) throw notData(level.placeholder, `when it is piped into ${interpreter}`)
  if (!piped && level.words.some(Boolean)) level.placeholder = undefined
  level.words = [""]
}

/** Updates the words in `levels` with one token of `command`. */
function trackWords(levels: Level[], token: ShellToken, command: string): void {
  const { kind, text, start } = token
  // Dropping these lets `codePosition` recognise the interpreter in `${SHELL:-/bin/sh}` and `$'sh'`.
  if ((text === "}" && token.inParameter) || (token.unsupported && /^[$`]$/.test(text))) return
  const level = levels.at(-1) as Level
  const { words } = level
  if (kind === "text") words[words.length - 1] += text
  else if (kind === "escape" && text !== "\\\n") words[words.length - 1] += text.slice(1)
  else if (kind === "open") {
    words[words.length - 1] += VALUE
    levels.push({ words: [""] })
  } else if (kind === "close") endCommand(levels.pop() as Level, false)
  else if (kind === "separator" && /[;&|()\n]/.test(text))
    endCommand(level, text === "|" && command[start - 1] !== "|" && command[start + 1] !== "|")
  else if (kind === "separator" && words.at(-1) !== "") words.push("")
}

/** Says where a placeholder at `token` is, if its value would run as code there or its quoting is uncertain. */
function unsafePosition(token: ShellToken, levels: Level[]): string | undefined {
  if (token.inParameter) return token.unsupported ?? "inside a parameter expansion"
  // The output of `$(…)` becomes part of the command around it, so the outer levels are checked too.
  return token.unsupported ?? levels.map(({ words }) => codePosition(words)).find(Boolean)
}

/** Appends a reference to `variable`, quoted so that it expands to exactly one piece of text. */
function withReference(script: string, variable: string, quoting: Quoting): string {
  const reference = `\${${variable}}`
  if (quoting === "single") return `${script}'"${reference}"'`
  // A `$` just before the reference must stay a literal dollar sign.
  const before = /(?<!\\)\$$/.test(script.slice(-2)) ? `${script.slice(0, -1)}\\$` : script
  return before + (quoting === "double" ? reference : `"${reference}"`)
}

export interface PreparedCommand {
  script: string
  /** The placeholders' names. The value of the first goes in `PERKS_ARG_1`, and so on. */
  names: string[]
}

/**
 * Turns each `{{name}}` into a reference to a variable. No value is ever part of the script, so the shell cannot run one.
 * Throws where even a variable's value would be treated as code.
 */
export function prepareCommand(command: string): PreparedCommand {
  const levels: Level[] = [{ words: [""] }]
  const names: string[] = []
  const tokens = scanShell(command)
  let script = ""
  let placeholderEnd = 0
  let openQuotes = 0
  let afterHeredoc = false

  for (const token of tokens) {
    if (token.start < placeholderEnd) continue
    afterHeredoc ||= token.quoting === "none" && command.startsWith("<<", token.start)
    const inBody = token.quoting.endsWith("heredoc") && UNESCAPED_PLACEHOLDER.exec(token.text)?.[0]
    if (inBody) throw notData(inBody, HEREDOC)
    if (token.quoting === "comment" || token.quoting.endsWith("heredoc")) {
      script += token.text
      continue
    }
    PLACEHOLDER_HERE.lastIndex = token.start
    const [placeholder, name] = PLACEHOLDER_HERE.exec(command) ?? []
    if (placeholder && name) {
      const position = afterHeredoc ? HEREDOC : unsafePosition(token, levels)
      if (position) throw notData(placeholder, position)
      for (const level of levels) level.placeholder = placeholder
      if (!names.includes(name)) names.push(name)
      script = withReference(script, `PERKS_ARG_${names.indexOf(name) + 1}`, token.quoting)
      placeholderEnd = token.start + placeholder.length
    } else script += token.text
    if (token.kind === "quote") openQuotes += token.quoting === "none" ? 1 : -1

    trackWords(levels, name ? { ...token, text: VALUE } : token, command)
  }
  if (openQuotes > 0 && !afterHeredoc && !tokens.at(-1)?.unsupported)
    throw new Error("a quote in the command is never closed")
  endCommand(levels[0] as Level, false)
  return { script, names }
}

/** A value cannot be passed in an environment variable. */
export class ValueError extends Error {}

/** The variables that carry a prepared command's values. */
export function commandValues({ names }: PreparedCommand, lookup: Lookup): Record<string, string> {
  const entries = names.map((name, index) => {
    const value = asText(lookup(name))
    if (value.includes("\0") || Buffer.byteLength(value) > MAX_VALUE_BYTES)
      throw new ValueError(
        `{{${name}}} contains a NUL or is over ${MAX_VALUE_BYTES} bytes; the command must read it from stdin`,
      )
    return [`PERKS_ARG_${index + 1}`, value]
  })
  return Object.fromEntries(entries)
}
