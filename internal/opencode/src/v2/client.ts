// The `client` of a plugin for OpenCode 1. OpenCode 2 gives plugins no server address, so the usual calls are answered here.

import type { Client, Config } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import { createOpencodeClient } from "@opencode-ai/sdk/client"
import { ADAPTED } from "../connect.ts"
import { isNotFound } from "../events.ts"
import type { NewMessage, OpenCode, Severity } from "../types.ts"
import type { Bridge } from "./bridge.ts"
import { withoutHolder } from "./events.ts"
import type { HostSession } from "./host.ts"
import { ourName } from "./names.ts"
import { NO_SELECTION } from "./parts.ts"

/** The fields of all the bodies that are read. Each route takes only some of them. */
interface Body extends NewMessage {
  level: Severity
  service: string
  message: string
  title?: string
  variant?: string
  parentID?: string
  noReply?: boolean
}

type Route = (sessionID: string, body: Body) => unknown

function routesOf(bridge: Bridge, opencode: OpenCode, config: () => Config): Map<string, Route> {
  const { ctx, directory } = bridge
  const shown = (session: HostSession): object => ({ title: "", ...withoutHolder(session), directory })
  const session = async (sessionID: string): Promise<object> => {
    await opencode.session(sessionID)
    return shown(await ctx.session.get({ sessionID }))
  }
  const sessions = async (parentID?: string): Promise<object[]> =>
    (await ctx.session.list(parentID ? { parentID } : {})).data.map(shown)
  const post: Route = async (id, { parts, agent, model, noReply }) => {
    const texts = parts as { text?: string; ignored?: boolean }[]
    if (noReply && texts.every(({ ignored }) => ignored))
      return opencode.postNote(id, texts.map(({ text }) => text).join("\n"), NO_SELECTION)
    return (noReply ? opencode.addMessage : opencode.startTurn)(id, { parts, agent, model })
  }
  const routes: Record<string, Route> = {
    "POST /log": (_, { level, service, message }) => opencode.log(level, `${service}: ${message}`),
    "POST /tui/show-toast": (_, { title, message, variant }) =>
      opencode.notifyUser(variant === "error" ? "error" : "info", title ? `${title}: ${message}` : message),
    "GET /config": config,
    "GET /path": () => ({ directory, worktree: ctx.location.project.directory }),
    "GET /agent": opencode.agents,
    "GET /command": opencode.commands,
    "GET /experimental/tool/ids": async () => (await ctx.tool.list()).map(({ id }) => ourName(id)),
    "GET /session": () => sessions(),
    "POST /session": async (_, { title, parentID }) => session((await opencode.createSession({ title, parentID })).id),
    "GET /session/status": async () =>
      Object.fromEntries((await opencode.busySessions()).map((id) => [id, { type: "busy" }])),
    "GET /session/:id": session,
    "PATCH /session/:id": (sessionID, { title }) =>
      ctx.session.update({ sessionID, title }).then(() => session(sessionID)),
    "DELETE /session/:id": (sessionID) => ctx.session.remove({ sessionID }),
    "GET /session/:id/children": sessions,
    "GET /session/:id/message": opencode.history,
    "GET /session/:id/todo": () => [],
    "POST /session/:id/abort": opencode.abort,
    "POST /session/:id/summarize": (sessionID) => ctx.session.compact({ sessionID }),
    "POST /session/:id/prompt_async": post,
    async "POST /session/:id/message"(id, body) {
      if (body.noReply) return post(id, body)
      await opencode.prompt(id, body)
      return (await opencode.history(id)).at(-1)
    },
  }
  return new Map(Object.entries(routes))
}

export function createClient(bridge: Bridge, opencode: OpenCode, config: () => Config): Client {
  const routes = routesOf(bridge, opencode, config)
  async function answer(request: Request): Promise<Response> {
    const { pathname } = new URL(request.url)
    const [sessionID = ""] = /(?<=^\/session\/)ses\w+/.exec(pathname) ?? []
    const name = `${request.method} ${sessionID ? pathname.replace(sessionID, ":id") : pathname}`
    const route = routes.get(name)
    if (!route) {
      const message = `A plugin called ${name}, which Perks cannot offer on OpenCode 2.`
      opencode.log("warn", message)
      return Response.json({ message }, { status: 501 })
    }
    try {
      return Response.json((await route(sessionID, JSON.parse((await request.text()) || "{}"))) ?? true)
    } catch (error) {
      return Response.json({ message: messageOf(error) }, { status: isNotFound(error) ? 404 : 500 })
    }
  }
  return Object.assign(createOpencodeClient({ baseUrl: "http://opencode.invalid", fetch: answer }), {
    [ADAPTED]: opencode,
  })
}
