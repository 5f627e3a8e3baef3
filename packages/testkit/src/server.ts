import type { AssistantMessage, Message, Part, ToolPart } from "@opencode-ai/sdk/v2"
import type { Child, Exit } from "./child.ts"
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
  /** What a command of Perks answered by itself, in place of a turn. In a working session, OpenCode 2 may show it only later. */
  answer?: string
}

export interface TurnOptions {
  /** Goes on in this session. Default: a new one. */
  sessionID?: string
  /** On OpenCode 2, the agent and the model stay with the session. */
  agent?: string
  /** A command takes `provider/model`, and a prompt the object. */
  model?: string | { providerID: string; modelID: string }
  variant?: string
  /** Text and file parts, in place of the prompt's text. */
  parts?: ({ type: string } & Record<string, unknown>)[]
  /** Stores the message without starting a turn. */
  noReply?: boolean
  /** OpenCode 1 gets any other field in the request's body. */
  [field: string]: unknown
}

export interface SessionInfo {
  id: string
  parentID?: string
  title?: string
  agent?: string
  model?: { id: string; providerID: string; variant?: string }
  time: { created: number }
}

/** A running server. All but `api` and `rawEvents` has OpenCode 1's names and shapes, on either line. */
export interface OpenCode extends Sandbox {
  /** The server's address and process. Both change on `restart`. */
  url: string
  server: Child
  /** Every bus event so far. */
  events: HostEvent[]
  /** The events as this line of OpenCode sent them. */
  rawEvents: HostEvent[]
  /** Calls OpenCode's HTTP API, and throws on an error status. */
  api<Result = unknown>(method: string, path: string, body?: unknown): Promise<Result>
  /** Runs `opencode` with these arguments as a client of this server. */
  attach(...args: string[]): Promise<Exit>
  newSession(body?: object): Promise<string>
  session(sessionID: string): Promise<SessionInfo>
  children(sessionID: string): Promise<SessionInfo[]>
  /** The ids of the sessions that are working. */
  busySessions(): Promise<string[]>
  /** Copies a session, and returns the copy's id. */
  fork(sessionID: string): Promise<string>
  /** Interrupts a session, as Esc does. */
  abort(sessionID: string): Promise<void>
  /** Compacts a session, and waits until that has ended. */
  compact(sessionID: string, model?: { providerID: string; modelID: string }): Promise<void>
  /** The names of the slash commands. */
  commands(): Promise<string[]>
  /** Has the server load another project, with its plugins. */
  open(directory: string): Promise<void>
  /** Unloads the project, so that its plugins stop and then start again. */
  reload(): Promise<void>
  /** Sends a message without waiting for its turn, and returns the session's id. */
  send(text: string, options?: TurnOptions): Promise<string>
  messages(sessionID: string): Promise<StoredMessage[]>
  /** Sends a message and waits for the turn's end. A `script`, if given, replaces the model's. */
  prompt(text: string, script?: Step[], options?: TurnOptions): Promise<Turn>
  command(name: string, args?: string, script?: Step[], options?: TurnOptions): Promise<Turn>
  /** The first event of this type, past or future, that has these properties. */
  event(type: string, properties?: Record<string, unknown>): Promise<HostEvent>
  /** Waits for a session's first permission prompt, answers it, and returns its name. */
  answer(sessionID: string, reply: "once" | "reject"): Promise<string>
  /** Answers the prompt of a `permission.asked` event. The model is given the `message` of a refusal. */
  reply(asked: HostEvent, reply: "once" | "always" | "reject", message?: string): Promise<void>
  /** Dismisses the question of a `question.asked` event. */
  dismiss(asked: HostEvent): Promise<void>
  /** What has been shown in a session and kept from the model, such as a command's answer. */
  notes(sessionID: string): Promise<string[]>
  /** What Perks has warned the user of: on stderr in OpenCode 1, and in its own log in OpenCode 2. */
  warnings(): string
  /** The log that `client.app.log` writes to. */
  log(): string
  /** Kills the server outright, and starts another on the same files. */
  restart(): Promise<void>
}

export type Server = Pick<OpenCode, "url" | "server">

/** Passes each server-sent event at `url` to `onEvent`. */
export async function record<Sent>(
  url: string,
  headers: Record<string, string>,
  onEvent: (event: Sent) => void,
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

export function summarise(messages: StoredMessage[]): Pick<Turn, "text" | "calls" | "error"> {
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
