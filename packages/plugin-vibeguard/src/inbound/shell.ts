import { lineBefore } from "../detect/text.ts"
import type { Use } from "./restore.ts"

type Quoting = "none" | "single" | "double" | "document" | "literal"

/** The characters that a shell would act on instead of passing along. */
const SPECIAL: Record<Quoting, RegExp | undefined> = {
  none: /[\s$`"'\\;&|<>()*?[]|^[#~]|\{.*(?:,|\.\.).*\}/,
  single: /'/,
  double: /[$`"]|\\(?:[\\\n]|$)/,
  document: /[$`]|\\(?:[\\\n]|$)/,
  literal: undefined,
}

const DOCUMENT = /<<-? *(\\|["']?)([\w.-]+)["']?/y

/** How each character of a command is quoted. */
function quotingOf(command: string): Quoting[] {
  const result = new Array<Quoting>(command.length)
  const outer: Quoting[] = []
  const documents: RegExpExecArray[] = []
  let now: Quoting = "none"
  for (let at = 0; at < command.length; at++) {
    const character = command[at]
    result[at] = now
    if (now === "single") now = character === "'" ? "none" : now
    else if (character === "\\") result[++at] = now
    else if (character === '"') now = now === "none" ? "double" : "none"
    else if (character === "(" && (now === "none" || command[at - 1] === "$")) {
      outer.push(now)
      now = "none"
    } else if (now === "double") continue
    else if (character === ")") now = outer.pop() ?? "none"
    else if (character === "'") now = "single"
    else if (character === "#" && /^\s?$/.test(command[at - 1] ?? "")) {
      const end = `${command}\n`.indexOf("\n", at)
      result.fill("literal", at, end)
      at = end - 1
    } else if (character === "<" && command[at - 1] !== "<") {
      DOCUMENT.lastIndex = at
      const opened = DOCUMENT.exec(command)
      if (opened) documents.push(opened)
    } else if (character === "\n") {
      for (const [, quote, word] of documents.splice(0)) {
        const length = command.slice(at).search(new RegExp(`\\n\\t*${word}(?:\\n|$)`))
        const end = length < 0 ? command.length : at + length
        result.fill(quote ? "literal" : "document", at, end)
        at = end
      }
    }
  }
  return result
}

/** Matches a line that ends inside the replacement of sed's `s` command, and captures the delimiter. */
const IN_REPLACEMENT = /\bsed\b.*[\s'";/\d]s([/|#@,:~!%])(?:(?!\1).)*\1(?:(?!\1).)*$/

/** sed would write the matched text in place of an `&`, drop a backslash, and end the replacement at its delimiter. */
function sedProblem(command: string, uses: readonly Use[]): string | undefined {
  const use = uses.find(({ start, entry }) => {
    const delimiter = IN_REPLACEMENT.exec(lineBefore(command, start))?.[1]
    return delimiter !== undefined && ["&", "\\", delimiter].some((sign) => entry.value.includes(sign))
  })
  return (
    use && `the value of ${use.entry.placeholder} has characters that sed would interpret. Use an editing tool instead.`
  )
}

/** The model cannot see a value, so it cannot know how to quote it. If the shell would alter one, this says how. */
export function quotingProblem(command: string, uses: readonly Use[]): string | undefined {
  const risky = uses.filter(({ entry }) => SPECIAL.none?.test(entry.value))
  const quoting = risky.length > 0 ? quotingOf(command) : []
  for (const { start, entry } of risky) {
    const here = quoting[start] ?? "none"
    const fits = (place: Quoting): boolean => !SPECIAL[place]?.test(entry.value)
    if (fits(here)) continue
    const document = "in a here-document with a quoted delimiter (<<'END')"
    const inline =
      here !== "document" &&
      (fits("single") ? "directly inside single quotes" : fits("double") && "directly inside double quotes")
    return `the value of ${entry.placeholder} has characters that the shell would interpret there. Put it ${inline || document}.`
  }
  return sedProblem(command, uses)
}
