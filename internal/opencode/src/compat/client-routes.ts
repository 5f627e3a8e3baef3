// OpenCode 1's routes, answered from OpenCode 2's plugin context.

import { setTimeout as sleep } from "node:timers/promises"
import type { Config } from "@agent-perks/core"
import type { Part } from "@opencode-ai/sdk"
import type { PermissionRule } from "../permissions.ts"
import type { NewMessage, OpenCode, Severity, StoredMessage } from "../types.ts"
import type { Bridge } from "../v2/bridge.ts"
import type { HostModelInfo, HostSession } from "../v2/host.ts"
import { ourName } from "../v2/names.ts"
import { NO_SELECTION, userInfo } from "../v2/parts.ts"
import { rulesOf } from "../v2/permissions.ts"

const SETUP_WAIT_MS = 5000

/** The fields of all the bodies that are read. Each route takes only some of them. */
interface Body extends NewMessage {
  level: Severity
  service: string
  message: string
  title?: string
  parentID?: string
  noReply?: boolean
  system?: string
  tools?: Record<string, boolean>
  permission?: PermissionRule[]
  command: string
  arguments?: string
  response?: string
  reply?: string
}

/** `ids` are those in the path, in order. */
export type Route = (ids: [string, string], body: Body, query: URLSearchParams) => unknown

function shownModel({ id, providerID, name = id, limit, cost, capabilities, variants = [] }: HostModelInfo): object {
  const flags = (kinds: string[] = []): object => Object.fromEntries(kinds.map((kind) => [kind, true]))
  const { input, output, tools } = capabilities ?? {}
  return {
    ...{ id, providerID, name, limit, cost: cost?.[0], modalities: { input, output } },
    capabilities: { toolcall: tools, input: flags(input), output: flags(output) },
    variants: Object.fromEntries(variants.map(({ id, settings = {} }) => [id, settings])),
  }
}

function listRoutes({ ctx, directory }: Bridge, opencode: OpenCode, config: () => Config): Record<string, Route> {
  /** OpenCode's lists are empty until all plugins have been set up, and a plugin may ask while it starts. */
  const afterSetup = (list: () => Promise<unknown>) => async () => {
    const deadline = performance.now() + SETUP_WAIT_MS
    while ((await ctx.plugin.list()).data.length === 0 && performance.now() < deadline) await sleep(20)
    return list()
  }
  async function providers(): Promise<object> {
    const byProvider = Map.groupBy((await ctx.model.list()).data, ({ providerID }) => providerID)
    const all = [...byProvider].map(([id, models]) => ({
      ...{ id, name: id, env: [], options: {} },
      models: Object.fromEntries(models.map((model) => [model.id, shownModel(model)])),
    }))
    const first = Object.fromEntries([...byProvider].map(([id, [model]]) => [id, model?.id]))
    return { all, providers: all, default: first, connected: [...byProvider.keys()] }
  }
  const { id, directory: worktree } = ctx.location.project
  return {
    "GET /global/health": () => ({ healthy: true, version: ctx.app.version }),
    "GET /config": config,
    "GET /path": () => ({ directory, worktree }),
    "GET /project/current": () => ({ id, worktree }),
    "GET /provider": afterSetup(providers),
    "GET /config/providers": afterSetup(providers),
    "GET /agent": afterSetup(opencode.agents),
    "GET /command": afterSetup(async () => (await ctx.command.list()).data),
    "GET /skill": afterSetup(opencode.skills),
    "GET /experimental/tool/ids": afterSetup(async () => (await ctx.tool.list()).map(({ id }) => ourName(id))),
  }
}

