// The runner's end of the channel to its plugin. See `plugin-end.ts` for the other.

import { once } from "node:events"
import { type IncomingMessage, request } from "node:http"
import { type AddressInfo, createServer, type Socket } from "node:net"
import { createInterface } from "node:readline"
import type { Event } from "@agent-perks/core"
import type { PrivateHost } from "../types.ts"
import { PASSWORD_VARIABLE, RUNNER_VARIABLE, TOKEN_VARIABLE } from "../variables.ts"
import type { FromPlugin, FromRunner } from "./plugin-end.ts"
import { supervise } from "./supervise.ts"

interface Channel extends Pick<PrivateHost, "exited" | "stop"> {
  /** Resolves once the plugin has connected. */
  connected: Promise<unknown>
  onEvent?(event: Event): void
  call(name: string, ...args: unknown[]): Promise<unknown>
  /** Calls a route. `fetch` would give up on a long turn, and would send the password through a configured proxy. */
  send(method: string, path: string, body?: object): Promise<IncomingMessage>
}

/** Starts a server with a password that only this process knows, in `passwordVariable`, and with a channel for its plugin. */
export async function serveWithChannel(
  passwordVariable: string,
  ...[flags, options]: Parameters<typeof supervise>
): Promise<Channel> {
  const [token, password] = [crypto.randomUUID(), crypto.randomUUID()]
  const plugin = Promise.withResolvers<Socket>()
  /** A call's id is its place in this list. */
  const calls: PromiseWithResolvers<unknown>[] = []

  function receive(message: FromPlugin): void {
    if ("event" in message) channel.onEvent?.(message.event)
    else if (message.error) calls[message.id]?.reject(Object.assign(new Error(message.error.message), message.error))
    else calls[message.id]?.resolve(message.output)
  }

  const server = createServer({ noDelay: true }, (socket) => {
    socket.on("error", () => {})
    const lines = createInterface({ input: socket }).on("error", () => {})
    lines.once("line", (given) => {
      if (given !== token) return socket.destroy()
      // Only the first plugin to connect is heard. It does so before any shell command could have read the token.
      server.close()
      plugin.resolve(socket)
      return lines.on("line", (line) => receive(JSON.parse(line)))
    })
  })
  await once(server.listen(0, "127.0.0.1"), "listening")

  const ours = { [RUNNER_VARIABLE]: String((server.address() as AddressInfo).port), [TOKEN_VARIABLE]: token }
  const env = { ...options.env, ...ours, [PASSWORD_VARIABLE]: undefined, [passwordVariable]: password }
  const { url, exited, stop } = await supervise(flags, { ...options, env }).catch((error) => {
    server.close()
    throw error
  })
  exited.catch(() => server.close())

  const channel: Channel = {
    exited,
    stop,
    connected: plugin.promise,
    async call(name, ...args) {
      const answer = Promise.withResolvers<unknown>()
      const message: FromRunner = { id: calls.push(answer) - 1, name, args }
      ;(await plugin.promise).write(`${JSON.stringify(message)}\n`)
      return answer.promise
    },
    send: (method, path, body) =>
      new Promise((resolve, reject) => {
        const headers = { "content-type": "application/json" }
        request(url + path, { method, headers, auth: `opencode:${password}`, agent: false }, resolve)
          .on("error", reject)
          .end(body && JSON.stringify(body))
      }),
  }
  return channel
}
