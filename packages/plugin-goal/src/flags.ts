import { hint } from "@agent-perks/config"
import { type Settings, settingsSchema } from "./settings.ts"

export interface Parsed {
  /** The text without its flags, otherwise as typed. */
  text: string
  settings: Partial<Settings>
  /** Empty if `--check ""` takes the check away. */
  check?: string
}

const MAX_LENGTH = 20_000
const KEYS = new Map(
  Object.keys(settingsSchema.shape).map((key) => [`--${key.replaceAll("_", "-")}`, key as keyof Settings]),
)
export const FLAGS: string[] = ["--check", ...KEYS.keys()]

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'|“[^”]*”|${"`[^`]*`"}`
// Quoted text is skipped whole, but an apostrophe within a word opens no quote. Editors turn "--" into a dash.
// A stray quote, as in '90s, must not pair up with one that begins a flag's value, which would hide the flags between.
const TOKENS = new RegExp(
  String.raw`(?<![\p{L}\p{N}])(?:${QUOTED})(?![\p{L}\p{N}])(?<!--check(?:=|[ \t]+).)|(?<!\S)((?:--|[-–—](?=max-|check\b|cooldown-|no-progress-|quota-))[a-z][\w-]*)(?:(?:=|\s+(?!--))(${QUOTED}|\S+))?`,
  "gisu",
)

function unquote(flag: string, value: string): string {
  if (!/^["'“`]/.test(value)) return value
  if (!new RegExp(`^(?:${QUOTED})$`, "s").test(value)) throw new Error(`The quote after ${flag} is not closed.`)
  return value.startsWith('"') ? value.slice(1, -1).replace(/\\(["\\])/g, "$1") : value.slice(1, -1)
}

function readNumber(flag: string, key: keyof Settings, value: string): number {
  const [, digits, unit = ""] = /^\$?(\d+(?:_\d+)*(?:\.\d+)?|\.\d+)([km])?$/i.exec(value) ?? []
  if (!digits || (unit && key !== "max_tokens")) throw new Error(`${flag} takes a plain number, not "${value}".`)
  const scale = { k: 1e3, m: 1e6 }[unit.toLowerCase()]
  const number = Number(digits.replaceAll("_", ""))
  const parsed = settingsSchema.shape[key].safeParse(scale ? Math.round(number * scale) : number)
  if (!parsed.success) throw new Error(`${flag} ${value}: ${parsed.error.issues[0]?.message}.`)
  return parsed.data as number
}

/** Takes the flags out of a goal. Anything that looks like one and is not is an error, so that no limit is silently lost. */
export function parseFlags(args: string): Parsed {
  if (args.length > MAX_LENGTH)
    throw new Error(`A goal holds at most ${MAX_LENGTH} characters. Put the rest in a file, and name it.`)
  const parsed: Parsed = { text: "", settings: {} }
  const seen = new Set<string>()
  let from = 0
  for (const { 0: whole, 1: flag, 2: raw, index } of args.matchAll(TOKENS)) {
    if (!flag) continue
    const key = KEYS.get(flag)
    if (!key && flag !== "--check")
      throw new Error(
        `Unknown flag ${flag}; ${hint(flag.replace(/^[–—]/, "--"), FLAGS)}\nIf it is part of the goal, put it in quotes or backticks.`,
      )
    if (raw === undefined) throw new Error(`${flag} needs a value.`)
    if (seen.has(flag)) throw new Error(`${flag} is given twice.`)
    seen.add(flag)
    const value = unquote(flag, raw)
    const end = index + whole.length
    if (key) parsed.settings[key] = readNumber(flag, key, value)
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
