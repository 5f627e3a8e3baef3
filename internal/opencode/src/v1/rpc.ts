// A plugin cannot add a route to OpenCode 1. But the route that appends to the TUI's input turns any text into an event,
// stores nothing, and has no TUI to reach in a private host. The runner and its plugin talk through it.

import type { Event, Hooks } from "@agent-perks/core"
import type { RpcHandlers } from "../types.ts"
import { PASSWORD_VARIABLE } from "../variables.ts"
import type { CallRoute } from "./api.ts"
import { steadyTheClock } from "./steady-clock.ts"

const ROUTE = "/tui/append-prompt"
const PREFIX = "perks-runner:"

type RpcMessage = { id: number; call: string; input: unknown } | { id: number; output: unknown }

export function sendRpc(request: CallRoute, message: RpcMessage): Promise<unknown> {
  return request("post", ROUTE, { text: PREFIX + JSON.stringify(message) })
}

export function decodeRpc(event: Event): RpcMessage | undefined {
  if (event.type !== "tui.prompt.append" || !event.properties.text.startsWith(PREFIX)) return undefined
  return JSON.parse(event.properties.text.slice(PREFIX.length))
}

export function runnerHooks(request: CallRoute, handlers: RpcHandlers): Hooks {
  steadyTheClock()
  return {
    async config(config) {
      config.permission = { ...config.permission, question: "deny", plan_enter: "deny", plan_exit: "deny" } as object
      // Refusing one of several waiting prompts refuses the others without a reason, which would end the turn.
      config.experimental = { ...config.experimental, continue_loop_on_deny: true } as object
    },
    async "shell.env"(_, { env }) {
      // With the server's password, a shell command could answer its own permission prompts.
      env[PASSWORD_VARIABLE] = ""
    },
    async event({ event }) {
      const message = decodeRpc(event)
      if (message && "call" in message)
        await sendRpc(request, { id: message.id, output: await handlers[message.call]?.(message.input as never) })
    },
  }
}
