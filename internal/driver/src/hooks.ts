import { isDeepStrictEqual } from "node:util"
import type { Hooks } from "@agent-perks/core"
import {
  AGENTS,
  authorOf,
  commandOf,
  isNote,
  isTitlePrompt,
  newID,
  type OpenCode,
  selectionOf,
  sessionOf,
  writtenBy,
} from "@agent-perks/opencode"
import type { SessionController } from "./controller.ts"
import type { TaskPolicy } from "./task.ts"
import { Turn } from "./turn.ts"

/**
 * Hands each hook and event to the controller of its session. A session that is not driven costs one lookup.
 * `strandedPrompts` holds the sessions whose task stopped while a prompt of ours was on its way.
 */
export function controllerHooks<State>(
  opencode: OpenCode,
  policy: TaskPolicy<State>,
  controllers: Map<string, SessionController<State>>,
  strandedPrompts: Set<string>,
): Hooks {
  // A subagent is never driven, but what it spends counts against its parent's limits.
  const subagents = new Map<string, { controller: SessionController<State>; turn: Turn }>()
  const controllerAbove = (sessionID = ""): SessionController<State> | undefined =>
    controllers.get(sessionID) ?? subagents.get(sessionID)?.controller

  return {
    async event({ event }) {
      if (controllers.size === 0) return subagents.clear()
      const sessionID = sessionOf(event) ?? ""
      if (event.type === "session.created" || event.type === "session.updated") {
        const controller = controllerAbove(event.properties.info.parentID)
        if (controller && controller !== controllerAbove(sessionID))
          subagents.set(sessionID, { controller, turn: new Turn() })
      }
      controllers.get(sessionID)?.onEvent(event)
      const subagent = subagents.get(sessionID)
      subagent?.controller.machine.meter.countCall(event)
      subagent?.turn.onEvent(event)
    },

    async "chat.message"({ sessionID, agent, model }, { message, parts }) {
      if (isNote(parts)) return
      const ours =
        commandOf(parts)?.name === policy.kind ||
        parts.every((part) => part.type === "text" && authorOf(part) === "perks")
      if (!ours) strandedPrompts.delete(sessionID)
      const controller = controllers.get(sessionID)
      controller?.feed({ type: "message", author: ours ? "perks" : "user" })
      if (!controller || ours) return
      // An agent or model that the user's message names holds from here on, unless it only repeats our own override.
      const { selection, override } = controller.task
      const chosen = selectionOf(message)
      if (agent && agent !== override?.agent) selection.agent = agent
      if (model && !isDeepStrictEqual(chosen.model, override?.model))
        Object.assign(selection, { model: chosen.model, variant: chosen.variant })
    },

    async "chat.params"({ sessionID, agent }) {
      if (agent === AGENTS.title) return
      // No limit would hold in the turn that a stranded prompt starts, so that turn is ended before its first call.
      if (agent !== AGENTS.compaction && strandedPrompts.delete(sessionID)) {
        await opencode.abort(sessionID)
        throw new Error(`The ${policy.kind} has stopped.`)
      }
      const controller = controllerAbove(sessionID)
      // A subagent's session can outlive the task that it was started under.
      if (!controller || (controller.signal.aborted && !controllers.has(controller.task.sessionID))) return
      controller.compacting = false
      await controller.admit(subagents.get(sessionID)?.turn)
    },

    async "experimental.chat.system.transform"({ sessionID = "" }, { system }) {
      const controller = controllers.get(sessionID)
      // The task's block tells the model to end with a marker, which a title or a summary must not do.
      if (!controller || controller.compacting || isTitlePrompt(system)) return
      controller.machine.shownToModel = policy.system(controller.task)
      system.push(controller.machine.shownToModel)
    },

    async "experimental.chat.messages.transform"(_, { messages }) {
      const text = controllers.get(messages.at(-1)?.info.sessionID ?? "")?.midTurnWrapUp()
      const info = text && messages.findLast(({ info }) => info.role === "user")?.info
      if (!text || !info) return
      const ids = { id: newID("prt"), sessionID: info.sessionID, messageID: `${info.id}-wrap-up` }
      messages.push({
        info: { ...info, id: ids.messageID },
        parts: [{ ...ids, type: "text", text, metadata: writtenBy("perks") }],
      })
    },

    async "experimental.session.compacting"({ sessionID }, { context }) {
      const controller = controllers.get(sessionID)
      if (!controller) return
      controller.compacting = true
      context.push(policy.keep(controller.task))
    },

    // The host's own "continue" message would lose the variant and an override, and says nothing of the task.
    async "experimental.compaction.autocontinue"({ sessionID, overflow }, output) {
      const controller = controllers.get(sessionID)
      if (!controller || overflow || !output.enabled) return
      await controller.addPrompt({ status: "Going on after the compaction", prompt: policy.reminder(controller.task) })
      output.enabled = false
    },
  }
}
