// Runs inside the private host. It tells `Outage` how each model request went, and holds the next one back as that says. OpenCode
// still makes the retries, and once it has given up, whoever prompted the session prompts it again.

import { EventEmitter, on } from "node:events"
import { setTimeout as sleep } from "node:timers/promises"
import type { HostContext, Outlasting } from "@agent-perks/builtin"
import type { Event, HookInput, Hooks } from "@agent-perks/core"
import { systemClock } from "@agent-perks/driver/clock"
import {
  type AgentSelection,
  cutWhenSilent,
  errorIn,
  finishedCall,
  isAbort,
  isNote,
  kindOf,
  modelName,
  parseModel,
  type RequestWatcher,
  selectionOf,
  sessionOf,
  type Trouble,
  type TurnError,
  troubleOf,
  withoutWait,
} from "@agent-perks/opencode"
import { type GivingUp, Outage, type OutageNews, type OutageSettings, type Plan, passesWithTime } from "../outage.ts"

/** Another session's reply can end a wait early. */
const POLL_MS = 500
/** OpenCode 1 retries a hook's throw whose words sound like a provider's error, so these quote none. */
const NOT_SENT = "Perks did not send this request, since its model cannot answer."

/** A session's newest request. */
interface Attempt {
  model: string
  /** The model that the session asked for. It is missing if OpenCode has chosen `model` itself, as it may for a summary. */
  wanted?: string
  /** One that is `dropped` has failed or was held, and its turn has ended for that. */
  state: "held" | "sent" | "failed" | "answered" | "dropped"
  sentAt?: number
  heardAt: number
  /** Whether the next part of its reply is awaited. */
  isReading?: boolean
}

export interface OutageGuard extends Outlasting, Required<Pick<RequestWatcher, "follow">> {
  hooks: Hooks
  configure(settings: OutageSettings): void
  /** Resolves with the next thing that the runner has not been told. */
  news(): Promise<OutageNews>
  /** Resolves when a request may be sent, and throws if it must not be. */
  hold(request: HookInput<"chat.headers">): Promise<void>
  /** Gives a session that a fallback has answered its own model again, for whatever is sent to it later. */
  handBack(sessionID: string): Promise<void>
}

