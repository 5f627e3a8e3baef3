// OpenCode fills references in before it parses, so `"port": {env:PORT}` is valid there without quotes.
import type { Env } from "@agent-perks/system"

const TOKENS = /"(?:[^"\\\n]|\\.)*"|\/\/.*|\/\*[\s\S]*?\*\/|\{env:([^}]+)\}/g
/** A private-use character, which tells our quotes from the author's. */
const MARK = "\uE000"

function replaceBare(text: string, replace: (name: string) => string): string {
  if (!text.includes("{env:")) return text
  return text.replace(TOKENS, (token, name?: string) => (name ? replace(name) : token))
}

export const fillBareReferences = (text: string, env: Env): string => replaceBare(text, (name) => env[name] || "null")

/** Makes the text JSON, so that it can be edited with no variable's value written into it. */
export const quoteBareReferences = (text: string): string => replaceBare(text, (name) => `"${MARK}env:${name}"`)

export const unquoteBareReferences = (text: string): string =>
  text.replace(new RegExp(`"${MARK}(env:[^"]+)"`, "g"), "{$1}")
