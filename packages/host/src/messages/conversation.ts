import { response } from "./flow.ts"
import type { HookContext, Messages } from "./types.ts"

/** All that follows from a user's message, subagents and continuations included. */
interface Conversation {
  /** The id of the user's session, which is also the team's. */
  id: string
  context: HookContext
  steps: number
  team?: Set<string>
}

/** One session's part in a conversation. A subagent's has a `parent`. */
export interface SessionState {
  conversation: Conversation
  parent?: SessionState
  /** The agent that spoke last since the user did. */
  agent?: string
  /** The agent that is working, and its own words so far. */
  step?: { agent: string; texts: string[] }
  /** What the user has been shown since the session was last idle. */
  reply?: { agent: string; texts: string[] }
  /** Whether the model is writing a compaction's summary. */
  summarising?: boolean
}

type Emit = Messages["emit"]

const joined = (texts: string[]): ReturnType<typeof response> => response(texts.join("\n\n"))

function finishStep(emit: Emit, session: SessionState): void {
  if (!session.step) return
  const { agent, texts } = session.step
  session.step = undefined
  emit("chain_step_done", { agentId: agent, agentName: agent, ...joined(texts) })
}

function handOff(emit: Emit, conversation: Conversation, teamName: string, fromAgent: string, toAgent: string): void {
  const teamId = conversation.id
  if (!conversation.team) {
    conversation.team = new Set([fromAgent, toAgent])
    emit("team_chain_start", { teamId, teamName, agents: [...conversation.team], leader: fromAgent })
  }
  conversation.team.add(fromAgent).add(toAgent)
  emit("chain_handoff", { teamId, fromAgent, toAgent })
}

/** Notes that `agent` is calling the model. If it was not already working, that begins a step, and may be a handoff. */
export function startStep(emit: Emit, session: SessionState, agent: string, teamName: string): void {
  const previous = session.agent
  session.agent = agent
  if (session.step?.agent === agent) return
  finishStep(emit, session)
  const fromAgent = previous === agent ? undefined : (previous ?? session.parent?.step?.agent)
  if (fromAgent) handOff(emit, session.conversation, teamName, fromAgent, agent)
  session.step = { agent, texts: [] }
  session.conversation.steps++
  emit("chain_step_start", { agentId: agent, agentName: agent, fromAgent: fromAgent ?? null })
}

/** Ends the session's step and announces its reply, if it has either. */
export function finishReply(emit: Emit, session: SessionState): void {
  finishStep(emit, session)
  if (!session.reply) return
  const { agent, texts } = session.reply
  const { channel, sender, messageId } = session.conversation.context
  session.reply = undefined
  emit("response_ready", { channel, sender, agentId: agent, messageId, ...joined(texts) })
}

export function endSession(emit: Emit, session: SessionState): void {
  finishReply(emit, session)
  const { id, team, steps } = session.conversation
  if (team && !session.parent) emit("team_chain_end", { teamId: id, totalSteps: steps, agents: [...team] })
}
