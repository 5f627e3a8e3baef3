import type { Agent, EventFields, Incoming, Invoke, Messages, Transformed } from "./types.ts"

export function routed(agent: Agent): EventFields["agent_routed"] {
  const { id, name = id, provider = "", model = "", isTeamRouted = false } = agent
  return { agentId: id, agentName: name, provider, model, isTeamRouted }
}

export function response(text: string): { responseLength: number; responseText: string } {
  return { responseLength: text.length, responseText: text }
}

/** The guide's message flow, top to bottom. */
export async function handleMessage(
  messages: Omit<Messages, "handle">,
  { channel, sender, message, messageId = crypto.randomUUID(), agent = { id: "default" } }: Incoming,
  invoke: Invoke,
): Promise<Transformed> {
  if (typeof message !== "string") throw new TypeError(`message must be a string, not ${typeof message}`)
  const context = { channel, sender, messageId, originalMessage: message }
  const route = routed(agent)
  const { agentId, agentName } = route

  messages.emit("message_received", { channel, sender, message, messageId })
  messages.emit("agent_routed", route)
  const { text, metadata } = await messages.transformIncoming(message, context)
  messages.emit("chain_step_start", { agentId, agentName, fromAgent: null })
  const reply = await invoke(text, { ...context, metadata })
  if (typeof reply !== "string") throw new TypeError(`The agent must give a string, not ${typeof reply}`)
  messages.emit("chain_step_done", { agentId, agentName, ...response(reply) })
  const outgoing = await messages.transformOutgoing(reply, context)
  messages.emit("response_ready", { channel, sender, agentId, messageId, ...response(outgoing.text) })
  return outgoing
}
