import { createHookTable, type HookFailure, type HookTable } from "@agent-perks/core/dispatcher"
import type { EventType, Messages, PluginEvent } from "./types.ts"

type Subject = EventType | "*"
export type Listener = (event: object) => unknown

const POLICY: Record<Subject, "report"> = {
  message_received: "report",
  message_enqueued: "report",
  agent_routed: "report",
  chain_step_start: "report",
  chain_step_done: "report",
  response_ready: "report",
  team_chain_start: "report",
  chain_handoff: "report",
  team_chain_end: "report",
  processor_start: "report",
  "*": "report",
}

/** TinyAGI's source has since renamed some of its guide's events. A listener for `*` gets the guide's names alone. */
const RENAMED = new Map<string, EventType>([
  ["message:incoming", "message_received"],
  ["agent:invoke", "chain_step_start"],
  ["agent:response", "chain_step_done"],
  ["agent:mention", "chain_handoff"],
  ["message:done", "response_ready"],
])

export const EVENT_NAMES: readonly string[] = [...Object.keys(POLICY), ...RENAMED.keys()]

export interface Events extends Pick<Messages, "emit"> {
  on(plugin: string, type: string, listener: Listener): void
  /** Removes a plugin's listeners. */
  off(plugin: string): void
}

export function createEvents(onError: (failure: HookFailure<string>) => void): Events {
  let listeners: { name: string; hooks: Record<string, Listener> }[] = []
  let table: HookTable<Subject> | undefined

  return {
    on(name, type, listener) {
      const subject = RENAMED.get(type)
      const renamed: Listener = (event) => {
        const done = event as PluginEvent
        return listener({ ...event, type, ...(done.type === "chain_step_done" && { content: done.responseText }) })
      }
      listeners.push({ name, hooks: subject ? { [subject]: renamed } : { [type]: listener } })
      table = undefined
    },
    off(plugin) {
      listeners = listeners.filter(({ name }) => name !== plugin)
      table = undefined
    },
    emit(type, fields) {
      const current = table ?? createHookTable(POLICY, listeners, onError)
      table = current
      const event = { ...fields, type, timestamp: Date.now() }
      if (Object.hasOwn(POLICY, type)) current.notify(type, event)
      current.notify("*", event)
    },
  }
}
