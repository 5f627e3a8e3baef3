// The `client` of a plugin for OpenCode 1. OpenCode 2 gives plugins no server address, so the usual calls are answered here.

import type { Config, Hooks } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import { createOpencodeClient } from "@opencode-ai/sdk/client"
import { ADAPTED } from "../connect.ts"
import { isNotFound, sessionOf } from "../events.ts"
import { serveInFetch } from "../patches/plugin-servers.ts"
import { refuseRequests } from "../refuse.ts"
import type { OpenCode } from "../types.ts"
import type { Bridge } from "../v2/bridge.ts"
import { routesOf } from "./client-routes.ts"
import { type ConnectPlugin, type Gap, NAMED_CLIENT } from "./gaps.ts"

/** The calls with which a plugin may be taking something away from the agent: history, a server, a setting, or the turn. */
const GUARD_CALLS = [
  /^POST \/session\/:id\/revert$/,
  /^(PATCH|DELETE) \/session\/:id\/message\//,
  /^PATCH (\/global)?\/config$/,
  /^POST \/mcp\/.+\/disconnect$/,
  /^POST \/(instance|global)\/dispose$/,
]

const ID = /(?<=\/)(ses|msg|prt|per|que)_[^/]+|(?<=^\/auth\/)[^/]+/g
const EVERY_SESSION = ""

/** Returns what makes a client, and the hooks that its calls rely on, which must run before any plugin's. */
export function createClient(
  bridge: Bridge,
  opencode: OpenCode,
  config: () => Config,
): { clientOf: ConnectPlugin; hooks: Hooks } {
  const { systems } = bridge
  const refusals = new Map<string, Hooks>()
  const servers: { close(): void }[] = []
  const routes = routesOf(bridge, opencode, config)

  function refuse(plugin: string, call: string, body: string, sessionID = EVERY_SESSION): [Gap, message: string] {
    const interrupts = call.startsWith("POST /tui/") && /session[._]interrupt/.test(body)
    const stops = interrupts || GUARD_CALLS.some((pattern) => pattern.test(call))
    const message = `${plugin} called ${call}, which Perks cannot offer on OpenCode 2.`
    const reason = `${message} That call may be a guard. Remove the plugin, or use OpenCode 1.`
    if (stops) refusals.set(sessionID, refuseRequests(reason))
    opencode.log("warn", message)
    return [{ what: `the call ${call}`, stops }, message]
  }

  const clientOf: ConnectPlugin = (plugin, onGap) => {
    async function answer(request: Request): Promise<Response> {
      const { pathname, searchParams } = new URL(request.url)
      const [first = "", second = ""] = pathname.match(ID) ?? []
      const call = `${request.method} ${pathname.replace(ID, ":id")}`
      const route = routes.get(call)
      const body = await request.text()
      if (!route) {
        const [gap, message] = refuse(plugin, call, body, first.startsWith("ses_") ? first : undefined)
        await onGap?.(gap)
        return Response.json({ message }, { status: 501 })
      }
      try {
        return Response.json((await route([first, second], JSON.parse(body || "{}"), searchParams)) ?? true)
      } catch (error) {
        return Response.json({ message: messageOf(error) }, { status: isNotFound(error) ? 404 : 500 })
      }
    }
    const server = serveInFetch(answer)
    servers.push(server)
    const client = createOpencodeClient({ baseUrl: server.url.origin, fetch: answer })
    return { client: Object.assign(client, { [ADAPTED]: opencode, [NAMED_CLIENT]: clientOf }), serverUrl: server.url }
  }

  const hooks: Hooks = {
    async "chat.params"(input, output) {
      await (refusals.get(EVERY_SESSION) ?? refusals.get(input.sessionID))?.["chat.params"]?.(input, output)
    },
    async "experimental.chat.system.transform"({ sessionID = "" }, { system }) {
      if (systems.has(sessionID)) system.push([system.pop(), systems.get(sessionID)].filter(Boolean).join("\n"))
    },
    async event({ event }) {
      if (event.type === "session.idle") systems.delete(sessionOf(event) ?? "")
    },
    async dispose() {
      for (const server of servers.splice(0)) server.close()
    },
  }
  return { clientOf, hooks }
}
