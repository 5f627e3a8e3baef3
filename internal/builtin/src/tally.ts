import type { Event } from "@agent-perks/core"
import type { StepFinishPart } from "@opencode-ai/sdk"

/** The session that an event is about, if any. */
export function sessionOf(event: Event): string | undefined {
  const { sessionID, part, info } = event.properties as {
    sessionID?: string
    part?: { sessionID: string }
    info?: { sessionID?: string; id: string }
  }
  return sessionID ?? part?.sessionID ?? info?.sessionID ?? info?.id
}

/** The part that closes a model call, if this event brings one. */
export function finishedCall(event: Event): StepFinishPart | undefined {
  return event.type === "message.part.updated" && event.properties.part.type === "step-finish"
    ? event.properties.part
    : undefined
}

/** All that one call read and wrote, which is also the size of the context after it. */
export function tokensOf({ tokens }: StepFinishPart): number {
  return tokens.input + tokens.output + tokens.reasoning + tokens.cache.read + tokens.cache.write
}

/** Follows the newest reply of one session from its events, with no request to the host. */
export class Reply {
  /** As stored and shown, after every plugin's rewriting. */
  text = ""
  #streamed = ""
  #partID = ""
  #summaryID = ""

  /** As the model streamed it. Markers are read from this. */
  get ownText(): string {
    return this.#streamed || this.text
  }

  hear(event: Event): void {
    if (event.type === "message.part.delta") {
      if (event.properties.partID === this.#partID) this.#streamed += event.properties.delta
    } else if (event.type === "message.updated") {
      const { info } = event.properties
      if (info.role === "assistant" && info.summary) this.#summaryID = info.id
    } else if (event.type === "message.part.updated") {
      const { part } = event.properties
      if (part.messageID === this.#summaryID) return
      // Of text parts, only the model's are announced empty and with a start time.
      const begins = part.type === "text" && part.text === "" && part.time !== undefined && !part.time.end
      if (begins || part.type === "step-start") [this.#partID, this.#streamed, this.text] = [part.id, "", ""]
      else if (part.type === "text" && part.id === this.#partID) this.text = part.text
    }
  }
}

/** What comes before a marker that is quoted, promised or denied rather than meant. */
const MENTION =
  /^\s*>|["'“]$|(\b(not|no|never|say|write|with|use|mark|emit|output|print|reply|add|marker|token|the|a|as|or|until|before|yet)|n['’]t)[\s:*`]*$/i

/** What comes before a marker that stands apart from any sentence. */
const APART = /(^|[.!。！]|\b(status|verdict|result)[*_]*:)[^\p{L}\p{N}]*$/iu

/**
 * Finds a marker that ends a reply, and gives the pattern's groups. Markdown emphasis and a full stop around it do not
 * matter; a marker that is only mentioned in passing does not count. Pass the model's own text. With `apart`, one inside a
 * sentence never counts, which suits a claim of success: no list of words covers "we are still far from [done]".
 *
 * @example
 * endMarker(ownText, /ROUTINE_OK/)
 */
export function endMarker(text: string, marker: RegExp, { apart = false } = {}): string[] | undefined {
  const line = text.trimEnd().slice(-1000).split("\n").at(-1) ?? ""
  const found = new RegExp(`(?<![\\w])(?:${marker.source})[\\s*_\`.!]*$`, "i").exec(line.replace(/(^|\s)_+/g, "$1"))
  const before = found?.input.slice(0, found.index) ?? ""
  return MENTION.test(before) || (apart && !APART.test(before)) ? undefined : found?.slice(1)
}
