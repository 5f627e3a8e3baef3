import { readdirSync } from "node:fs"
import { freePort } from "./listen.ts"
import type { Step } from "./model.ts"
import type { Sandbox } from "./sandbox.ts"
import {
  callApi,
  findEvent,
  type HostEvent,
  type OpenCode,
  record,
  type Server,
  summarise,
  type Turn,
  type TurnOptions,
} from "./server.ts"
import { waitFor } from "./wait.ts"

const LOGS = "~/.local/share/opencode/log"

interface Answer {
  failure?: string
  perksAnswer?: { text: string }
}

/** Starts `opencode serve` in an existing sandbox, or uses a `running` one, and waits until the project's plugins have loaded. */
export async function serveVersion1(sandbox: Sandbox, running?: Server): Promise<OpenCode> {
  const events: HostEvent[] = []
  const here = running && { "x-opencode-directory": encodeURIComponent(sandbox.directory) }

  async function launch(): Promise<Server> {
    const server = sandbox.spawn([
      ...sandbox.argv("serve"),
      "--hostname",
      "127.0.0.1",
      "--port",
      String(await freePort()),
    ])
    const listening = (): string | undefined => /listening on (\S+)\n/.exec(server.output.stdout)?.[1]
    const url = await waitFor(listening, () => `OpenCode to listen. It printed: ${server.output.stderr}`)
    return connect({ url, server })
  }

  async function connect({ url, server }: Server): Promise<Server> {
    await record<{ payload: HostEvent }>(`${url}/global/event`, {}, ({ payload }) => events.push(payload))
    await (await fetch(`${url}/config`, { headers: here })).arrayBuffer()
    return { url, server }
  }

  async function turn(route: string, body: object, script?: Step[], options: TurnOptions = {}): Promise<Turn> {
    const { sessionID = await host.newSession(), ...more } = options
    const earlier = new Set(options.sessionID ? (await host.messages(sessionID)).map(({ info }) => info.id) : [])
    const sent = sandbox.model.requests.length
    if (script) sandbox.model.script(...script)
    const { failure, perksAnswer } = await host
      .api<Answer>("POST", `/session/${sessionID}/${route}`, { ...body, ...more })
      .catch((error: Error): Answer => ({ failure: error.message }))
    const summary = summarise((await host.messages(sessionID)).filter(({ info }) => !earlier.has(info.id)))
    const requests = sandbox.model.requests.slice(sent).filter(({ kind }) => kind === "chat")
    return { sessionID, requests, ...summary, error: summary.error ?? failure, answer: perksAnswer?.text }
  }

  const post = async (path: string, body?: object): Promise<void> => void (await host.api("POST", path, body))

  const host: OpenCode = {
    ...sandbox,
    ...(await (running ? connect(running) : launch())),
    events,
    rawEvents: events,
    api: (method, path, body) => callApi(host.url + path, method, body, here),
    attach: (...args) => sandbox.opencode(...args, "--attach", host.url),
    newSession: async (body = {}) => (await host.api<{ id: string }>("POST", "/session", body)).id,
    session: (sessionID) => host.api("GET", `/session/${sessionID}`),
    children: (sessionID) => host.api("GET", `/session/${sessionID}/children`),
    busySessions: async () => Object.keys(await host.api<object>("GET", "/session/status")),
    fork: async (sessionID) => (await host.api<{ id: string }>("POST", `/session/${sessionID}/fork`, {})).id,
    abort: (sessionID) => post(`/session/${sessionID}/abort`),
    compact: (sessionID, model = { providerID: "mock", modelID: "m1" }) =>
      post(`/session/${sessionID}/summarize`, model),
    open: async (directory) => void (await host.api("GET", `/config?directory=${encodeURIComponent(directory)}`)),
    commands: async () => (await host.api<{ name: string }[]>("GET", "/command")).map(({ name }) => name),
    reload: () => post("/instance/dispose"),
    async send(text, options = {}) {
      const { sessionID = await host.newSession(), ...more } = options
      await post(`/session/${sessionID}/prompt_async`, { parts: [{ type: "text", text }], ...more })
      return sessionID
    },
    reply: ({ properties }, reply, message) => post(`/permission/${properties.id}/reply`, { reply, message }),
    dismiss: ({ properties }) => post(`/question/${properties.id}/reject`),
    messages: (sessionID) => host.api("GET", `/session/${sessionID}/message`),
    prompt: (text, script, options) => turn("message", { parts: [{ type: "text", text }] }, script, options),
    command: (command, args = "", script, options) => turn("command", { command, arguments: args }, script, options),
    event: (type, properties) => findEvent(events, type, properties),
    async answer(sessionID, reply) {
      const asked = await host.event("permission.asked", { sessionID })
      await host.reply(asked, reply)
      return String(asked.properties.permission)
    },
    async notes(sessionID) {
      const parts = (await host.messages(sessionID)).flatMap((message) => message.parts)
      return parts.flatMap((part) => (part.type === "text" && part.ignored ? part.text : []))
    },
    warnings: () => host.server.output.stderr,
    log: () =>
      readdirSync(sandbox.path(LOGS))
        .map((file) => sandbox.read(`${LOGS}/${file}`))
        .join("\n"),
    async restart() {
      await host.server.kill()
      Object.assign(host, await launch())
    },
  }
  if (running) host.onDispose(host.reload)
  return host
}
