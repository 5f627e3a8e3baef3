import type { Event } from "@agent-perks/core"
import { dig, type JsonObject } from "@agent-perks/system"
import type { AgentSelection } from "../agents.ts"
import { ABORT_ERROR, SIDE_CALL } from "../events.ts"
import type { Evaluation, HostError, HostEvent, HostModel, ToolState, Usage } from "./host.ts"
import { ourName, ourSelection } from "./names.ts"
import { assistantInfo, type MessageIDs, NO_SELECTION, NO_TOKENS, toolPart, unpackParts, userInfo } from "./parts.ts"
import { SideCosts } from "./side-costs.ts"

/** The fields of all the events that are translated. Each event has only some of them. */
export interface Data extends Usage, Omit<ToolState, "status">, Pick<Evaluation, "action" | "resources" | "source"> {
  sessionID: string
  assistantMessageID: string
  id: string
  name: string
  agent: string
  model: HostModel
  ordinal: number
  text: string
  delta: string
  finish: string
  attempt: number
  at: number
  inboxID: string
  item: { type: string; payload: { text: string; metadata?: JsonObject } }
  save?: string[]
  reason: string
  form: { id: string; sessionID: string; fields: { title?: string; description?: string }[] }
}

/** What is known of a session while it works. */
interface Working {
  selection: AgentSelection
  /** When its latest model call began. */
  started?: number
  calls: Map<string, { name: string; input?: unknown }>
}

const event = (type: string, properties: object): Event => ({ type, properties }) as Event
const partEvent = (part: object): Event => event("message.part.updated", { part })

const RETRYABLE = ["provider.transport", "provider.internal", "provider.rate-limit", "provider.timeout"]

function turnError({ type, message, status, retryAfterMs, response }: HostError): object {
  const name =
    type === "provider.auth" ? "ProviderAuthError" : type.startsWith("provider.") ? "APIError" : "UnknownError"
  const responseHeaders = retryAfterMs ? { "retry-after": String(retryAfterMs / 1000) } : undefined
  const isRetryable = RETRYABLE.includes(type)
  return { name, data: { message, statusCode: status, responseHeaders, responseBody: response?.body, isRetryable } }
}

export function permissionRequest(request: Omit<Evaluation, "effect"> & { id?: string; save?: string[] }): JsonObject {
  const { id = "", sessionID, action, resources, save = [], metadata = {}, source } = request
  const tool = source && { messageID: source.messageID, callID: source.id }
  return { id, sessionID, permission: ourName(action), patterns: resources, always: save, metadata, tool }
}

/** Turns OpenCode 2's events into the specification's, for one directory. OpenCode sends every directory's to every plugin. */
export class EventTranslator {
  /** The sessions that belong to this directory. Some events do not say where they come from. */
  readonly own: Set<string> = new Set()
  readonly working: Map<string, Working> = new Map()
  /** The sessions that stop only to wait for background work, which will wake them again. */
  readonly waiting: Set<string> = new Set()
  /** The open permission prompts. OpenCode 2 chooses each one's id, so one of ours is found by the id in its metadata. */
  readonly prompts: Map<string, { sessionID: string; ourID?: unknown }> = new Map()
  /** For each session, the reply that the model wrote and what hooks have made of it, if they have changed it. */
  readonly #rewrites: Map<string, { own: string; changed: string }> = new Map()
  readonly sideCosts: SideCosts = new SideCosts()
  /** What the events about each session as a whole say of it. */
  readonly known: Map<string, object> = new Map()
  readonly #directory: string

  constructor(directory: string) {
    this.#directory = directory
  }

  /** Notes that a hook has changed a reply. `given` may already be the work of a hook behind another adapter. */
  noteRewrite(sessionID: string, given: string, changed: string): void {
    const earlier = this.#rewrites.get(sessionID)
    this.#rewrites.set(sessionID, { own: earlier?.changed === given ? earlier.own : given, changed })
  }