export function guardOutages({ run, opencode }: HostContext, end: (verdict: GivingUp) => void): OutageGuard {
  const { now } = systemClock
  const told = new EventEmitter()
  const untold = on(told, "news")
  const outage = new Outage(run.deadline ?? Number.POSITIVE_INFINITY, (news) => told.emit("news", news))
  const attempts = new Map<string, Attempt>()
  const choices = new Map<string, { wanted: AgentSelection; model: string }>()
  let silenceMs: number | undefined

  const plan = ({ model, wanted }: Attempt): Plan => outage.plan(model, wanted, now())

  /** A long silence counts as a wait until the reply goes on. Otherwise a goal's time could run out before the reply is cut off. */
  function silentSince(): number | undefined {
    const long = now() - (silenceMs ?? 0) / 10
    return [...attempts.values()].find(({ isReading, heardAt }) => isReading && heardAt < long)?.heardAt
  }

  /** A failure is heard of several times: as a response, as a retry and as the turn's error. The first says the most. */
  function fail(attempt: Attempt | undefined, trouble: Trouble | undefined): void {
    if (attempt?.state !== "sent" || !trouble) return
    const { model, wanted = model, heardAt } = attempt
    if (!outage.failed(model, wanted, trouble, now(), heardAt)) return
    attempt.state = "failed"
    plan(attempt)
  }

  function onEvent(event: Event): void {
    const sessionID = sessionOf(event) ?? ""
    const attempt = attempts.get(sessionID)
    if (event.type === "session.error" && event.properties.error)
      fail(attempt, troubleOf(event.properties.error as TurnError, Date.now()))
    if (event.type === "session.status" && event.properties.status.type === "retry") {
      const trouble = troubleOf({ name: "APIError", data: { message: event.properties.status.message } }, Date.now())
      // With no wait of OpenCode's own, this event can come after the next request has left.
      if (event.properties.status.next > Date.now() + POLL_MS) fail(attempt, trouble)
    }
    const call = finishedCall(event)
    if (!call || call.reason === "error" || attempt?.state !== "sent") return
    attempt.state = "answered"
    outage.answered(attempt.model, now(), attempt.sentAt)
  }

  return {
    hooks: {
      event: async ({ event }) => (event.type === "message.part.delta" ? undefined : onEvent(event)),
      // Every prompt passes here, a subagent's, a reviewer's and a loop's next step too.
      async "chat.message"({ sessionID }, { message, parts }) {
        if (isNote(parts)) return
        const [given, earlier] = [selectionOf(message), choices.get(sessionID)]
        // A prompt that names no model gets the session's last, which may be a fallback.
        const isStandIn = earlier?.model === modelName(given.model) && earlier.model !== modelName(earlier.wanted.model)
        const wanted = isStandIn ? { ...earlier.wanted, agent: given.agent } : given
        const model = outage.choose(modelName(wanted.model))
        choices.set(sessionID, { wanted, model })
        if (model === modelName(given.model)) return
        const variant = model === modelName(wanted.model) ? wanted.variant : undefined
        Object.assign(message, { model: { ...parseModel(model), variant } })
      },
    },
    configure(settings) {
      outage.fallbacks = settings.fallbacks
      silenceMs = settings.silenceMs
    },
    news: async () => (await untold.next()).value[0],
    waitedMs: () => outage.waitedMs(now(), silentSince()),
    isRetry: (sessionID) => ["failed", "held"].includes(attempts.get(sessionID)?.state ?? ""),
    standIn: (model) => parseModel(outage.choose(modelName(model))),

    async hold(request) {
      if (kindOf(request) === "title") return
      const { sessionID } = request
      const [model, choice] = [`${request.model.providerID}/${request.model.id}`, choices.get(sessionID)]
      const wanted = choice?.model === model ? modelName(choice.wanted.model) : undefined
      const attempt: Attempt = { model, wanted, state: "held", heardAt: now() }
      attempts.set(sessionID, attempt)
      for (;;) {
        const next = plan(attempt)
        if (!("at" in next) || attempts.get(sessionID) !== attempt) throw new Error(NOT_SENT)
        if (next.at <= now()) return void Object.assign(attempt, { state: "sent", sentAt: now(), heardAt: now() })
        await sleep(Math.min(next.at - now(), POLL_MS))
      }
    },

    async follow({ sessionID, kind }, answer) {
      const attempt = kind === "title" ? undefined : attempts.get(sessionID)
      const response = await answer
      if (!attempt) return response
      if (response.ok) {
        const reading = (isReading: boolean): void => void Object.assign(attempt, { isReading, heardAt: now() })
        const message = `The reply was silent for ${(silenceMs ?? 0) / 1000} s (runs.max_silence_seconds).`
        outage.answering(now())
        const cut = (): void => fail(attempt, { kind: "outage", message })
        return silenceMs ? cutWhenSilent(response, silenceMs, { reading, cut }) : response
      }
      const body = await response.clone().text()
      const trouble = troubleOf(errorIn(response, body), Date.now())
      // A login may renew its token and ask again, and OpenCode compacts a request that is too large. So those wait for the turn's error.
      if (!trouble || !(passesWithTime(trouble) || trouble.kind === "no-credit")) return response
      fail(attempt, trouble)
      return withoutWait(response, body)
    },

    goesOn(sessionID, error) {
      const attempt = attempts.get(sessionID)
      fail(attempt, troubleOf(error as TurnError, Date.now()))
      if (isAbort(error as TurnError) || (attempt?.state !== "failed" && attempt?.state !== "held")) return false
      // The next error counts only if a new request has led to it, so that no other hook's refusal is prompted again for ever.
      attempt.state = "dropped"
      const next = plan(attempt)
      if ("end" in next) end(next.end)
      return !("end" in next)
    },

    async handBack(sessionID) {
      const { wanted, model } = choices.get(sessionID) ?? {}
      if (!wanted || model === modelName(wanted.model)) return
      choices.delete(sessionID)
      await opencode.postNote(sessionID, `${model} has stood in for ${modelName(wanted.model)}.`, wanted)
    },
  }
}
