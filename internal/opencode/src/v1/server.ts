import { once } from "node:events"
import { request as httpRequest, type IncomingMessage } from "node:http"
import { text as readBody } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import type { Event } from "@agent-perks/core"
import { messageOf, withDeadline } from "@agent-perks/system"
import { createParser } from "eventsource-parser"
import { freePort, supervise } from "../supervise.ts"
import type { PrivateHost, ServerOptions } from "../types.ts"
import { PASSWORD_VARIABLE, withPlugins } from "../variables.ts"
import { type CallRoute, createApi } from "./api.ts"
import { decodeRpc, sendRpc } from "./rpc.ts"

/** OpenCode 1.19.5 reports a plugin that throws as it starts only in its log. Other load failures come as events. */
const LOGGED_FAILURE = /^timestamp=\S+ level=ERROR .*?message="(failed to load plugin|plugin config hook failed)" (.*)/

function describeError(status: number | undefined, body: string): string {
  try {
    const error = JSON.parse(body)
    return error.data?.issues ? JSON.stringify(error.data) : messageOf(error)
  } catch {
    return `OpenCode answered ${status} ${body}`
  }
}

/** Starts `opencode serve` on loopback, with a password that only this process knows, and waits until it listens. */
export async function startServer({
  binary,
  directory,
  env,
  plugins,
  afterKill,
  signal,
}: ServerOptions): Promise<PrivateHost> {
  const [port, password] = [await freePort(), crypto.randomUUID()]
  const listening = Promise.withResolvers<void>()
  const loadFailures: string[] = []
  const server = supervise([binary, "serve", "--hostname", "127.0.0.1", "--port", String(port), "--print-logs"], {
    directory,
    afterKill,
    env: { ...withPlugins(env, plugins), OPENCODE_SERVER_USERNAME: "opencode", [PASSWORD_VARIABLE]: password },
    onLine(line) {
      if (line.includes("listening on")) listening.resolve()
      const [, what, details] = LOGGED_FAILURE.exec(line) ?? []
      if (what) loadFailures.push(`OpenCode: ${what}: ${details}`)
    },
  })
  await server.started(listening.promise, signal)

  // `fetch` would give up on a long turn, and would send the password through a configured proxy.
  function send(method: string, path: string, body?: object): Promise<IncomingMessage> {
    const headers = { authorization: `Basic ${btoa(`opencode:${password}`)}`, "content-type": "application/json" }
    return new Promise((resolve, reject) => {
      httpRequest({ host: "127.0.0.1", port, method: method.toUpperCase(), path, headers, agent: false }, resolve)
        .on("error", reject)
        .end(body && JSON.stringify(body))
    })
  }

  const request: CallRoute = async (method, path, body) => {
    const response = await send(method, path, body)
    const { statusCode: status = 500 } = response
    const text = await readBody(response)
    if (status >= 400) throw Object.assign(new Error(describeError(status, text)), { status })
    return text ? JSON.parse(text) : undefined
  }

  /** What resolves each call to the runner's plugin. A call's id is its place in this list. */
  const answers: ((output: unknown) => void)[] = []
  const call: PrivateHost["call"] = (name, input) =>
    new Promise((resolve, reject) => {
      sendRpc(request, { id: answers.push(resolve) - 1, call: name, input }).catch(reject)
    })

  // With no events, nothing would count what is spent, and no call would be answered. The delay lets an exit be named first.
  const eventsEnded = Promise.withResolvers<void>()
  const deaf = eventsEnded.promise.then(async (): Promise<never> => {
    await sleep(1000, undefined, { ref: false })
    throw new Error("OpenCode stopped sending its events.")
  })
  const exited = Promise.race([server.exited, deaf])
  exited.catch(() => {})

  async function load(onEvent: (event: Event) => void): Promise<string[]> {
    function receive(event: Event | undefined): void {
      if (!event?.properties) return
      const message = decodeRpc(event)
      if (message && !("call" in message)) answers[message.id]?.(message.output)
      if (event.type === "session.error" && !event.properties.sessionID) {
        const text = messageOf(event.properties.error)
        if (/^(Failed to (load|install) plugin|Plugin .* skipped)/.test(text)) loadFailures.push(text)
      }
      onEvent(event)
    }
    const parser = createParser({ onEvent: ({ data }) => receive(JSON.parse(data).payload) })
    const stream = (await send("get", "/global/event")).setEncoding("utf8").on("error", () => {})
    stream.on("close", eventsEnded.resolve)
    await once(stream.on("data", parser.feed), "data")
    // The first request for a directory loads its plugins.
    await request("get", "/config")
    // Events keep their order, so once this call is answered, every event about a failure has arrived.
    await withDeadline(call("ping", null), 30_000, "OpenCode did not load the runner's plugin. Is OPENCODE_PURE set?")
    return loadFailures
  }

  return {
    ...createApi(request),
    stop: server.stop,
    exited,
    load,
    call,
    dispose: async () => void (await request("post", "/global/dispose")),
  }
}
