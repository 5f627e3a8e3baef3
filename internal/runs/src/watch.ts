import { finishedCall, Reply, sessionOf, tokensOf } from "@agent-perks/builtin"
import type { Event } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import type { PrivateHost } from "./private-host.ts"
import type { Progress } from "./types.ts"
import { type Answers, type Letter, type Questions, seal, unseal, WIRE_ROUTE } from "./wire.ts"

const DENIAL =
  "This run is unattended, so nobody can approve that and it is denied. Do not ask again. Go on without it if you can; otherwise say what you need."

/** Follows a private host's events: counts what is spent, denies every prompt, and reports progress. */
export class Watch {
  sessionID: string | undefined
  readonly reply: Reply = new Reply()
  readonly spent = { calls: 0, tokens: 0, cost: 0 }
  readonly denied: Set<string> = new Set()
  /** The session's last error, unless a model call has succeeded since. */
  error: string | undefined
  /** Hears when the host means to try the provider again, and why. */
  onRetry: (at: number, message: string) => void = () => {}
  onCost: ((total: number) => void) | undefined
  readonly #host: PrivateHost
  readonly #report: (progress: Progress) => void
  readonly #waiting = new Map<string, (answer: never) => void>()

  constructor(host: PrivateHost, report: (progress: Progress) => void) {
    this.#host = host
    this.#report = report
  }

  /** Asks the companion plugin. Events keep their order, so all that came before its answer has been heard. */
  ask<Type extends keyof Questions>(ask: Type, body: Questions[Type]): Promise<Answers[Type]> {
    return new Promise((resolve, reject) => {
      this.#waiting.set(ask, resolve)
      this.#host.call("POST", WIRE_ROUTE, seal({ ask, body } as Letter)).catch(reject)
    })
  }

  hear(event: Event): void {
    const call = finishedCall(event)
    if (call) {
      this.spent.calls++
      this.spent.tokens += tokensOf(call)
      this.spent.cost += call.cost
      this.onCost?.(this.spent.cost)
    }
    const letter = unseal(event)
    if (letter && "answer" in letter) this.#waiting.get(letter.answer)?.(letter.body as never)
    this.#refuse(event)
    if (event.type === "session.status" && event.properties.status.type === "retry") {
      const { next, message } = event.properties.status
      this.#report({ type: "retry", text: `${message}; next try at ${new Date(next).toISOString()}` })
      this.onRetry(next, message)
    }
    if (!this.sessionID || sessionOf(event) !== this.sessionID) return

    this.reply.hear(event)
    if (call) this.error = call.reason === "length" ? "The reply was cut off at the model's output limit." : undefined
    if (event.type === "session.error") this.error = messageOf(event.properties.error)
    if (event.type !== "message.part.updated") return
    const { part } = event.properties
    if (part.type === "text" && part.metadata?.perksStatus)
      this.#report({ type: "note", text: String(part.metadata.perksStatus) })
    if (part.type === "text" && part.time?.end && !part.synthetic && part.text)
      this.#report({ type: "text", text: part.text })
    if (part.type === "tool" && part.state.status === "completed")
      this.#report({ type: "tool", text: `${part.tool} ${part.state.title}`.trim() })
    if (part.type === "tool" && part.state.status === "error")
      this.#report({ type: "tool", text: `${part.tool} failed: ${part.state.error}` })
  }

  #refuse(event: Event): void {
    if (event.type !== "permission.asked" && event.type !== "question.asked") return
    const { id } = event.properties
    const asked =
      event.type === "question.asked"
        ? "question"
        : `${event.properties.permission} ${event.properties.patterns.join(", ")}`
    this.denied.add(asked)
    this.#report({ type: "denied", text: asked })
    const path = event.type === "question.asked" ? `/question/${id}/reject` : `/permission/${id}/reply`
    // One refusal settles all of a session's waiting prompts, so a later one may find nothing to answer.
    this.#host.call("POST", path, { reply: "reject", message: DENIAL }).catch(() => {})
  }
}
