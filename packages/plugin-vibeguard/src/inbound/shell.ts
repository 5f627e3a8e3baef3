import { type Quoting, type ShellToken, scanShell } from "@agent-perks/system/shell-scanner"
import { lineBefore } from "../detect/text.ts"
import type { Use } from "./restore.ts"

/** The characters that a shell would act on instead of passing along. */
const SPECIAL: Record<Quoting, RegExp | undefined> = {
  none: /[\s$`"'\\;&|<>()*?[]|^[#~]|\{.*(?:,|\.\.).*\}/,
  single: /'/,
  double: /[$`"]|\\(?:[\\\n]|$)/,
  comment: /\n/,
  heredoc: /[$`]|\\(?:[\\\n]|$)/,
  "quoted-heredoc": undefined,
}

function quotingAt(tokens: ShellToken[], position: number): Quoting {
  const token = tokens.findLast(({ start }) => start <= position)
  // After syntax that the scanner does not follow, a `#` may not really start a comment.
  return !token || (token.quoting === "comment" && token.unsupported) ? "none" : token.quoting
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
  const tokens = risky.length > 0 ? scanShell(command) : []
  for (const { start, entry } of risky) {
    const here = quotingAt(tokens, start)
    const fits = (quoting: Quoting): boolean => !SPECIAL[quoting]?.test(entry.value)
    if (fits(here)) continue
    const heredoc = "in a here-document with a quoted delimiter (<<'END')"
    const inline =
      here !== "heredoc" &&
      here !== "comment" &&
      (fits("single") ? "directly inside single quotes" : fits("double") && "directly inside double quotes")
    return `the value of ${entry.placeholder} has characters that the shell would interpret there. Put it ${inline || heredoc}.`
  }
  return sedProblem(command, uses)
}
