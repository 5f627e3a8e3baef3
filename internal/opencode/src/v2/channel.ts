// The runner's end of the channel to its plugin. See `runner.ts` for the other.

import { once } from "node:events"
import { type AddressInfo, createServer, type Socket } from "node:net"
import { createInterface } from "node:readline"
import type { Event } from "@agent-perks/core"
import { RUNNER_VARIABLE } from "./bridge.ts"
import { type FromPlugin, type FromRunner, TOKEN_VARIABLE } from "./runner.ts"

export interface Channel {
  /** What tells the plugin where to connect. */
  env: Record<string, string>
  /** Resolves once the plugin has connected. */
  connected: Promise<unknown>
  onEvent?(event: Event): void
  call(name: string, ...args: unknown[]): Promise<unknown>
  close(): void
}

export async function openChannel(): Promise<Channel> {
  const token = crypto.randomUUID()
  const plugin = Promise.withResolvers<Socket>()
  /** A call's id is its place in this list. */
  const calls: PromiseWithResolvers<unknown>[] = []
  const sockets = new Set<Socket>()

  function receive(message: FromPlugin): void {
    if ("event" in message) channel.onEvent?.(message.event)
    else if (message.error) calls[message.id]?.reject(Object.assign(new Error(message.error.message), message.error))
    else calls[message.id]?.resolve(message.output)
  }

  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on("error", () => {}))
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

  const channel: Channel = {
    env: { [RUNNER_VARIABLE]: String((server.address() as AddressInfo).port), [TOKEN_VARIABLE]: token },
    connected: plugin.promise,
    async call(name, ...args) {
      const answer = Promise.withResolvers<unknown>()
      const message: FromRunner = { id: calls.push(answer) - 1, name, args }
      ;(await plugin.promise).write(`${JSON.stringify(message)}\n`)
      return answer.promise
    },
    close() {
      server.close()
      for (const socket of sockets) socket.destroy()
    },
  }
  return channel
}
