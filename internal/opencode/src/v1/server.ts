import { once } from "node:events"
import { text as readBody } from "node:stream/consumers"
import type { Event } from "@agent-perks/core"
import { messageOf, withDeadline } from "@agent-perks/system"
import { createParser } from "eventsource-parser"
import { serveWithChannel } from "../private-host/channel.ts"
import { freePort } from "../private-host/supervise.ts"
import type { PrivateHost, ServerOptions } from "../types.ts"
import { PASSWORD_VARIABLE, withPlugins } from "../variables.ts"
import { type CallRoute, createApi } from "./api.ts"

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

export async function startServer(options: ServerOptions): Promise<PrivateHost> {
  const loadFailures: string[] = []
  const channel = await serveWithChannel(PASSWORD_VARIABLE, ["--port", await freePort()], {
    ...options,
    env: { ...withPlugins(options.env, options.plugins), OPENCODE_SERVER_USERNAME: "opencode" },
    onLine(line) {
      const [, what, details] = LOGGED_FAILURE.exec(line) ?? []
      if (what) loadFailures.push(`OpenCode: ${what}: ${details}`)
    },
  })
  const { send, call, stop, exited } = channel

  const request: CallRoute = async (method, path, body) => {
    const response = await send(method.toUpperCase(), path, body)
    const { statusCode: status = 500 } = response
    const text = await readBody(response)
    if (status >= 400) throw Object.assign(new Error(describeError(status, text)), { status })
    return text ? JSON.parse(text) : undefined
  }

  /** The events about plugins that failed come before our plugin can hear any, so the runner listens for those itself. */
  async function load(onEvent: (event: Event) => void): Promise<string[]> {
    channel.onEvent = onEvent
    const heardAll = Promise.withResolvers<void>()
    function receive(event: Event | undefined): void {
      if (event?.type === "tui.prompt.append") heardAll.resolve()
      const text =
        event?.type === "session.error" && !event.properties.sessionID ? messageOf(event.properties.error) : ""
      if (/^(Failed to (load|install) plugin|Plugin .* skipped)/.test(text)) loadFailures.push(text)
    }
    const parser = createParser({ onEvent: ({ data }) => receive(JSON.parse(data).payload) })
    const stream = (await send("GET", "/global/event")).setEncoding("utf8").on("error", () => {})
    await once(stream.on("data", parser.feed), "data")
    // The first request for a directory loads its plugins. The second only makes an event, which follows all about them.
    await request("get", "/config")
    await request("post", "/tui/append-prompt", { text: "" })
    const missing = "OpenCode did not load the runner's plugin. Is OPENCODE_PURE set?"
    await withDeadline(Promise.all([channel.connected, heardAll.promise]), 30_000, missing)
    stream.destroy()
    return loadFailures
  }

  const dispose = async (): Promise<void> => void (await request("post", "/global/dispose"))
  return { ...createApi(request), stop, exited, load, call, dispose }
}
