import { isReferenceOrDummy } from "./references.ts"
import type { Rule } from "./scanner.ts"
import { isSecretValue } from "./secret-values.ts"
import { lineBefore, matchAt } from "./text.ts"
import { credential } from "./values.ts"

/** A rule whose secret is the last group of `pattern`, matched at the trigger. `line` must match the line before it. */
export function captured(
  category: string,
  triggers: string[],
  pattern: RegExp,
  line?: RegExp,
  fits?: (value: string) => boolean,
): Rule {
  return {
    triggers,
    find(text, at, found) {
      const match = matchAt(pattern, text, at)
      const value = match?.findLast(Boolean)
      if (!match || !value || isReferenceOrDummy(value) || (fits && !fits(value))) return
      if (line && !line.test(lineBefore(text, at))) return
      const start = at + match[0].lastIndexOf(value)
      found.push(credential({ start, end: start + value.length }, category))
      return start + value.length
    },
  }
}

/** Like `captured`, for a place that holds other things too, so the value must look like a password. */
export function capturedPassword(triggers: string[], pattern: RegExp, line?: RegExp): Rule {
  return captured("PASSWORD", triggers, pattern, line, (value) => isSecretValue("password", value, "loose"))
}

/** One shell argument, in either kind of quotes or none. */
export const ARGUMENT: string = String.raw`(?:'([^'\n]{1,200})'|\\?"([^"\\\n]{1,200})\\?"|([^\s'"\x60\\;|<>-][^\s'"\x60\\;|<>]{0,200}))`
export const flag = (name: string): RegExp => new RegExp(name + ARGUMENT, "y")
