import { isDeepStrictEqual } from "node:util"
import { authorOf, commandOf, isNote, newPartID, sessionOf, voiceOf, writtenBy } from "@agent-perks/builtin"
import type { Client, Hooks } from "@agent-perks/core"
import type { Drive } from "./drive.ts"
import type { Program } from "./run.ts"
import { sendPrompt } from "./speak.ts"
import { Turn } from "./turn.ts"

/**
 * Hands each hook and event to the drive of its session. A session that is not driven costs one lookup. `overtaken` holds
 * the sessions whose run stopped while a prompt of ours was on its way.
 */
export function driveHooks<State>(
  client: Client,
  program: Program<State>,
  drives: Map<string, Drive<State>>,
  overtaken: Set<string>,
): Hooks {
  // A subagent is never driven, but what it spends counts against its parent's limits.
  const children = new Map<string, { drive: Drive<State>; turn: Turn }>()
  const above = (sessionID = ""): Drive<State> | undefined => drives.get(sessionID) ?? children.get(sessionID)?.drive

  return {
    async event({ event }) {
      if (drives.size === 0) return children.clear()
      const sessionID = sessionOf(event) ?? ""
      if (event.type === "session.created" || event.type === "session.updated") {
        const parent = above(event.properties.info.parentID)
        if (parent && parent !== above(sessionID)) children.set(sessionID, { drive: parent, turn: new Turn() })
      }
      drives.get(sessionID)?.hear(event)
      children.get(sessionID)?.drive.count(event)
      children.get(sessionID)?.turn.hear(event)
    },

    async "chat.message"({ sessionID, agent, model }, { message, parts }) {
      if (isNote(parts)) return
      const ours =
        commandOf(parts)?.name === program.kind ||
        parts.every((part) => part.type === "text" && authorOf(part) === "perks")
      if (!ours) overtaken.delete(sessionID)
      const drive = drives.get(sessionID)
      drive?.prompted(ours ? "perks" : "user")
      if (!drive || ours) return
      // The user's new choice holds from here on. What was left out, or only echoes our swap, is no choice.
      const { voice, swap } = drive.run
      const chosen = voiceOf(message)
      if (agent && agent !== swap?.agent) voice.agent = agent
      if (model && !isDeepStrictEqual(chosen.model, swap?.model))
        Object.assign(voice, { model: chosen.model, variant: chosen.variant })
    },

    async "chat.params"({ sessionID, agent }) {
      if (agent === "title") return
      // No limit would hold in the turn that such a prompt starts.
      if (agent !== "compaction" && overtaken.delete(sessionID)) {
        await client.session.abort({ path: { id: sessionID } })
        throw new Error(`The ${program.kind} has stopped.`)
      }
      const drive = above(sessionID)
      if (!drive || (drive.signal.aborted && !drives.has(drive.run.sessionID))) return
      drive.compacting = false
      await drive.admit(children.get(sessionID)?.turn)
    },

    async "experimental.chat.system.transform"({ sessionID = "" }, { system }) {
      const drive = drives.get(sessionID)
      // This hook is not told which agent asks, and a title must not end in a marker.
      if (!drive || drive.compacting || system[0]?.startsWith("You are a title generator")) return
      drive.shown = program.system(drive.run)
      system.push(drive.shown)
    },

    async "experimental.chat.messages.transform"(_, { messages }) {
      const text = drives.get(messages.at(-1)?.info.sessionID ?? "")?.midTurnWrapUp()
      const info = text && messages.findLast(({ info }) => info.role === "user")?.info
      if (!text || !info) return
      const ids = { id: newPartID(), sessionID: info.sessionID, messageID: `${info.id}-wrap-up` }
      messages.push({
        info: { ...info, id: ids.messageID },
        parts: [{ ...ids, type: "text", text, metadata: writtenBy("perks") }],
      })
    },

    async "experimental.session.compacting"({ sessionID }, { context }) {
      const drive = drives.get(sessionID)
      if (!drive) return
      drive.compacting = true
      context.push(program.keep(drive.run))
    },

    // The host's own "continue" would drop the variant and a swapped agent, and knows nothing of the work.
    async "experimental.compaction.autocontinue"({ sessionID, overflow }, output) {
      const run = drives.get(sessionID)?.run
      if (!run || overflow || !output.enabled) return
      await sendPrompt(client, run, { status: "Going on after the compaction", prompt: program.reminder(run) }, true)
      output.enabled = false
    },
  }
}
