import { createHash } from "node:crypto"
import { finishedCall, Reply } from "@agent-perks/builtin"
import type { Event } from "@agent-perks/core"
import type { ToolPart } from "@opencode-ai/sdk"

export interface HostError {
  name: string
  data?: { message?: string; statusCode?: number; responseHeaders?: Record<string, string> }
}

/** A hash of text, less the durations and clock times that make two runs of one command differ. */
export function digest(text: string): string {
  const steady = text.replace(/\b\d{1,9}(\.\d{1,9})? ?(ms|µs|s|sec|seconds)\b|\d\d:\d\d:\d\d(\.\d{1,9})?/g, "")
  return createHash("sha1").update(steady).digest("base64url")
}

function digestCall({ tool, state }: ToolPart): string {
  const { description: _wording, ...args } = state.input
  const result = state.status === "completed" ? state.output : state.status === "error" ? state.error : ""
  return digest(`${tool} ${JSON.stringify(args)} ${result}`)
}

/** All between a session's going busy and its going idle, gathered from events so that no history is ever read. */
export class Turn {
  readonly reply: Reply = new Reply()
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
  error: HostError | undefined
  /** `open`: a reply was begun and not finished. `tools`: the model was not given its tools' results. */
  ending: "open" | "tools" | "finished" = "open"
  readonly #sinceNew = new Map<string, number>()
  #summaryID = ""
  readonly #parts = new Set<string>()

  isSummary(messageID: string): boolean {
    return messageID === this.#summaryID
  }

  hear(event: Event): void {
    this.reply.hear(event)
    if (event.type === "message.part.delta") return
    this.lastWords = this.reply.text || this.lastWords
    if (event.type === "session.error") this.error = event.properties.error as HostError
    if (event.type === "message.updated" && event.properties.info.role === "assistant") {
      const { id, summary, error, finish } = event.properties.info
      if (summary) this.#summaryID = id
      if (error) this.error = error as HostError
      this.ending = !finish ? "open" : finish === "tool-calls" ? "tools" : "finished"
    }
    const call = finishedCall(event)
    // An overflow is an error too, until a compaction mends it.
    if (call) this.error = undefined
    if (call && !this.isSummary(call.messageID)) {
      this.calls++
      this.outputTokens += call.tokens.output + call.tokens.reasoning
    }
    if (event.type !== "message.part.updated") return
    const { part } = event.properties
    if (part.type !== "tool" || this.#parts.has(part.id)) return
    // Pruning updates the tool calls of earlier turns.
    if (part.state.status === "completed" ? part.state.time.compacted : part.state.status !== "error") return
    this.#parts.add(part.id)
    const signature = digestCall(part)
    if (!this.toolCalls.has(signature)) this.#sinceNew.clear()
    this.repeats = (this.#sinceNew.get(signature) ?? 0) + 1
    this.#sinceNew.set(signature, this.repeats)
    this.toolCalls.add(signature)
  }
}