function sessionRoutes(bridge: Bridge, opencode: OpenCode): Record<string, Route> {
  const { ctx, directory } = bridge
  const shown = (session: HostSession): object => ({ title: "", ...session, directory })
  const session = async (sessionID: string): Promise<object> => {
    await opencode.session(sessionID)
    return shown(await ctx.session.get({ sessionID }))
  }
  const sessions = async (parentID?: string): Promise<object[]> =>
    (await ctx.session.list(parentID ? { parentID } : {})).data.map(shown)
  const lastMessage = async (id: string): Promise<unknown> => (await opencode.history(id)).at(-1)

  /** Applies the fields of a prompt that OpenCode 2's prompts lack. `tools` can only take tools away. */
  async function prepare(id: string, { tools, system }: Body): Promise<void> {
    if (system) bridge.systems.set(id, system)
    else bridge.systems.delete(id)
    if (!tools) return
    const held = new Set((await opencode.session(id)).permission?.map((rule) => JSON.stringify(rule)))
    await opencode.addRules(
      id,
      rulesOf({ tools }).filter((rule) => !held.has(JSON.stringify(rule))),
    )
  }

  async function addMessage(sessionID: string, body: Body): Promise<StoredMessage> {
    const parts = body.parts as Part[]
    const arriving = bridge.arriving.get(sessionID)
    const texts = parts.filter((part) => part.type === "text")
    const isText = texts.length === parts.length
    if (isText && texts.every(({ ignored }) => ignored))
      await opencode.postNote(sessionID, texts.map(({ text }) => text).join("\n"), NO_SELECTION)
    // In OpenCode 1, what a `chat.message` hook posts comes after the prompt that it is handling.
    else if (isText && arriving) arriving.push(...parts)
    else return opencode.addMessage(sessionID, body)
    return { info: userInfo({ sessionID, messageID: "" }, NO_SELECTION), parts }
  }

  const post =
    (send: (id: string, body: Body) => Promise<unknown>): Route =>
    async ([id], body) => {
      if (!body.noReply || body.tools || body.system) await prepare(id, body)
      return (body.noReply ? addMessage : send)(id, body)
    }
  const answer = (id: string, { response, reply = response, message }: Body): Promise<void> =>
    opencode.answerPermission(id, reply === "once" || reply === "always" ? "once" : "reject", message)

  return {
    "GET /session": () => sessions(),
    "POST /session": async (_, { title, parentID, permission }) =>
      session((await opencode.createSession({ title, parentID, permission })).id),
    "GET /session/status": async () =>
      Object.fromEntries((await opencode.busySessions()).map((id) => [id, { type: "busy" }])),
    "GET /session/:id": ([id]) => session(id),
    async "PATCH /session/:id"([sessionID], { title, permission }) {
      if (title) await ctx.session.update({ sessionID, title })
      if (permission) await opencode.addRules(sessionID, permission)
      return session(sessionID)
    },
    "PUT /auth/:id": ([provider], login) => opencode.saveLogin(decodeURIComponent(provider), login as never),
    "DELETE /session/:id": ([sessionID]) => ctx.session.remove({ sessionID }),
    "GET /session/:id/children": ([id]) => sessions(id),
    "GET /session/:id/message": async ([id], _, query) =>
      (await opencode.history(id)).slice(-Number(query.get("limit"))),
    "GET /session/:id/message/:id": ([id, messageID]) => opencode.message(id, messageID),
    // OpenCode 2 has no list of things to do.
    "GET /session/:id/todo": () => [],
    "POST /session/:id/abort": ([id]) => opencode.abort(id),
    "POST /session/:id/summarize": ([sessionID], model) => opencode.compact(sessionID, model as never),
    "POST /session/:id/prompt_async": post(opencode.startTurn),
    "POST /session/:id/message": post((id, body) => opencode.prompt(id, body).then(() => lastMessage(id))),
    async "POST /session/:id/command"([id], { command: name, arguments: args = "", agent, model }) {
      await opencode.runCommand(id, { name, args, agent, model: model as string | undefined })
      return lastMessage(id)
    },
    "POST /session/:id/permissions/:id": ([, id], body) => answer(id, body),
    "POST /permission/:id/reply": ([id], body) => answer(id, body),
  }
}

export function routesOf(bridge: Bridge, opencode: OpenCode, config: () => Config): Map<string, Route> {
  const routes: Record<string, Route> = {
    "POST /log": (_, { level, service, message }) => opencode.log(level, `${service}: ${message}`),
    "POST /tui/show-toast": (_, { title, message, variant }) =>
      opencode.notifyUser(variant === "error" ? "error" : "info", title ? `${title}: ${message}` : message),
    ...listRoutes(bridge, opencode, config),
    ...sessionRoutes(bridge, opencode),
  }
  return new Map(Object.entries(routes))
}
