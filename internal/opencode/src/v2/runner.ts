// The plugin's end of the channel between a runner and its private OpenCode 2. The runner makes all its calls through it,
// and gets its events from it, so each is written once and they arrive in order.

import { connect } from "node:net"
import { createInterface } from "node:readline"
import type { Listing } from "@agent-perks/config"
import type { Event, Hooks } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import type { Api, RpcHandlers } from "../types.ts"
import { type Bridge, RUNNER_VARIABLE } from "./bridge.ts"
import { loadFailures } from "./loading.ts"
import { preventResuming } from "./no-resume.ts"
import { runSessions } from "./shared.ts"

export const TOKEN_VARIABLE = "PERKS_RUNNER_TOKEN"

/** One line from the plugin. The first line is the token instead. */
export type FromPlugin =
  { event: Event } | { id: number; output?: unknown; error?: { message: string; status?: number } }

export interface FromRunner {
  id: number
  name: string
  args: unknown[]
}

export function runnerHooks(bridge: Bridge, api: Api, handlers: RpcHandlers): Hooks {
  const refuseResumable = preventResuming(bridge)
  const calls = {
    ...api,
    ...handlers,
    async takeOver(sessionID: string) {
      await refuseResumable(sessionID)
      runSessions.add(sessionID)
    },
    loadFailures: (listings: Listing[]) => loadFailures(bridge, listings),
    dispose: () => Promise.all([...bridge.shared.adapters].map(({ stop }) => stop())),
  } as unknown as Record<string, (...args: unknown[]) => unknown>
  const socket = connect(Number(process.env[RUNNER_VARIABLE]), "127.0.0.1")
    .setNoDelay()
    .on("error", () => {})
  const send = (message: FromPlugin): unknown => socket.write(`${JSON.stringify(message)}\n`)
  socket.write(`${process.env[TOKEN_VARIABLE]}\n`)
  createInterface({ input: socket }).on("line", async (line) => {
    const { id, name, args }: FromRunner = JSON.parse(line)
    try {
      send({ id, output: await calls[name]?.(...args.map((arg) => arg ?? undefined)) })
    } catch (error) {
      send({ id, error: { message: messageOf(error), status: (error as { status?: number }).status } })
    }
  })
  // By now OpenCode has tried to mark the session as one to resume, so this proves that it could not.
  void bridge.ctx.session.hook("model.request", ({ sessionID }) => refuseResumable(sessionID))
  // Nobody can answer a question, and a plugin cannot dismiss one.
  void bridge.ctx.session.hook("context", ({ tools }) => void delete tools?.question)
  void bridge.ctx.tool.hook("execute.before", ({ tool }) => {
    if (tool === "question") throw new Error("This run is unattended, so nobody can answer a question.")
  })
  return {
    event: async ({ event }) => void send({ event }),
    async "shell.env"(_, { env }) {
      env[TOKEN_VARIABLE] = ""
    },
  }
}
