import { isDeepStrictEqual } from "node:util"
import type { Hooks } from "@agent-perks/core"
import {
  AGENTS,
  appendToSystem,
  authorOf,
  commandOf,
  isNote,
  isTitlePrompt,
  newID,
  type OpenCode,
  type StoredMessage,
  selectionOf,
  sessionOf,
  writtenBy,
} from "@agent-perks/opencode"
import type { Clock } from "./clock.ts"
import type { SessionController } from "./controller.ts"
import { StallDetector } from "./stall-detector.ts"
import type { TaskPolicy } from "./task.ts"

/** Adds a prompt of ours to one request. It is not stored. */
function insertPrompt(messages: StoredMessage[], index: number, name: string, text: string): void {
  const info = messages.findLast(({ info }) => info.role === "user")?.info
  if (!info) return
  const ids = { id: newID("prt"), sessionID: info.sessionID, messageID: `${info.id}-${name}` }
  messages.splice(index, 0, {
    info: { ...info, id: ids.messageID },
    parts: [{ ...ids, type: "text", text, metadata: writtenBy("perks") }],
  })
}

/**
 * A host may go on from a summary with no new prompt, and the summary may have lost the task's instructions. So they are
 * repeated, at the same place in each later request, which keeps the provider's cache valid.
 */
function remindAfterCompaction<State>(controller: SessionController<State>, messages: StoredMessage[]): void {
  const [reminder, last] = [controller.afterCompaction, messages.at(-1)]
  if (!reminder || !last || controller.compacting) return
  if (!reminder.after && last.parts.some((part) => part.type === "text" && part.text.endsWith(reminder.text))) {
    controller.afterCompaction = undefined
    return
  }
  reminder.after ??= last.info.id
  const index = messages.findLastIndex(({ info }) => info.id === reminder.after)
  if (index >= 0) insertPrompt(messages, index + 1, "reminder", reminder.text)
}

/**
 * Hands each hook and event to the controller of its session. A session that is not driven costs one lookup.
 * `strandedPrompts` holds the sessions whose task stopped while a prompt of ours was on its way.
 */
export function controllerHooks<State>(
  opencode: OpenCode,
  policy: TaskPolicy<State>,
  controllers: Map<string, SessionController<State>>,
  strandedPrompts: Set<string>,
  clock: Clock,
): Hooks {
  // A subagent is never driven, but what it spends counts against its parent's limits.
  const subagents = new Map<string, { controller: SessionController<State>; stalls: StallDetector }>()
  const controllerAbove = (sessionID = ""): SessionController<State> | undefined =>
    controllers.get(sessionID) ?? subagents.get(sessionID)?.controller

  return {
    async event({ event }) {
      if (controllers.size === 0) return subagents.clear()
      const sessionID = sessionOf(event) ?? ""
      if (event.type === "session.created" || event.type === "session.updated") {
        const controller = controllerAbove(event.properties.info.parentID)
        if (controller && controller !== controllerAbove(sessionID))
          subagents.set(sessionID, { controller, stalls: new StallDetector() })
      }
      controllers.get(sessionID)?.onEvent(event)
      const subagent = subagents.get(sessionID)
      subagent?.controller.machine.meter.countCall(event)
      subagent?.stalls.onEvent(event, clock.now())
      if (event.type === "session.status" || event.type === "session.idle" || event.type === "session.deleted") {
        const busy = event.type === "session.status" && event.properties.status.type !== "idle"
        subagent?.controller.feed({ type: "subagent", sessionID, busy })
      }
    },

    async "chat.message"({ sessionID, agent, model }, { message, parts }) {
      if (isNote(parts)) return
      const ours =
        commandOf(parts)?.name === policy.kind ||
        parts.every((part) => part.type === "text" && authorOf(part) === "perks")
      if (!ours) strandedPrompts.delete(sessionID)
      const controller = controllers.get(sessionID)
      controller?.feed({ type: "message", author: ours ? "perks" : "user" })
      // A prompt that follows a compaction takes the reminder's place.
      if (controller && !controller.afterCompaction?.after) controller.afterCompaction = undefined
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
      await controller.admit(sessionID, subagents.get(sessionID)?.stalls)
    },

    async "experimental.chat.system.transform"({ sessionID = "" }, { system }) {
      const controller = controllers.get(sessionID)
      // The task's block tells the model to end with a marker, which a title or a summary must not do.
      if (!controller || controller.compacting || isTitlePrompt(system)) return
      controller.machine.shownToModel = policy.system(controller.task)
      appendToSystem(system, controller.machine.shownToModel)
    },

    async "experimental.chat.messages.transform"(_, { messages }) {
      const controller = controllers.get(messages.at(-1)?.info.sessionID ?? "")
      if (!controller) return
      remindAfterCompaction(controller, messages)
      const text = controller.midTurnWrapUp()
      if (text) insertPrompt(messages, messages.length, "wrap-up", text)
    },

    async "tool.execute.after"({ sessionID }) {
      await controllers.get(sessionID)?.compactIfLarge()
    },

    async "experimental.session.compacting"({ sessionID }, { context }) {
      const controller = controllers.get(sessionID)
      if (!controller) return
      controller.compacting = true
      controller.afterCompaction = { text: policy.reminder(controller.task) }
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
