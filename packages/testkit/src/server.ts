import type { AssistantMessage, Message, Part, ToolPart } from "@opencode-ai/sdk/v2"
import type { Child } from "./child.ts"
import { OPENCODE_BIN } from "./environment.ts"
import { freePort } from "./listen.ts"
import type { Step } from "./model.ts"
import type { ModelRequest } from "./requests.ts"
import type { Sandbox } from "./sandbox.ts"
import { waitFor } from "./wait.ts"

export interface HostEvent {
  type: string
  properties: Record<string, unknown>
}

export interface StoredMessage {
  info: Message
  parts: Part[]
}

/** What one prompt or command led to. */
export interface Turn {
  sessionID: string
  /** The assistant's stored text. */
  text: string
  /** Each tool call as stored, with its output or its error. */
  calls: { tool: string; args: unknown; output?: string; error?: string; state: ToolPart["state"] }[]
  /** What the model was sent, less title requests. */
  requests: ModelRequest[]
  /** Why the turn failed, if it did. */
  error?: string
}

/** `sessionID` goes on in that session; other fields (`agent`, `model`, `parts`, …) go into the request's body. */
export type TurnOptions = { sessionID?: string } & Record<string, unknown>

export interface OpenCode extends Sandbox {
  /** The server's address and process. Both change on `restart`. */
  url: string
  server: Child
  /** Every bus event so far. */
  events: HostEvent[]
  /** Calls OpenCode's HTTP API, and throws on an error status. */
  api<Result = unknown>(method: string, path: string, body?: unknown): Promise<Result>
  newSession(body?: object): Promise<string>
  messages(sessionID: string): Promise<StoredMessage[]>
  /** Sends a message and waits for the turn's end. A `script`, if given, replaces the model's. */
  prompt(text: string, script?: Step[], options?: TurnOptions): Promise<Turn>
  command(name: string, args?: string, script?: Step[], options?: TurnOptions): Promise<Turn>
  /** The first event of this type, past or future, that has these properties. */
  event(type: string, properties?: Record<string, unknown>): Promise<HostEvent>
  /** Waits for a session's first permission prompt, answers it, and returns its name. */
  answer(sessionID: string, reply: "once" | "reject"): Promise<string>
  /** What has been shown in a session and kept from the model, such as a command's answer. */
  notes(sessionID: string): Promise<string[]>
  /** Kills the server outright, and starts another on the same files. */
  restart(): Promise<void>
}

/** Passes each server-sent event at `url` to `onEvent`. */
export async function record(
  url: string,
  headers: Record<string, string>,
  onEvent: (event: { type: string; data: HostEvent["properties"]; payload: HostEvent }) => void,
): Promise<void> {
  const response = await fetch(url, { headers, timeout: false } as RequestInit)
  async function read(stream: ReadableStream<string>): Promise<void> {
    let rest = ""
    for await (const chunk of stream) {
      const lines = (rest + chunk).split("\n")
      rest = lines.pop() ?? ""
      for (const line of lines) if (line.startsWith("data: ")) onEvent(JSON.parse(line.slice(6)))
    }
  }
  // The stream breaks when the server is killed.
  if (response.body) read(response.body.pipeThrough(new TextDecoderStream())).catch(() => {})
}

export async function callApi<Result>(
  url: string,
  method: string,
  body: unknown,
  headers: object = {},
): Promise<Result> {
  const response = await fetch(url, {
    method,
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  })
  const text = await response.text()
  if (!response.ok)
    throw new Error(`${method} ${url.replace(/^.+?\/\/[^/]+/, "")} answered ${response.status}: ${text}`)
  return (text ? JSON.parse(text) : undefined) as Result
}

export function findEvent(
  events: HostEvent[],
  type: string,
  properties: Record<string, unknown> = {},
): Promise<HostEvent> {
  const fits = (event: HostEvent): boolean =>
    event.type === type && Object.entries(properties).every(([key, value]) => event.properties[key] === value)
  return waitFor(() => events.find(fits), `the event ${type} with ${JSON.stringify(properties)}`)
}

function summarise(messages: StoredMessage[]): Pick<Turn, "text" | "calls" | "error"> {
  const replies = messages.filter(({ info }) => info.role === "assistant")
  const parts = replies.flatMap((reply) => reply.parts)
  const error = replies.map(({ info }) => (info as AssistantMessage).error).findLast(Boolean)
  return {
    text: parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n"),
    calls: parts
      .filter((part) => part.type === "tool")
      .map(({ tool, state }) => ({
        tool,
        state,
        args: state.input,
        output: state.status === "completed" ? state.output : undefined,
        error: state.status === "error" ? state.error : undefined,
      })),
    error: error && String((error.data as { message?: string }).message ?? error.name),
  }
}

/** Starts `opencode serve` in an existing sandbox, and waits until the project's plugins have loaded. */
export async function serveVersion1(sandbox: Sandbox): Promise<OpenCode> {
  const events: HostEvent[] = []

  async function launch(): Promise<{ url: string; server: Child }> {
    const server = sandbox.spawn([OPENCODE_BIN, "serve", "--hostname", "127.0.0.1", "--port", String(await freePort())])
    const listening = (): string | undefined => /listening on (\S+)\n/.exec(server.output.stdout)?.[1]
    const url = await waitFor(listening, () => `OpenCode to listen. It printed: ${server.output.stderr}`)
    await record(`${url}/global/event`, {}, ({ payload }) => events.push(payload))
    await (await fetch(`${url}/config`)).arrayBuffer()
    return { url, server }
  }

  async function turn(route: string, body: object, script?: Step[], options: TurnOptions = {}): Promise<Turn> {
    const { sessionID = await host.newSession(), ...more } = options
    const earlier = new Set(options.sessionID ? (await host.messages(sessionID)).map(({ info }) => info.id) : [])
    const sent = sandbox.model.requests.length
    if (script) sandbox.model.script(...script)
    const failure = await host.api("POST", `/session/${sessionID}/${route}`, { ...body, ...more }).then(
      () => undefined,
      (error: Error) => error.message,
    )
    const summary = summarise((await host.messages(sessionID)).filter(({ info }) => !earlier.has(info.id)))
    const requests = sandbox.model.requests.slice(sent).filter(({ kind }) => kind === "chat")
    return { sessionID, requests, ...summary, error: summary.error ?? failure }
  }

  const host: OpenCode = {
    ...sandbox,
    ...(await launch()),
    events,
    api: (method, path, body) => callApi(host.url + path, method, body),
    newSession: async (body = {}) => (await host.api<{ id: string }>("POST", "/session", body)).id,
    messages: (sessionID) => host.api("GET", `/session/${sessionID}/message`),
    prompt: (text, script, options) => turn("message", { parts: [{ type: "text", text }] }, script, options),
    command: (command, args = "", script, options) => turn("command", { command, arguments: args }, script, options),
    event: (type, properties) => findEvent(events, type, properties),
    async answer(sessionID, reply) {
      const { id, permission } = (await host.event("permission.asked", { sessionID })).properties
      await host.api("POST", `/permission/${id}/reply`, { reply })
      return String(permission)
    },
    async notes(sessionID) {
      const parts = (await host.messages(sessionID)).flatMap((message) => message.parts)
      return parts.flatMap((part) => (part.type === "text" && part.ignored ? part.text : []))
    },
    async restart() {
      await host.server.kill()
      Object.assign(host, await launch())
    },
  }
  return host
}
