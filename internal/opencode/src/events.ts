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

/** The tokens that one call read and wrote, which is also the size of the context after it. */
export function tokensOf({ tokens }: Pick<StepFinishPart, "tokens">): number {
  return tokens.input + tokens.output + tokens.reasoning + tokens.cache.read + tokens.cache.write
}

export interface Spending {
  cost: number
  tokens: number
}

/** An event of our own, for what OpenCode 2 spends outside the steps of a turn, as on a title or a compaction. */
export const SIDE_CALL = "perks.side-call"

/** What the model call that this event ends has used, whether or not it was a step of a turn. */
export function spentBy(event: Event): Spending | undefined {
  if ((event.type as string) === SIDE_CALL) return event.properties as unknown as Spending
  const call = finishedCall(event)
  // The part that closes a compaction on OpenCode 2 repeats what a side call's event has said.
  return call && !("isSideCall" in call) ? { cost: call.cost, tokens: tokensOf(call) } : undefined
}

/** Follows the newest reply of one session from its events, with no request to the host. */
export class ReplyTracker {
  #stored = ""
  #streamed = ""
  #partID = ""
  #summaryID = ""
  /** OpenCode 2 has the model go on with a reply that its output limit cut off, so the reply begins in earlier calls. */
  #earlier = { text: "", ownText: "" }
  #wasCutOff = false

  /** The reply as it is stored and shown, after every plugin's rewriting. */
  get text(): string {
    return this.#earlier.text + this.#stored
  }

  /** The reply as the model streamed it. Markers are read from this. */
  get ownText(): string {
    return this.#earlier.ownText + (this.#streamed || this.#stored)
  }

  onEvent(event: Event): void {
    if (event.type === "session.idle") {
      this.#wasCutOff = false
    } else if (event.type === "message.part.delta") {
      if (event.properties.partID === this.#partID) this.#streamed += event.properties.delta
    } else if (event.type === "message.updated") {
      const { info } = event.properties
      if (info.role === "assistant" && info.summary) this.#summaryID = info.id
    } else if (event.type === "message.part.updated") {
      const { part } = event.properties
      if (part.messageID === this.#summaryID) return
      if (part.type === "step-finish") this.#wasCutOff = part.reason === "length"
      if (part.type === "step-start")
        this.#earlier = this.#wasCutOff ? { text: this.text, ownText: this.ownText } : { text: "", ownText: "" }
      // Only the model's own text parts are first announced empty and with a start time.
      const begins = part.type === "text" && part.text === "" && part.time !== undefined && !part.time.end
      if (begins || part.type === "step-start") [this.#partID, this.#streamed, this.#stored] = [part.id, "", ""]
      else if (part.type === "text" && part.id === this.#partID) this.#stored = part.text
    }
  }
}

/** The error on a turn that ended badly. */
export interface TurnError {
  name: string
  data?: {
    message?: string
    statusCode?: number
    responseHeaders?: Record<string, string>
    responseBody?: string
    isRetryable?: boolean
  }
}

export const ABORT_ERROR = "MessageAbortedError"

/** Whether a turn ended because somebody stopped it, as Esc does. */
export const isAbort = (error: { name: string } | undefined): boolean => error?.name === ABORT_ERROR

/** Whether a call of a private host failed because what it named does not exist. */
export const isNotFound = (error: unknown): boolean => (error as { status?: number }).status === 404
