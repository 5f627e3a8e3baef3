import type { Event } from "@agent-perks/core"
import type { OutcomeRecord } from "@agent-perks/outcomes"

/** What the runner and its companion plugin say to each other. Each answer has the type of its question. */
export interface Questions {
  /** Answered once no goal or loop drives the session. */
  settle: { sessionID: string }
  mask: { sessionID: string; texts: string[] }
}

export interface Answers {
  settle: { record?: OutcomeRecord; capped: boolean }
  mask: { texts: string[]; masked: boolean }
}

export type Letter = {
  [Type in keyof Questions]: { ask: Type; body: Questions[Type] } | { answer: Type; body: Answers[Type] }
}[keyof Questions]

/** A plugin cannot add a route. This one turns any text into an event, stores nothing, and has no TUI to reach here. */
export const WIRE_ROUTE = "/tui/append-prompt"
const PREFIX = "perks-runner:"

export function seal(letter: Letter): { text: string } {
  return { text: PREFIX + JSON.stringify(letter) }
}

export function unseal(event: Event): Letter | undefined {
  if (event.type !== "tui.prompt.append" || !event.properties.text.startsWith(PREFIX)) return undefined
  return JSON.parse(event.properties.text.slice(PREFIX.length))
}
