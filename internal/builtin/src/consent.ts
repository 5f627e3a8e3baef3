import { MAX_PROMPT_LENGTH, roomFor } from "@agent-perks/opencode"
import { clip } from "@agent-perks/system"
import type { HostContext } from "./context.ts"

/** Room is left in each prompt for ", part 1 of 8: ". */
const PART_HEADING_LENGTH = 20
const MAX_PARTS = 8

export class ConsentError extends Error {
  readonly code: "unreachable" | "refused" | "too-long"
  constructor(code: ConsentError["code"], what: string, why: string) {
    super(`Not done: this needs a person's consent (${clip(what, 200)}), and ${why}`)
    this.code = code
  }
}

/** Spells out control and direction characters, which could make a prompt read as something else. */
function visible(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (mark) =>
    mark === "\n" ? " ⏎ " : `\\u{${mark.codePointAt(0)?.toString(16)}}`,
  )
}

/** The texts of as many prompts as it takes to show everything. There are none if that would be too many to read. */
function promptsFor(what: string, details: string[]): string[] {
  const heading = visible(what)
  const room = MAX_PROMPT_LENGTH - roomFor(heading + " ".repeat(PART_HEADING_LENGTH))
  if (room < roomFor("")) return []
  // Each detail begins a line. A line break within one is spelt out, so it cannot pass for another detail.
  const lines = details
    .map((detail, index) => visible(details.length > 1 ? `(${index + 1}) ${detail}` : detail))
    .flatMap((line) => line.match(new RegExp(`.{1,${room}}`, "gu")) ?? [])
  const parts: string[][] = []
  let left = 0
  for (const line of lines) {
    if (roomFor(line) > left) {
      parts.push([])
      left = room
    }
    parts.at(-1)?.push(line)
    left -= roomFor(line)
  }
  if (parts.length === 0) return [heading]
  if (parts.length > MAX_PARTS) return []
  return parts.map((part, index) => {
    const title = `${heading}${parts.length > 1 ? `, part ${index + 1} of ${parts.length}` : ""}:`
    return [title, ...part].join(details.length > 1 ? "\n" : " ")
  })
}

/**
 * Resolves once a person has approved, and otherwise throws a `ConsentError` that is worded for the model. `what` and its
 * `details` are all that the person sees, so put the command or address itself in them. `command` does the same from a shell,
 * for when nobody can be asked.
 *
 * @example
 * await askConsent(context, call, "schedule a job", [`run in a shell: ${command}`])
 */
export async function askConsent(
  { opencode, run, registry }: HostContext,
  { sessionID, abort }: { sessionID: string; abort?: AbortSignal },
  what: string,
  details: string[] = [],
  command?: string,
): Promise<void> {
  const advice = command ? `tell the user that this shell command does it: ${command}` : "say what is needed."
  const unreachable = (why: string): ConsentError =>
    new ConsentError("unreachable", what, `${why} Do not retry or do it another way; ${advice}`)
  if (run.unattended) {
    registry.refusals.add(clip(visible(what), 200))
    throw unreachable("nobody can be asked in this run.")
  }
  const prompts = promptsFor(what, details)
  if (prompts.length === 0)
    throw new ConsentError(
      "too-long",
      what,
      "it is too long for them to read. Make it shorter, or do it in smaller steps.",
    )

  for (const prompt of prompts) {
    const answer = await opencode.askPerson(sessionID, prompt, abort)
    if (answer.status === "unreachable") throw unreachable(answer.why)
    if (answer.status === "refused")
      throw new ConsentError(
        "refused",
        what,
        `it was refused${answer.feedback ? `: ${answer.feedback}` : "."} Do not retry or do it another way.`,
      )
  }
}