  translate({ type, location, data }: HostEvent): Event[] {
    const sessionID = data?.sessionID ?? (data as Data | undefined)?.form?.sessionID
    if (!sessionID) return []
    // A session can move to another directory.
    if (location) this.own[location.directory === this.#directory ? "add" : "delete"](sessionID)
    if (!this.own.has(sessionID)) return []
    const fields = { ...data, sessionID } as Data
    const rise = this.sideCosts.follow(type, sessionID, fields)
    if (rise) return [event(SIDE_CALL, { sessionID, ...rise })]
    const events = this.#ofSession(type, fields) ?? this.#ofStep(type, fields) ?? []
    // OpenCode 1 names the session in every one of these, even where its message or part does too.
    for (const { properties } of events) Object.assign(properties, { sessionID })
    return events
  }

  #ofSession(type: string, data: Data): Event[] | undefined {
    const { sessionID, error } = data
    const status = (fields: object): Event => event("session.status", { sessionID, status: fields })
    const info = (): object => ({
      title: "",
      time: { created: Date.now(), updated: Date.now() },
      ...data,
      id: sessionID,
      directory: this.#directory,
    })
    const idle = (failure?: object): Event[] => {
      this.working.delete(sessionID)
      this.waiting.delete(sessionID)
      const failed = failure ? [event("session.error", { sessionID, error: failure })] : []
      return [...failed, status({ type: "idle" }), event("session.idle", { sessionID })]
    }
    switch (type) {
      case "session.created":
        if (this.known.has(sessionID)) return []
        this.known.set(sessionID, info())
        return [event(type, { info: info() })]
      case "session.renamed":
        return [event("session.updated", { info: { ...this.known.get(sessionID), ...info() } })]
      case "session.deleted":
        this.own.delete(sessionID)
        this.known.delete(sessionID)
        this.working.delete(sessionID)
        return [event(type, { info: info() })]
      case "session.execution.started":
        this.working.set(sessionID, { selection: NO_SELECTION, calls: new Map() })
        return [status({ type: "busy" })]
      case "session.retry.scheduled":
        return [status({ type: "retry", attempt: data.attempt, message: error?.message, next: data.at })]
      case "session.execution.succeeded":
        return this.waiting.delete(sessionID) ? [] : idle()
      case "session.execution.failed":
        return idle(error && turnError(error))
      // No more events come from a session that has moved, so work on it here ends as if it had been interrupted.
      case "session.moved":
      case "session.execution.interrupted":
        return idle({ name: ABORT_ERROR, data: { message: "Aborted" } })
      case "permission.asked":
        this.prompts.set(data.id, { sessionID, ourID: data.metadata?.perksID })
        return [event(type, permissionRequest(data))]
      case "permission.replied":
        this.prompts.delete((data as Data & { requestID: string }).requestID)
        return [event(type, data)]
      case "form.created": {
        const questions = data.form.fields.map(({ title = "", description = title }) => ({
          header: title,
          question: description,
          options: [],
        }))
        return [event("question.asked", { id: data.form.id, sessionID, questions })]
      }
      case "form.replied":
      case "form.cancelled":
        return [
          event(type === "form.replied" ? "question.replied" : "question.rejected", { sessionID, requestID: data.id }),
        ]
      case "session.inbox.enqueued": {
        if (data.item.type !== "user") return []
        const ids = { sessionID, messageID: data.inboxID }
        const { text, metadata } = data.item.payload
        return [
          event("message.updated", { info: userInfo(ids, NO_SELECTION) }),
          ...unpackParts(ids, text, metadata).map(partEvent),
        ]
      }
      default:
        return undefined
    }
  }

  #ofStep(type: string, data: Data): Event[] | undefined {
    const {
      sessionID,
      assistantMessageID: messageID = `msg_${crypto.randomUUID()}`,
      id,
      cost = 0,
      tokens = NO_TOKENS,
    } = data
    const ids = { sessionID, messageID }
    const working: Working = this.working.get(sessionID) ?? { selection: NO_SELECTION, calls: new Map() }
    const part = (kind: string, fields: object = {}): Event =>
      partEvent({ ...ids, id: `${messageID}-${kind}`, type: kind, ...fields })
    const message = (fields: object = {}): Event =>
      event("message.updated", { info: { ...assistantInfo(ids, working.selection, data), ...fields } })
    const tool = (status: string): Event[] => {
      const { name = "", input } = working.calls.get(id) ?? {}
      const part = toolPart(ids, id, name, { ...data, input, status }, this.#directory)
      const { metadata } = part.state as { metadata?: JsonObject }
      const file = metadata?.filepath ?? dig(metadata, ["filediff", "file"])
      return [partEvent(part), ...(file ? [event("file.edited", { file })] : [])]
    }
    switch (type) {
      case "session.step.started":
        working.selection = ourSelection(data.agent, data.model)
        working.calls.clear()
        working.started = Date.now()
        this.working.set(sessionID, working)
        return [message(), part("step-start")]
      case "session.step.ended":
        return [
          part("step-finish", { reason: data.finish, cost, tokens }),
          message({ time: { created: working.started ?? Date.now(), completed: Date.now() } }),
        ]
      case "session.step.failed":
        return data.tokens ? [part("step-finish", { reason: "error", cost, tokens })] : []
      case "session.tool.input.started":
        working.calls.set(id, { name: data.name })
        return []
      case "session.tool.called":
        working.calls.set(id, { name: working.calls.get(id)?.name ?? "", input: data.input })
        return tool("running")
      case "session.tool.success":
        return tool("completed")
      case "session.tool.failed":
        return tool("error")
      case "session.compaction.started":
        return [part("compaction", { auto: data.reason === "auto" })]
      case "session.compaction.ended":
        return [
          message({ summary: true, finish: "stop" }),
          part("step-finish", { reason: "stop", cost, tokens, isSideCall: true }),
          event("session.compacted", { sessionID }),
        ]
      default:
        return type.startsWith("session.text.") ? this.#ofText(type, ids, data) : undefined
    }
  }

  #ofText(type: string, ids: MessageIDs, { ordinal, text, delta }: Data): Event[] {
    const base = { ...ids, id: `${ids.messageID}-${ordinal}`, type: "text" }
    const start = Date.now()
    const begun = partEvent({ ...base, text: "", time: { start } })
    const streamed = (added: string): Event =>
      event("message.part.delta", { ...ids, partID: base.id, field: "text", delta: added })
    if (type === "session.text.started") return [begun]
    if (type === "session.text.delta") return [streamed(delta)]
    // OpenCode 2 streams a reply as hooks have left it, but markers are read from what the model wrote.
    const own = this.#rewrites.get(ids.sessionID)?.own
    this.#rewrites.delete(ids.sessionID)
    const ended = partEvent({ ...base, text, time: { start, end: start } })
    return own === undefined ? [ended] : [begun, streamed(own), ended]
  }
}
