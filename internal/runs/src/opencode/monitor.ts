import type { Event, EventOf } from "@agent-perks/core"
import {
  type Api,
  askedAbout,
  finishedCall,
  ReplyTracker,
  selectionOf,
  sessionOf,
  spentBy,
} from "@agent-perks/opencode"
import { messageOf, oneLine } from "@agent-perks/system"
import type { Part, ToolPart } from "@opencode-ai/sdk"
import type { Assignment } from "../backend.ts"
import type { Progress, RunOptions } from "../types.ts"
import { missingGrants } from "./grants.ts"

const DENIAL =
  "This run is unattended, so nobody can approve that and it is denied. Do not ask again. Go on without it if you can; otherwise say what you need."

interface Callbacks extends Pick<Assignment, "onProgress" | "onActivity">, Pick<RunOptions, "allow"> {
  /** Called with each model that answers, once. */
  onModel(model: string): void
}

function describeCall({ tool, state: { input } }: ToolPart): string {
  const subject = input.command ?? input.filePath ?? input.description ?? input.pattern ?? input.url ?? ""
  return oneLine(`${tool} ${subject}`.slice(0, 500), 120)
}

/** Follows a private host's events: counts what is spent, denies each prompt that has no grant, and reports progress. */
export class RunMonitor {
  sessionID: string | undefined
  readonly reply: ReplyTracker = new ReplyTracker()
  readonly spent = { calls: 0, tokens: 0, cost: 0 }
  readonly denied: Set<string> = new Set()
  /** The grants that would have let through what was denied. */
  readonly wanted: Set<string> = new Set()
  /** Whether the model has written any text or called any tool. */
  hasActed = false
  /** The models that have finished a reply. */
  readonly answeredBy: Set<string> = new Set()
  readonly #models = new Set<string>()
  /** For each session, the model that was asked last. */
  readonly #asked = new Map<string, string>()
  /** For each session, the agent that last answered in it. */
  readonly #agents = new Map<string, string>()
  #turns = 0
  #isBusy = false
  /** The session's last error, unless a model call has succeeded since. */
  error: string | undefined
  /** The error for which a request is being retried, until a model call succeeds. */
  retrying: string | undefined
  /** Set while the run reports a wait for its provider, which says more than a retry does. */
  isWaiting = false
  readonly #callbacks: Callbacks

  constructor(callbacks: Callbacks) {
    this.#callbacks = callbacks
  }

  report(type: Progress["type"], text: string): void {
    this.#callbacks.onProgress({ type, text })
  }

  onEvent(host: Api, event: Event): void {
    const call = finishedCall(event)
    const used = spentBy(event)
    if (call) this.spent.calls++
    if (call && call.reason !== "error") {
      this.retrying = undefined
      const model = this.#asked.get(call.sessionID)
      if (model) this.answeredBy.add(model)
    }
    if (used) {
      this.spent.tokens += used.tokens
      this.spent.cost += used.cost
    }
    if (event.type === "question.asked") this.#deny("question", host.dismissQuestion(event.properties.id))
    if (event.type === "permission.asked") void this.#answer(host, event.properties)
    if (event.type === "message.updated" && event.properties.info.role === "assistant") {
      this.#agents.set(event.properties.info.sessionID, selectionOf(event.properties.info).agent)
      const model = `${event.properties.info.providerID}/${event.properties.info.modelID}`
      if (!this.#models.has(model)) this.#callbacks.onModel(model)
      this.#models.add(model)
      this.#asked.set(event.properties.info.sessionID, model)
    }
    if (event.type === "session.status" && event.properties.status.type === "retry") {
      this.retrying = event.properties.status.message
      if (!this.isWaiting) this.report("retry", this.retrying)
    }
    if (!this.sessionID || sessionOf(event) !== this.sessionID) return

    this.reply.onEvent(event)
    if (event.type === "session.status") {
      const isBusy = event.properties.status.type !== "idle"
      if (isBusy && !this.#isBusy) this.#callbacks.onActivity({ turn: ++this.#turns })
      this.#isBusy = isBusy
    }
    if (call) this.error = call.reason === "length" ? "The reply was cut off at the model's output limit." : undefined
    if (event.type === "session.error") this.error = messageOf(event.properties.error)
    if (event.type === "message.part.updated") this.#reportPart(event.properties.part)
  }

  #reportPart(part: Part): void {
    if (part.type === "text" && part.metadata?.perksStatus) this.report("note", String(part.metadata.perksStatus))
    const isReply = part.type === "text" && part.time?.end && !part.synthetic && part.text.trim()
    if (isReply) this.report("text", part.text)
    if (isReply || part.type === "tool") this.hasActed = true
    if (part.type !== "tool") return
    this.#callbacks.onActivity({ tool: part.state.status === "running" ? describeCall(part) : null })
    if (part.state.status === "completed") this.report("tool", `${part.tool} ${part.state.title}`.trim())
    if (part.state.status === "error") this.report("tool", `${part.tool} failed: ${part.state.error}`)
  }

  async #answer(host: Api, prompt: EventOf<"permission.asked">["properties"]): Promise<void> {
    const { id, permission, sessionID } = prompt
    const agent = this.#agents.get(sessionID) ?? ""
    const patterns = await askedAbout(host, { ...prompt, agent }).catch(() => prompt.patterns)
    if (missingGrants(this.#callbacks.allow ?? [], permission, patterns).length === 0)
      return host.answerPermission(id, "once").catch(() => {})
    // A retry does not inherit this run's grants, so it needs them for the whole prompt.
    for (const grant of missingGrants([], permission, patterns)) this.wanted.add(grant)
    this.#deny(`${permission} ${patterns.join(", ")}`, host.answerPermission(id, "reject", DENIAL))
  }

  #deny(asked: string, answering: Promise<void>): void {
    this.denied.add(asked)
    this.report("denied", asked)
    // One refusal settles all of a session's waiting prompts, so a later one may find nothing left to answer.
    answering.catch(() => {})
  }
}
