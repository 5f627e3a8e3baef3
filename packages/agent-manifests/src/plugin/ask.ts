import type { Consent } from "@agent-perks/builtin"
import type { ToolContext } from "@agent-perks/core"

/** A prompt holds 1,500 characters, its heading included. */
const PART_WIDTH = 1300
const MAX_PARTS = 8

/** A prompt spells out the characters that cannot be seen. */
const widthOf = (character: string): number =>
  character === "\n" ? 3 : /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u.test(character) ? 10 : character.length

function split(text: string): string[] {
  const parts = [""]
  let width = 0
  for (const character of text) {
    width += widthOf(character)
    if (width > PART_WIDTH) {
      parts.push("")
      width = widthOf(character)
    }
    parts[parts.length - 1] += character
  }
  return parts
}

/** Shows a person every risk in full, in as many prompts as that takes. With no risks, nobody is asked. */
export async function askInParts(consent: Consent, context: ToolContext, what: string, risks: string[]): Promise<void> {
  if (risks.length === 0) return
  const parts = split(risks.map((risk, index) => (risks.length > 1 ? `(${index + 1}) ${risk}` : risk)).join("  "))
  if (parts.length > MAX_PARTS)
    throw new Error(
      `Not done: the user has to read this change, and it is over ${PART_WIDTH * MAX_PARTS} characters. Make it in smaller steps, with shorter scripts.`,
    )
  for (const [index, part] of parts.entries())
    await consent.ask(context, `${what}${parts.length > 1 ? `, part ${index + 1} of ${parts.length}` : ""}: ${part}`)
}
