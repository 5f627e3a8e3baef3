import { authorOf, type BuiltinContext, board } from "@agent-perks/builtin"
import type { HookOutput, Hooks } from "@agent-perks/core"
import { atRest, atWork, leave, type Seat } from "./conversation.ts"
import { routed } from "./flow.ts"
import { messageSource } from "./source.ts"
import type { HookContext, Messages } from "./types.ts"

type Posted = HookOutput<"chat.message">
type TextPart = Extract<Posted["parts"][number], { type: "text" }>

/** A driver gives a session up with no event, so a session that is idle but driven is looked at again. */
const RECHECK_MS = 200

/** The parts that someone sent, without attachments, notices, and what we wrote to keep a session going. */
function sentParts({ parts }: Posted, underWay: boolean): TextPart[] {
  const texts = parts.filter((part): part is TextPart => part.type === "text" && !part.synthetic && !part.ignored)
  // Outside text alone is a webhook's payload when it opens a conversation, and a gate's output when it continues one.
  if (underWay && !texts.some((part) => authorOf(part) === "user")) return []
  return texts.filter((part) => authorOf(part) !== "perks")
}

/** Turns what happens in OpenCode's sessions into the message flow. */
export function followSessions(
  messages: Messages,
  { client, directory, config }: BuiltinContext,
): Required<Pick<Hooks, "chat.message" | "chat.params" | "experimental.text.complete" | "event" | "dispose">> {
  const { emit } = messages
  const { drivers } = board(directory)
  const seats = new Map<string, Seat>()
  const rechecks = new Map<string, NodeJS.Timeout>()

  const contextOf = (messageId: string, originalMessage = ""): HookContext => ({
    ...messageSource(config.env),
    messageId,
    originalMessage,
  })

  function stopRechecking(sessionID: string): void {
    clearTimeout(rechecks.get(sessionID))
    rechecks.delete(sessionID)
  }

  function close(sessionID: string): void {
    const seat = seats.get(sessionID)
    stopRechecking(sessionID)
    seats.delete(sessionID)
    if (seat) leave(emit, seat)
  }

  function onIdle(sessionID: string): void {
    const seat = seats.get(sessionID)
    if (!seat || !drivers.has(sessionID)) {
      close(sessionID)
      return
    }
    atRest(emit, seat)
    stopRechecking(sessionID)
    rechecks.set(sessionID, setTimeout(onIdle, RECHECK_MS, sessionID).unref())
  }

  async function seatOf(sessionID: string, messageId: string): Promise<Seat> {
    if (rechecks.has(sessionID) && !drivers.has(sessionID)) close(sessionID)
    stopRechecking(sessionID)
    const known = seats.get(sessionID)
    if (known) return known
    const parentID = (await client.session.get({ path: { id: sessionID } })).data?.parentID
    const parent = parentID ? seats.get(parentID) : undefined
    const conversation = parent?.conversation ?? { id: sessionID, context: contextOf(messageId), steps: 0 }
    const seat = seats.get(sessionID) ?? { conversation, parent }
    seats.set(sessionID, seat)
    return seat
  }

  return {
    async "chat.message"({ sessionID }, posted) {
      const parts = sentParts(posted, drivers.has(sessionID) || seats.get(sessionID)?.step !== undefined)
      if (parts.length === 0) return
      const { id: messageId, agent, model } = posted.message
      const seat = await seatOf(sessionID, messageId)
      if (seat.parent) return

      const message = parts.map(({ text }) => text).join("\n\n")
      const context = contextOf(messageId, message)
      seat.conversation.context = context
      // An agent that the user picks is no handoff.
      seat.agent = undefined
      emit("message_received", { channel: context.channel, sender: context.sender, message, messageId })
      emit("message_enqueued", { messageId, agent })
      const isTeamRouted = seat.conversation.team !== undefined
      emit("agent_routed", routed({ id: agent, provider: model.providerID, model: model.modelID, isTeamRouted }))
      for (const part of parts) part.text = (await messages.transformIncoming(part.text, context)).text
    },

    async "chat.params"({ sessionID, agent, message }) {
      if (agent === "title") return
      const seat = await seatOf(sessionID, message.id)
      seat.summarising = agent === "compaction"
      if (!seat.summarising) atWork(emit, seat, agent, drivers.get(seat.conversation.id) ?? "subagents")
    },

    async "experimental.text.complete"({ sessionID }, output) {
      const seat = seats.get(sessionID)
      if (!seat?.step || seat.summarising || output.text.trim() === "") return
      const { agent, texts } = seat.step
      texts.push(output.text)
      if (seat.parent) return
      output.text = (await messages.transformOutgoing(output.text, seat.conversation.context)).text
      seat.reply ??= { agent, texts: [] }
      seat.reply.agent = agent
      seat.reply.texts.push(output.text)
    },

    async event({ event }) {
      if (event.type === "session.idle") onIdle(event.properties.sessionID)
      if (event.type === "session.deleted") close(event.properties.info.id)
    },

    async dispose() {
      for (const sessionID of [...seats.keys()].reverse()) close(sessionID)
    },
  }
}
