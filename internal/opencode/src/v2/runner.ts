// The plugin's end of the channel between a runner and its private OpenCode 2. The runner makes all its calls through it,
// and gets its events from it, so each is written once and they arrive in order.

import { connect } from "node:net"
import { createInterface } from "node:readline"
import type { Event, Hooks } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import type { Api, RpcHandlers } from "../types.ts"
import { type Bridge, RUNNER_VARIABLE } from "./bridge.ts"
import { holdSession } from "./database.ts"
import { loadFailures } from "./loading.ts"

export const TOKEN_VARIABLE = "PERKS_RUNNER_TOKEN"

/** One line from the plugin. The first line is the token instead. */
export type FromPlugin =
  { event: Event } | { id: number; output?: unknown; error?: { message: string; status?: number } }

export interface FromRunner {
  id: number
  name: string
  args: unknown[]
}

/** Gives a holder to a session that was not created by this run. */
async function hold({ ctx, directory }: Bridge, sessionID: string): Promise<void> {
  if ((await ctx.session.get({ sessionID })).parentID) return
  const holder = await ctx.session.create({ title: "An unattended run", location: { directory } })
  try {
    holdSession(process.env, sessionID, holder.id)
  } catch (error) {
    await ctx.session.remove({ sessionID: holder.id })
    throw error
  }
}

export function runnerHooks(bridge: Bridge, api: Api, handlers: RpcHandlers): Hooks {
  const calls = {
    ...api,
    ...handlers,
    hold: (sessionID: string) => hold(bridge, sessionID),
    loadFailures: (skipped: string[]) => loadFailures(bridge, skipped),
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
