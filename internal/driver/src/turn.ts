import type { Event } from "@agent-perks/core"
import { finishedCall, ReplyTracker, type TurnError } from "@agent-perks/opencode"
import { digestCall } from "./digest.ts"

/** What happens from when a session becomes busy until it is idle. It is gathered from events, so no history is read. */
export class Turn {
  readonly reply: ReplyTracker = new ReplyTracker()
  /** Who prompted it. Nobody did if the user only ran a shell command or a compaction. */
  author: "user" | "perks" | undefined
  /** The last thing that the model said in words. */
  lastWords = ""
  calls = 0
  outputTokens = 0
  /** A digest of each distinct tool call with its result. */
  readonly toolCalls: Set<string> = new Set()
  error: TurnError | undefined
  /** `open`: a reply was begun and not finished. `tools`: the model was not given its tools' results. */
  ending: "open" | "tools" | "finished" = "open"
  /** Whether a subagent was still working in the background when it ended. */
  leftWorkRunning = false
  #summaryID = ""

  isSummary(messageID: string): boolean {
    return messageID === this.#summaryID
  }

  onEvent(event: Event): void {
    this.reply.onEvent(event)
    if (event.type === "message.part.delta") return
    this.lastWords = this.reply.text || this.lastWords
    if (event.type === "session.error") this.error = event.properties.error as TurnError
    if (event.type === "message.updated" && event.properties.info.role === "assistant") {
      const { id, summary, error, finish } = event.properties.info
      if (summary) this.#summaryID = id
      if (error) this.error = error as TurnError
      this.ending = !finish ? "open" : finish === "tool-calls" ? "tools" : "finished"
    }
    const call = finishedCall(event)
    // A context overflow is reported as an error, but the host recovers by compacting. So a later call clears the error.
    if (call) this.error = undefined
    if (call && !this.isSummary(call.messageID)) {
      this.calls++
      this.outputTokens += call.tokens.output + call.tokens.reasoning
    }
    if (event.type !== "message.part.updated" || event.properties.part.type !== "tool") return
    const signature = digestCall(event.properties.part)
    if (signature) this.toolCalls.add(signature)
  }
}
