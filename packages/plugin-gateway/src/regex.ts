import { messageOf } from "@agent-perks/system"
import type { RE2JS } from "re2js"

export type Regex = Pick<RE2JS, "test">

/** Compiles a regex, which may begin with flags: `(?i)…`. RE2 takes linear time, so no text can freeze the process. */
export function toRegex(pattern: string): Regex {
  // re2js is loaded here, so that a config without a regex does not pay for it.
  const engine = require("re2js").RE2JS as typeof RE2JS
  try {
    return engine.compile(engine.translateRegExp(pattern))
  } catch (error) {
    throw new Error(`${messageOf(error)}. Patterns are RE2, which has no lookaround and no backreferences`)
  }
}
