import { createHash } from "node:crypto"
import type { Event } from "@agent-perks/core"
import { finishedCall, ReplyTracker, type TurnError } from "@agent-perks/opencode"
import type { ToolPart } from "@opencode-ai/sdk"

/** A hash of text, without the durations and clock times that make two runs of one command differ. */
export function digest(text: string): string {
  const steady = text.replace(/\b\d{1,9}(\.\d{1,9})? ?(ms|µs|s|sec|seconds)\b|\d\d:\d\d:\d\d(\.\d{1,9})?/g, "")
  return createHash("sha1").update(steady).digest("base64url")
}

function digestCall({ tool, state }: ToolPart): string {
  const { description: _description, ...args } = state.input
  const result = state.status === "completed" ? state.output : state.status === "error" ? state.error : ""
  return digest(`${tool} ${JSON.stringify(args)} ${result}`)
}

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
  /** How often the last tool call has given its result since any call gave a new one. */
  repeats = 0
  error: TurnError | undefined
  /** `open`: a reply was begun and not finished. `tools`: the model was not given its tools' results. */
  ending: "open" | "tools" | "finished" = "open"
  readonly #sinceNew = new Map<string, number>()
  #summaryID = ""
  readonly #parts = new Set<string>()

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
    if (event.type !== "message.part.updated") return
    const { part } = event.properties
    if (part.type !== "tool" || this.#parts.has(part.id)) return
    // When the host prunes old tool output, it sends events for earlier turns' calls, which must not count again.
    if (part.state.status === "completed" ? part.state.time.compacted : part.state.status !== "error") return
    this.#parts.add(part.id)
    const signature = digestCall(part)
    if (!this.toolCalls.has(signature)) this.#sinceNew.clear()
    this.repeats = (this.#sinceNew.get(signature) ?? 0) + 1
    this.#sinceNew.set(signature, this.repeats)
    this.toolCalls.add(signature)
  }
}
