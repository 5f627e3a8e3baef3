import type { Event } from "@agent-perks/core"
import { type AgentSelection, hasPrice } from "../agents.ts"
import { sessionOf } from "../events.ts"
import type { Api, NewMessage, PromptResult, SessionInfo, StoredMessage } from "../types.ts"
import type { Bridge } from "./bridge.ts"
import { recentHistory } from "./history.ts"
import type { HostModel, HostSession } from "./host.ts"
import { hostRules, ourRules, ourSelection } from "./names.ts"
import { NO_SELECTION, packFiles, packParts, unpackParts, userInfo } from "./parts.ts"
import { rulesOfAgent } from "./permissions.ts"
import { isOurCommand, runSessions } from "./shared.ts"
import { plainCommands } from "./templates.ts"

function sessionInfo({ id, parentID, agent, permissions, location }: HostSession): SessionInfo {
  return { id, parentID, agent, permission: ourRules(permissions), directory: location?.directory }
}

/** Who answers a session's next prompt. A session names its agent and model only once somebody has chosen them. */
export async function currentSelection({ ctx }: Bridge, sessionID: string): Promise<AgentSelection> {
  const session = await ctx.session.get({ sessionID })
  if (session.agent && session.model) return ourSelection(session.agent, session.model)
  const agents = (await ctx.agent.list()).data
  const agent = agents.find(({ id, mode, hidden }) =>
    session.agent ? id === session.agent : mode !== "subagent" && !hidden,
  )
  const model = session.model ?? agent?.model ?? (await ctx.model.default()).data ?? { id: "", providerID: "" }
  return ourSelection(session.agent ?? agent?.id ?? "", model)
}

/** A prompt cannot name its agent and model in OpenCode 2. They are set on the session, and stay. */
export async function select(
  bridge: Bridge,
  sessionID: string,
  { agent, model, variant }: Partial<AgentSelection>,
): Promise<void> {
  if (!agent && !model?.modelID) return
  const now = await currentSelection(bridge, sessionID)
  if (agent && agent !== now.agent) await bridge.ctx.session.switchAgent({ sessionID, agent })
  const same =
    model?.providerID === now.model.providerID && model.modelID === now.model.modelID && variant === now.variant
  if (!model?.modelID || same) return
  const chosen: HostModel = { id: model.modelID, providerID: model.providerID, ...(variant && { variant }) }
  await bridge.ctx.session.switchModel({ sessionID, model: chosen })
}

/** Runs `send`. If one of our commands refused its prompt in order to answer by itself, this returns that answer. */
export async function answerTo(
  { shared }: Bridge,
  sessionID: string,
  send: () => Promise<unknown>,
): Promise<PromptResult["commandAnswer"]> {
  shared.answers.delete(sessionID)
  try {
    await send()
    return undefined
  } catch (error) {
    if (!shared.answers.has(sessionID)) throw error
    return shared.answers.get(sessionID)
  }
}

