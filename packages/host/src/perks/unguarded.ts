import { authorOf } from "@agent-perks/builtin"
import type { Client, Hooks } from "@agent-perks/core"

const REFUSAL =
  "Perks stopped this request. VibeGuard is switched on, but cannot start while a session in this folder is at work.\nWait for that work or stop it, then send your message again."

/**
 * Keeps what a person sends from the model while VibeGuard is switched on and still `waiting` for its reload. The work
 * that holds the reload off goes on, with its continuations and its subagents.
 */
export function holdUnguarded(client: Client, waiting: () => boolean): Hooks {
  const messages = new Set<string>()
  /** Those with such a message in their history, which every later request would carry. */
  const sessions = new Set<string>()
  return {
    async "chat.message"({ sessionID }, { message, parts }) {
      if (!waiting() || parts.every((part) => part.type === "text" && authorOf(part) !== "user")) return
      const parentID = (await client.session.get({ path: { id: sessionID } })).data?.parentID
      if (parentID && !sessions.has(parentID)) return
      // The session is not marked yet, since a command such as `/goal status` is answered without being stored.
      messages.add(message.id)
      if (parts.some(({ type }) => type === "subtask")) sessions.add(sessionID)
    },
    async "chat.params"({ sessionID, message }) {
      if (messages.has(message.id)) sessions.add(sessionID)
      if (sessions.has(sessionID) && waiting()) throw new Error(REFUSAL)
    },
  }
}
