import type { Event } from "@agent-perks/core"
import { type Api, finishedCall, ReplyTracker, sessionOf, spentBy } from "@agent-perks/opencode"
import { messageOf } from "@agent-perks/system"
import type { Part } from "@opencode-ai/sdk"
import type { Progress, RunOptions } from "./types.ts"

const DENIAL =
  "This run is unattended, so nobody can approve that and it is denied. Do not ask again. Go on without it if you can; otherwise say what you need."

interface Callbacks extends Pick<RunOptions, "onProgress" | "onCost"> {
  /** Called when the host plans to try the provider again, with the time and the provider's message. */
  onRetry(at: number, message: string): void
}

/** Follows a private host's events: counts what is spent, denies every prompt, and reports progress. */
export class RunMonitor {
  sessionID: string | undefined
  readonly reply: ReplyTracker = new ReplyTracker()
  readonly spent = { calls: 0, tokens: 0, cost: 0 }
  readonly denied: Set<string> = new Set()
  /** The session's last error, unless a model call has succeeded since. */
  error: string | undefined
  readonly #callbacks: Callbacks

  constructor(callbacks: Callbacks) {
    this.#callbacks = callbacks
  }

  report(type: Progress["type"], text: string): void {
    try {
      this.#callbacks.onProgress?.({ type, text })
    } catch {
      // A log that cannot be written must not keep us from denying prompts and ending the host.
    }
  }

  onEvent(host: Api, event: Event): void {
    const call = finishedCall(event)
    const used = spentBy(event)
    if (call) this.spent.calls++
    if (used) {
      this.spent.tokens += used.tokens
      this.spent.cost += used.cost
      this.#callbacks.onCost?.(this.spent.cost)
    }
    if (event.type === "question.asked") this.#deny("question", host.dismissQuestion(event.properties.id))
    if (event.type === "permission.asked") {
      const { id, permission, patterns } = event.properties
      this.#deny(`${permission} ${patterns.join(", ")}`, host.answerPermission(id, "reject", DENIAL))
    }
    if (event.type === "session.status" && event.properties.status.type === "retry") {
      const { next, message } = event.properties.status
      this.report("retry", `${message}; next try at ${new Date(next).toISOString()}`)
      this.#callbacks.onRetry(next, message)
    }
    if (!this.sessionID || sessionOf(event) !== this.sessionID) return

    this.reply.onEvent(event)
    if (call) this.error = call.reason === "length" ? "The reply was cut off at the model's output limit." : undefined
    if (event.type === "session.error") this.error = messageOf(event.properties.error)
    if (event.type === "message.part.updated") this.#reportPart(event.properties.part)
  }

  #reportPart(part: Part): void {
    if (part.type === "text" && part.metadata?.perksStatus) this.report("note", String(part.metadata.perksStatus))
    if (part.type === "text" && part.time?.end && !part.synthetic && part.text) this.report("text", part.text)
    if (part.type !== "tool") return
    if (part.state.status === "completed") this.report("tool", `${part.tool} ${part.state.title}`.trim())
    if (part.state.status === "error") this.report("tool", `${part.tool} failed: ${part.state.error}`)
  }

  #deny(asked: string, answering: Promise<void>): void {
    this.denied.add(asked)
    this.report("denied", asked)
    // One refusal settles all of a session's waiting prompts, so a later one may find nothing left to answer.
    answering.catch(() => {})
  }
}