export function createApi(bridge: Bridge): Api {
  const { ctx, translator, directory } = bridge

  /** Gives OpenCode's error the status by which `isNotFound` knows it. */
  const session = (sessionID: string): Promise<HostSession> =>
    ctx.session.get({ sessionID }).catch((error) => {
      if (error?._tag !== "Session.NotFoundError") throw error
      throw Object.assign(new Error(`Session not found: ${sessionID}`), { status: 404 })
    })

  /** Any other session may be in the user's own checkout, or at work in the background service. */
  async function refuseForeign(sessionID: string): Promise<void> {
    if (!bridge.isPrivate || runSessions.has(sessionID)) return
    const { parentID } = await session(sessionID)
    if (!parentID) throw new Error("On OpenCode 2, a run can work only in its own sessions.")
    await refuseForeign(parentID)
  }

  async function send(sessionID: string, message: NewMessage, resume: boolean): Promise<StoredMessage> {
    await select(bridge, sessionID, message)
    const { text, metadata } = packParts(message.parts)
    const { id } = await ctx.session.prompt({ sessionID, text, metadata, resume, files: packFiles(message.parts) })
    const ids = { sessionID, messageID: id }
    return { info: userInfo(ids, { ...NO_SELECTION, ...message }), parts: unpackParts(ids, text, metadata) }
  }

  /** OpenCode's own `wait` can return before the turn's last event, and while background work is still running. */
  async function turn(sessionID: string, start: () => Promise<unknown>): Promise<PromptResult> {
    await refuseForeign(sessionID)
    const ended = Promise.withResolvers<PromptResult>()
    let error: unknown
    function watch(event: Event): void {
      if (sessionOf(event) !== sessionID) return
      if (event.type === "session.error") error = event.properties.error
      if (event.type === "session.idle") ended.resolve({ error })
    }
    translator.own.add(sessionID)
    bridge.events.on("event", watch)
    try {
      const commandAnswer = await answerTo(bridge, sessionID, start)
      return commandAnswer ? { commandAnswer } : await ended.promise
    } finally {
      bridge.events.off("event", watch)
    }
  }

  return {
    version: async () => ctx.app.version,
    session: async (id) => sessionInfo(await session(id)),
    async createSession({ title, parentID, permission }) {
      const fields = { ...(title && { title }), permissions: hostRules(permission) }
      const created = await ctx.session.create({
        ...fields,
        ...(parentID ? { parentID } : { location: { directory } }),
      })
      if (bridge.isPrivate && !parentID) runSessions.add(created.id)
      return sessionInfo(created)
    },
    async addRules(sessionID, rules) {
      const { permissions = [] } = await session(sessionID)
      await ctx.session.update({ sessionID, permissions: [...permissions, ...hostRules(rules)] })
    },
    busySessions: async () => [...translator.working.keys()],
    async message(sessionID, messageID) {
      const found = (await recentHistory(bridge, sessionID)).find(({ info }) => info.id === messageID)
      if (!found) throw new Error(`Message not found: ${messageID}`)
      return found
    },
    prompt: (id, message) => turn(id, () => send(id, message, true)),
    async startTurn(id, message) {
      await refuseForeign(id)
      await send(id, message, true)
    },
    addMessage: (id, message) => send(id, message, false),
    runCommand: (sessionID, { name, args, agent, model }) =>
      turn(sessionID, async () => {
        const [providerID = "", ...rest] = model?.split("/") ?? []
        await select(bridge, sessionID, { agent, model: { providerID, modelID: rest.join("/") } })
        await ctx.session.command({ sessionID, name, text: args })
      }),
    async compact(sessionID) {
      await refuseForeign(sessionID)
      await ctx.session.compact({ sessionID })
    },
    abort: async (sessionID) => void (await ctx.session.interrupt({ sessionID })),
    async answerPermission(id, decision, message) {
      const open = [...translator.prompts].find(([requestID, { ourID }]) => id === requestID || id === ourID)
      if (!open) throw new Error(`Permission request not found: ${id}`)
      const [requestID, { sessionID }] = open
      await ctx.permission.reply({ sessionID, requestID, decision, ...(message && { message }) })
    },
    dismissQuestion: () => Promise.reject(new Error("A plugin cannot answer a question in OpenCode 2.")),
    async agents() {
      return (await ctx.agent.list()).data.map(({ id, model, permissions, ...agent }) => ({
        ...agent,
        ...(model && ourSelection(id, model)),
        name: id,
        permission: ourRules(permissions),
        pluginRules: [...bridge.shared.adapters].flatMap(({ changes }) => rulesOfAgent(changes(), id)),
      }))
    },
    models: async () => (await ctx.model.list()).data.map(({ providerID, id }) => `${providerID}/${id}`),
    unpricedModels: async () =>
      (await ctx.model.list()).data.flatMap(({ providerID, id, cost }) =>
        cost?.some(hasPrice) ? [] : `${providerID}/${id}`,
      ),
    skills: async () =>
      (await ctx.skill.list()).data.map(({ id, description, content, path }) => ({
        name: id,
        description,
        content,
        location: path,
      })),
    async commands() {
      const plain = plainCommands(directory)
      return (await ctx.command.list()).data.map(({ name, description }) => {
        const isOurs = isOurCommand(bridge.shared, { name, description })
        return { name, isOurs, runsShell: !isOurs && !plain.has(name) }
      })
    },
  }
}
