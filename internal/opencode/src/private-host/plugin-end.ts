// The plugin's end of the channel between a runner and its private host. Events take it too, so an answer never overtakes one.

import { connect } from "node:net"
import { createInterface } from "node:readline"
import type { Event, Hooks } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import { PASSWORD_VARIABLE, RUNNER_VARIABLE, TOKEN_VARIABLE } from "../variables.ts"

/** One line from the plugin. The first line is the token instead. */
export type FromPlugin =
  { event: Event } | { id: number; output?: unknown; error?: { message: string; status?: number } }

export interface FromRunner {
  id: number
  name: string
  args: unknown[]
}

/** Answers the runner's calls with `handlers`, and returns the hooks that send it every event. */
export function answerRunner(handlers: object): Hooks {
  const calls = handlers as Record<string, (...args: unknown[]) => unknown>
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
  return {
    event: async ({ event }) => void send({ event }),
    // With either, a shell command could answer its own permission prompts.
    "shell.env": async (_, { env }) => void Object.assign(env, { [TOKEN_VARIABLE]: "", [PASSWORD_VARIABLE]: "" }),
  }
}
