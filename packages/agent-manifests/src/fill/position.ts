import { basename } from "node:path"
import { variableProblem } from "../format/reserved.ts"

/** Marks the place in a word where a value will be inserted. */
export const VALUE = "\0"

const ASSIGNMENT = /^(\w+)=/
const REDIRECTION = /^\d*[<>]/
const BARE_REDIRECTION = /^\d*[<>]+$/
/** Matches the keywords and wrappers that come before a command's name. */
const PREFIX =
  /^(?:[!{]|if|then|elif|else|while|until|do|time|exec|command|builtin|env|nohup|nice|setsid|stdbuf|timeout|sudo|doas|xargs)$/
/** Matches a wrapper and one of its options that takes the next word as its value. */
const PREFIX_OPTION = /^(?:sudo -[ug]|doas -u|env -[uC]|nice -n|timeout -[sk]|xargs -[nIPLd]|command -[vV])$/
/** Commands that read their arguments as code. */
const EVALUATOR = /^(?:eval|trap|let|ssh|watch|\[\[)$/
const INTERPRETER = /^(?:(?:ba|da|z|k|a|fi)?sh|su|pwsh|python[\d.]*|node|bun|deno|perl|ruby|php|osascript)$/
/** Commands whose first operand is a program, or the file of one. */
const TAKES_PROGRAM = /^(?:[gmn]?awk|g?sed|source|\.)$/
const CODE_FLAG = /^(?:-[a-z]*[cepr]|-E|-Command|--eval|--print|--expression|eval)$/
const JOINED_CODE_FLAG = /^(?:-[ceE]|--(?:eval|print|expression)=)/

const isOption = (word: string): boolean => /^[-+]/.test(word)

/** A simple command from its name on, without its redirections. */
function commandIn(words: string[]): string[] {
  const plain = words.filter((word, at) => !REDIRECTION.test(word) && !BARE_REDIRECTION.test(words[at - 1] ?? ""))
  let prefix = ""
  for (let at = 0; at < plain.length; at++) {
    const word = plain[at] as string
    if (ASSIGNMENT.test(word)) continue
    if (PREFIX.test(basename(word))) prefix = basename(word)
    else if (PREFIX_OPTION.test(`${prefix} ${word}`)) at++
    else if (prefix && isOption(word) && at < plain.length - 1) continue
    // The first operand of `timeout` is the duration. After it, `timeout` behaves like `time`.
    else if (prefix === "timeout") prefix = "time"
    else return plain.slice(at)
  }
  return []
}

/** The arguments that are neither options nor, for awk, the values of options. */
const operandsOf = (name: string, args: string[]): string[] =>
  args.filter((word, at) => !isOption(word) && !(name.endsWith("awk") && /^-[vF]$/.test(args[at - 1] ?? "")))

/** `words` is a simple command so far, unquoted. If a value at its end would run as code, this describes the position. */
export function codePosition(words: string[]): string | undefined {
  const current = words.at(-1) as string
  if (REDIRECTION.test(current) || BARE_REDIRECTION.test(words.at(-2) ?? "")) return undefined
  const command = commandIn(words)
  const [name = "", ...args] = command.slice(0, -1).map((word) => basename(word))
  const variable = ASSIGNMENT.exec(current)?.[1]
  if (variable && (!name || name === "export") && variableProblem(variable)) return `in the variable ${variable}`
  if (command.length < 2) return command.length === 1 ? "as the command's name" : undefined
  if (EVALUATOR.test(name)) return `as an argument of ${name}`

  // The interpreter may follow a wrapper that `PREFIX` does not list, as in `docker exec box sh -c`.
  const interpreter = [name, ...args].find((word) => INTERPRETER.test(word)) ?? (name.endsWith("sed") && name)
  const options = args.slice(args.findLastIndex((word) => !isOption(word) && word !== "eval") + 1)
  if (interpreter && (options.some((word) => CODE_FLAG.test(word)) || JOINED_CODE_FLAG.test(current))) {
    // After `sed -e` or `-r` and a program, a value is a file's name.
    if (!name.endsWith("sed") || /e$|--expression$/.test(args.at(-1) ?? "") || isOption(current))
      return `in the code given to ${interpreter}`
  }
  const feedsAwk = name.endsWith("awk") && (/^-[vF]$/.test(args.at(-1) ?? "") || /^-[vF]/.test(current))
  const runsOperand = INTERPRETER.test(name) || TAKES_PROGRAM.test(name)
  return runsOperand && !feedsAwk && operandsOf(name, args).length === 0 ? `as the program of ${name}` : undefined
}

/** If this complete simple command is an interpreter that reads its code from stdin, returns the interpreter's name. */
export function stdinInterpreter(words: string[]): string | undefined {
  const [name = "", ...args] = commandIn(words.filter(Boolean))
  return INTERPRETER.test(basename(name)) && args.every(isOption) ? basename(name) : undefined
}
