import type { Event } from "@agent-perks/core"
import type { OutcomeRecord } from "@agent-perks/ledger"
import { type Alert, outcomeAlert } from "@agent-perks/ledger/alerts"
import { isAbort, isDefaultTitle } from "@agent-perks/opencode"
import { messageOf } from "@agent-perks/system"

export interface Deps {
  directory: string
  /** Whether a goal or loop is continuing the session. */
  isDriven(sessionID: string): boolean
  alert(alert: Alert): void
}

export interface Watcher {
  onEvent(event: Event): void
  /** A prompt was sent, so the end of the session's next turn deserves an alert. */
  prompted(sessionID: string): void
  /** A command was answered with no model call, so there is no generation to announce. */
  answered(sessionID: string): void
  ended(record: OutcomeRecord): void
  dispose(): void
}

/** A prompt that is answered within this time was answered by a rule or a plugin. */
export const GRACE_MS = 750

interface Session {
  child?: boolean
  title?: string
  error?: { name: string }
  /** The last alert. After `idle` there is no other until the session works again, and after `outcome` until it is prompted. */
  alerted?: "idle" | "outcome"
}

/** Decides from events alone which of them deserve an alert. */
export function createWatcher({ directory, isDriven, alert }: Deps): Watcher {
  const sessions = new Map<string, Session>()
  const asked = new Map<string, { sessionID: string; timer: ReturnType<typeof setTimeout> }>()

  function session(id: string): Session {
    const found = sessions.get(id) ?? {}
    sessions.set(id, found)
    return found
  }

  function forget(id: string): void {
    clearTimeout(asked.get(id)?.timer)
    asked.delete(id)
  }

  function ask(id: string, sessionID: string, what: Pick<Alert, "event" | "headline" | "detail">): void {
    if (!asked.has(id))
      asked.set(id, { sessionID, timer: setTimeout(() => alert({ ...what, directory, sessionID }), GRACE_MS) })
  }

  function idle(sessionID: string): void {
    for (const [id, request] of asked) if (request.sessionID === sessionID) forget(id)
    const state = session(sessionID)
    const { child, error, alerted, title } = state
    state.alerted ??= "idle"
    state.error = undefined
    if (child || alerted || isDriven(sessionID) || isAbort(error)) return
    if (error) alert({ event: "error", headline: "Generation failed", detail: messageOf(error), directory, sessionID })
    else alert({ event: "idle", headline: "Generation completed", detail: title, directory, sessionID })
  }

  return {
    onEvent(event) {
      switch (event.type as Event["type"] | "question.replied" | "question.rejected") {
        case "permission.replied":
        case "question.replied":
        case "question.rejected":
          return forget((event.properties as { requestID: string }).requestID)
      }
      switch (event.type) {
        case "session.created":
        case "session.updated": {
          const { id, parentID, title } = event.properties.info
          return void Object.assign(session(id), {
            child: Boolean(parentID),
            title: isDefaultTitle(title) ? undefined : title,
          })
        }
        case "session.deleted":
          return void sessions.delete(event.properties.info.id)
        case "session.status": {
          if (event.properties.status.type !== "busy") return
          const state = session(event.properties.sessionID)
          // The host goes on after some errors, such as an overflow that it recovers from by compacting.
          state.error = undefined
          if (state.alerted === "idle") state.alerted = undefined
          return
        }
        case "session.error":
          if (event.properties.sessionID) session(event.properties.sessionID).error = event.properties.error
          return
        case "message.updated": {
          const { info } = event.properties
          // An abort between two model calls is reported in no other way.
          if (info.role === "assistant" && info.error) session(info.sessionID).error = info.error
          return
        }
        case "session.idle":
          return idle(event.properties.sessionID)
        case "permission.asked": {
          const { id, sessionID, permission, patterns = [] } = event.properties
          const detail = [permission, ...patterns.filter((pattern) => pattern !== "*")].join(" ")
          return ask(id, sessionID, { event: "permission", headline: "Permission request", detail })
        }
        case "question.asked": {
          const { id, sessionID, questions } = event.properties
          return ask(id, sessionID, {
            event: "question",
            headline: "Question",
            detail: questions.map(({ question }) => question).join("\n"),
          })
        }
      }
    },
    prompted(sessionID) {
      session(sessionID).alerted = undefined
    },
    answered(sessionID) {
      session(sessionID).alerted ??= "idle"
    },
    ended(record) {
      if (record.sessionID) session(record.sessionID).alerted = "outcome"
      const found = outcomeAlert(record)
      if (found) alert(found)
    },
    dispose() {
      for (const id of asked.keys()) forget(id)
    },
  }
}
