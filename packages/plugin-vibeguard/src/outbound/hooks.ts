import type { Hooks } from "@agent-perks/core"
import type { Guard } from "../guard.ts"
import type { Mapping } from "../mapping/mapping.ts"
import { rewriteBody } from "./body.ts"
import { hideInMessages } from "./messages.ts"
import type { WireGuard } from "./wire.ts"

function hideInList(texts: string[], mapping: Mapping): void {
  mapping.thoroughly(() => {
    for (const [index, text] of texts.entries()) texts[index] = mapping.redact(text)
  })
}

/** These come first and do most of the work, so that a request which cannot be changed later is already clean. */
export function outboundHooks(guard: Guard, wire: WireGuard): Hooks {
  const { sessions, detector, place, debug } = guard
  return {
    async "experimental.chat.messages.transform"(_, { messages }) {
      const sessionID = messages[0]?.info.sessionID ?? messages[0]?.parts[0]?.sessionID ?? ""
      detector.refresh()
      const { mapping, heard, rootID } = await sessions.open(sessionID)
      mapping.ledger.pin(sessionID)
      heard.set(sessionID, hideInMessages(messages, mapping, rootID))
      mapping.trim()
      debug(`${sessionID}: checked ${messages.length} messages; ${mapping.ledger.size} values are mapped`)
    },
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const { mapping, heard } = await sessions.open(sessionID)
      heard.get(sessionID ?? "")?.inputs.push(...system)
      hideInList(system, mapping)
    },
    async "experimental.session.compacting"({ sessionID }, output) {
      const { mapping } = await sessions.open(sessionID)
      hideInList(output.context, mapping)
      output.prompt &&= mapping.redact(output.prompt)
    },
    async "tool.definition"(_, output) {
      const { mapping } = sessions.shared
      output.description = mapping.redact(output.description)
      output.jsonSchema &&= rewriteBody(output.jsonSchema, (text) => mapping.redact(text)) as object
    },
    async "chat.params"({ sessionID, agent, model }) {
      if (
        model.providerID === "openai" &&
        /^(?:1|true|yes|on)$/i.test(place.env.OPENCODE_EXPERIMENTAL_WEBSOCKETS ?? "")
      )
        throw new Error(
          "VibeGuard cannot check requests that travel over a WebSocket. Unset OPENCODE_EXPERIMENTAL_WEBSOCKETS.",
        )
      // A title may be asked for before any other hook has run.
      if (agent === "title") return detector.refresh()
      // No hook sees a summary when the next compaction sends it back, and Bedrock's requests are signed by then.
      // A job's replies lose some values for good, which its summary must not.
      if (agent === "compaction" && (guard.inJob || model.api.npm.includes("bedrock"))) guard.keepHidden.add(sessionID)
      else guard.keepHidden.delete(sessionID)
    },
    async "chat.headers"({ sessionID }, { headers }) {
      Object.assign(headers, wire.stamp(sessionID))
    },
  }
}
