// Reads what a prompt asks for. A builtin's declaration says which flags its command takes.

import { builtinCommand } from "./catalog.ts"
import { hint } from "./suggest.ts"

/** A command's words, and the flags that stood among them. */
export interface Flagged {
  /** The words without the flags, otherwise as typed. */
  text: string
  /** Empty if `--check ""` takes the check away. */
  check?: string
  /** By the name of the setting that each overrides, such as `max_minutes`. */
  limits: Record<string, number>
}

/** What a run is asked to do. It is parsed once, and stored with the run. */
export interface Task extends Flagged {
  /** `prompt`, `command` for a command that is not a builtin's, or the name of a builtin's command, such as `goal`. */
  kind: string
  /** The command and its arguments as they were typed, which is how OpenCode gets them. */
  command?: { name: string; args: string }
  /** The word that chooses one of the builtin's definitions: the `fix` of `/loop fix`. */
  definition?: string
  /** Why its flags cannot be read. Such a task is never started. */
  error?: string
}

export const SECOND_NAME_PREFIX = "perks-"

/** The name under which a command of ours is reached even when another plugin, or the user, has one of the same name. */
export const secondName = (name: string): string => SECOND_NAME_PREFIX + name

/** Splits `/name args`, and gives a builtin's command its usual name. Text such as `/etc/hosts is wrong` is not a command. */
export function parseCommand(text: string): Task["command"] {
  const [, typed, args = ""] = /^\/([\w:-]+)(?:\s(.*))?$/s.exec(text.trim()) ?? []
  const usual = typed?.slice(SECOND_NAME_PREFIX.length) ?? ""
  const name = typed === secondName(usual) && builtinCommand(usual) ? usual : typed
  return name ? { name, args: args.trim() } : undefined
}

const MAX_LENGTH = 20_000
const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'|“[^”]*”|${"`[^`]*`"}`
// Quoted text is skipped whole, but an apostrophe within a word opens no quote. Editors turn "--" into a dash.
// A stray quote, as in '90s, must not pair up with one that begins a flag's value, which would hide the flags between.
const TOKENS = new RegExp(
  String.raw`(?<![\p{L}\p{N}])(?:${QUOTED})(?![\p{L}\p{N}])(?<!--check(?:=|[ \t]+).)|(?<!\S)((?:--|[-–—](?=max-|check\b|after\s+\d|cooldown-|no-progress-|quota-))[a-z][\w-]*)(?:(?:=|\s+(?!--))(${QUOTED}|\S+))?`,
  "gisu",
)

export const flagOf = (setting: string): string => `--${setting.replaceAll("_", "-")}`

export const flagsOf = (command: string): string[] => ["check", ...(builtinCommand(command)?.limits ?? [])].map(flagOf)

function unquote(flag: string, value: string): string {
  if (!/^["'“`]/.test(value)) return value
  if (!new RegExp(`^(?:${QUOTED})$`, "s").test(value)) throw new Error(`The quote after ${flag} is not closed.`)
  return value.startsWith('"') ? value.slice(1, -1).replace(/\\(["\\])/g, "$1") : value.slice(1, -1)
}

function readNumber(flag: string, value: string): number {
  const [, digits, unit = ""] = /^\$?(\d+(?:_\d+)*(?:\.\d+)?|\.\d+)([km])?$/i.exec(value) ?? []
  if (!digits || (unit && !flag.endsWith("-tokens"))) throw new Error(`${flag} takes a plain number, not "${value}".`)
  const scale = { k: 1e3, m: 1e6 }[unit.toLowerCase()]
  const number = Number(digits.replaceAll("_", ""))
  return scale ? Math.round(number * scale) : number
}

/** Rewrites each flag, with its value, that `rewrite` returns a text for. `rest` is the text after it. */
export function rewriteFlags(
  args: string,
  rewrite: (flag: string, value: string | undefined, rest: string) => string | undefined,
): string {
  return args.replace(TOKENS, (whole: string, flag: string | undefined, value: string | undefined, index: number) =>
    flag ? (rewrite(flag, value, args.slice(index + whole.length)) ?? whole) : whole,
  )
}

/** Takes the flags out of a command's arguments. What looks like one and is not is an error, so that no limit is lost in silence. */
export function parseFlags(command: string, args: string): Flagged {
  if (args.length > MAX_LENGTH)
    throw new Error(`A ${command} holds at most ${MAX_LENGTH} characters. Put the rest in a file, and name it.`)
  const [known, seen] = [flagsOf(command), new Set<string>()]
  const parsed: Flagged = { text: "", limits: {} }
  let from = 0
  for (const { 0: whole, 1: typed, 2: raw, index } of args.matchAll(TOKENS)) {
    if (!typed) continue
    const flag = typed.replace(/^—check$/, "--check")
    if (!known.includes(flag))
      throw new Error(
        `Unknown flag ${flag}; ${hint(flag.replace(/^[–—]/, "--"), known).replace(/[^?]$/, "$&.")}\nIf it is part of the task, put it in quotes or backticks.`,
      )
    if (raw === undefined) throw new Error(`${flag} needs a value.`)
    if (seen.has(flag)) throw new Error(`${flag} is given twice.`)
    seen.add(flag)
    const value = unquote(flag, raw)
    const end = index + whole.length
    if (flag !== "--check") parsed.limits[flag.slice(2).replaceAll("-", "_")] = readNumber(flag, value)
    // `--check npm test` would run `npm` alone.
    else if (value === raw && /^\s+(?!--)\S/.test(args.slice(end)))
      throw new Error('Put the command of --check in quotes: --check "npm test"')
    else parsed.check = value.trim()
    parsed.text += args.slice(from, index).trimEnd()
    from = end
  }
  parsed.text = (parsed.text + args.slice(from)).trim()
  return parsed
}

/** Only a builtin's command has flags. In any other prompt, `--force` is a word like the rest. */
export function parseTask(prompt: string): Task {
  const command = parseCommand(prompt)
  const traits = builtinCommand(command?.name)
  if (!command || !traits?.limits) return { kind: command ? "command" : "prompt", command, text: prompt, limits: {} }
  const [, definition, rest = command.args] = (traits.hasDefinitions && /^(\S+)\s*(.*)$/s.exec(command.args)) || []
  try {
    return { kind: command.name, command, definition, ...parseFlags(command.name, rest) }
  } catch (error) {
    return { kind: command.name, command, definition, text: rest, limits: {}, error: (error as Error).message }
  }
}

/** Whether shell commands are run to check the work on a task. */
export const isChecked = ({ kind, check }: Task): boolean => Boolean(check || builtinCommand(kind)?.alwaysChecks)

/** Holds the limits that flags have given to the rules of the settings that they override. */
export function checkLimits(
  { limits }: Flagged,
  rules: Record<string, { safeParse(value: unknown): { error?: { issues: { message: string }[] } } }>,
): Flagged["limits"] {
  for (const [setting, value] of Object.entries(limits)) {
    const [issue] = rules[setting]?.safeParse(value).error?.issues ?? []
    if (issue) throw new Error(`${flagOf(setting)} ${value}: ${issue.message}.`)
  }
  return limits
}
