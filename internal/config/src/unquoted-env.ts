// OpenCode fills references in before it parses, so `"port": {env:PORT}` is valid there without quotes.
import type { Env } from "@agent-perks/system"

const TOKENS = /"(?:[^"\\\n]|\\.)*"|\/\/.*|\/\*[\s\S]*?\*\/|\{env:([^}]+)\}/g
/** A private-use character, which tells the quotes that we add from those that the user wrote. */
const MARK = "\uE000"

function replaceUnquoted(text: string, replace: (name: string) => string): string {
  if (!text.includes("{env:")) return text
  return text.replace(TOKENS, (token, name?: string) => (name ? replace(name) : token))
}

export const fillUnquotedEnv = (text: string, env: Env): string => replaceUnquoted(text, (name) => env[name] || "null")

/** Makes the text JSON, so that it can be edited with no variable's value written into it. */
export const quoteUnquotedEnv = (text: string): string => replaceUnquoted(text, (name) => `"${MARK}env:${name}"`)

export const restoreUnquotedEnv = (text: string): string =>
  text.replace(new RegExp(`"${MARK}(env:[^"]+)"`, "g"), "{$1}")
