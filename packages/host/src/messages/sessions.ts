import type { BuiltinContext } from "@agent-perks/builtin"
import type { HookOutput, Hooks } from "@agent-perks/core"
import { AGENTS, authorOf } from "@agent-perks/opencode"
import { endSession, finishReply, type SessionState, startStep } from "./conversation.ts"
import { routed } from "./flow.ts"
import type { HookContext, Messages } from "./types.ts"

type Posted = HookOutput<"chat.message">
type TextPart = Extract<Posted["parts"][number], { type: "text" }>

/** No event says when a goal or loop releases a session, so one that is idle but still driven is polled. */
const RECHECK_MS = 200

/** The parts that someone sent, without attachments, notices, and what we wrote to keep a session going. */
function sentParts({ parts }: Posted, underWay: boolean): TextPart[] {
  const texts = parts.filter((part): part is TextPart => part.type === "text" && !part.synthetic && !part.ignored)
  // Outside text alone is a webhook's payload when it opens a conversation, and a gate's output when it continues one.
  if (underWay && !texts.some((part) => authorOf(part) === "user")) return []
  return texts.filter((part) => authorOf(part) !== "perks")
}

/** The `channel` and `sender` of messages in this host. */
export function messageSource({ run: { starter }, config: { env }, opencode }: BuiltinContext): {
  channel: string
  sender: string
} {
  if (starter?.kind === "job") return { channel: "scheduler", sender: starter.name }
  if (starter?.kind === "route") return { channel: "gateway", sender: starter.name }
  return { channel: starter ? "run" : opencode.frontend, sender: env.USER || env.USERNAME || env.LOGNAME || "user" }
}

/** Turns what happens in OpenCode's sessions into the message flow. */
export function followSessions(
  messages: Messages,
  context: BuiltinContext,
): Required<Pick<Hooks, "chat.message" | "chat.params" | "experimental.text.complete" | "event" | "dispose">> {
  const { emit } = messages
  const { drivers } = context.registry
  const sessions = new Map<string, SessionState>()
  const rechecks = new Map<string, NodeJS.Timeout>()

  const contextOf = (messageId: string, originalMessage = ""): HookContext => ({
    ...messageSource(context),
    messageId,
    originalMessage,
  })

  function stopRechecking(sessionID: string): void {
    clearTimeout(rechecks.get(sessionID))
    rechecks.delete(sessionID)
  }

  function close(sessionID: string): void {
    const session = sessions.get(sessionID)
    stopRechecking(sessionID)
    sessions.delete(sessionID)
    if (session) endSession(emit, session)
  }

  function onIdle(sessionID: string): void {
    const session = sessions.get(sessionID)
    if (!session || !drivers.has(sessionID)) {
      close(sessionID)
      return
    }
    finishReply(emit, session)
    stopRechecking(sessionID)
    rechecks.set(sessionID, setTimeout(onIdle, RECHECK_MS, sessionID).unref())
  }

  async function stateOf(sessionID: string, messageId: string): Promise<SessionState> {
    if (rechecks.has(sessionID) && !drivers.has(sessionID)) close(sessionID)
    stopRechecking(sessionID)
    const known = sessions.get(sessionID)
    if (known) return known
    const parentID = await context.opencode.parentOf(sessionID)
    const parent = parentID ? sessions.get(parentID) : undefined
    const conversation = parent?.conversation ?? { id: sessionID, context: contextOf(messageId), steps: 0 }
    const session = sessions.get(sessionID) ?? { conversation, parent }
    sessions.set(sessionID, session)
    return session
  }

  return {
    async "chat.message"({ sessionID }, posted) {
      const parts = sentParts(posted, drivers.has(sessionID) || sessions.get(sessionID)?.step !== undefined)
      if (parts.length === 0) return
      const { id: messageId, agent, model } = posted.message
      const session = await stateOf(sessionID, messageId)
      if (session.parent) return

      const message = parts.map(({ text }) => text).join("\n\n")
      const source = contextOf(messageId, message)
      session.conversation.context = source
      // When the user picks another agent, that is not a handoff.
      session.agent = undefined
      emit("message_received", { channel: source.channel, sender: source.sender, message, messageId })
      emit("message_enqueued", { messageId, agent })
      const isTeamRouted = session.conversation.team !== undefined
      emit("agent_routed", routed({ id: agent, provider: model.providerID, model: model.modelID, isTeamRouted }))
      for (const part of parts) part.text = (await messages.transformIncoming(part.text, source)).text
    },

    async "chat.params"({ sessionID, agent, message }) {
      if (agent === AGENTS.title) return
      const session = await stateOf(sessionID, message.id)
      session.summarising = agent === AGENTS.compaction
      if (!session.summarising) startStep(emit, session, agent, drivers.get(session.conversation.id) ?? "subagents")
    },

    async "experimental.text.complete"({ sessionID }, output) {
      const session = sessions.get(sessionID)
      if (!session?.step || session.summarising || output.text.trim() === "") return
      const { agent, texts } = session.step
      texts.push(output.text)
      if (session.parent) return
      output.text = (await messages.transformOutgoing(output.text, session.conversation.context)).text
      session.reply ??= { agent, texts: [] }
      session.reply.agent = agent
      session.reply.texts.push(output.text)
    },

    async event({ event }) {
      if (event.type === "session.idle") onIdle(event.properties.sessionID)
      if (event.type === "session.deleted") close(event.properties.info.id)
    },

    async dispose() {
      for (const sessionID of [...sessions.keys()].reverse()) close(sessionID)
    },
  }
}
