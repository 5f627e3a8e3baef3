import { OPENCODE_BIN } from "./environment.ts"
import type { Step } from "./model.ts"
import type { Sandbox } from "./sandbox.ts"
import { callApi, findEvent, type HostEvent, type OpenCode, record, type Turn, type TurnOptions } from "./server.ts"
import { waitFor } from "./wait.ts"

interface ToolState {
  status: string
  input: unknown
  content?: { text?: string }[]
  error?: { message: string }
}

interface Message {
  id: string
  type: string
  content?: { type: string; text?: string; name?: string; state: ToolState }[]
}

const PASSWORD = "for-the-tests"
const AUTHORIZATION = { authorization: `Basic ${btoa(`opencode:${PASSWORD}`)}` }

function summarise(messages: Message[]): Pick<Turn, "text" | "calls"> {
  const parts = messages.flatMap(({ type, content = [] }) => (type === "assistant" ? content : []))
  return {
    text: parts.flatMap(({ type, text = "" }) => (type === "text" ? text : [])).join("\n"),
    calls: parts
      .filter(({ type }) => type === "tool")
      .map(({ name = "", state }) => ({
        tool: name,
        state: state as never,
        args: state.input,
        output: state.status === "completed" ? state.content?.map(({ text }) => text).join("\n") : undefined,
        error: state.error?.message,
      })),
  }
}

/** `serve` for OpenCode 2. Routes, events and stored messages are that version's own, with each event's `data` as `properties`. */
export async function serveVersion2(sandbox: Sandbox): Promise<OpenCode> {
  const events: HostEvent[] = []
  const location = { directory: sandbox.directory }

  async function launch(): Promise<Pick<OpenCode, "url" | "server">> {
    const argv = [OPENCODE_BIN, "serve", "--hostname", "127.0.0.1", "--port", "0"]
    const server = sandbox.spawn(argv, { env: { OPENCODE_PASSWORD: PASSWORD } })
    const listening = (): string | undefined => /listening on (\S+)\n/.exec(server.output.stdout)?.[1]
    const url = await waitFor(listening, () => `OpenCode to listen. It printed: ${server.output.stderr}`)
    await record(`${url}/api/event`, AUTHORIZATION, ({ type, data }) => events.push({ type, properties: data }))
    return { url, server }
  }

  const data = async <Data>(method: string, path: string, body?: object): Promise<Data> =>
    (await host.api<{ data: Data }>(method, `/api${path}`, body))?.data
  const stored = (sessionID: string): Promise<Message[]> => data("GET", `/session/${sessionID}/context`)

  async function turn(route: string, body: object, script?: Step[], options: TurnOptions = {}): Promise<Turn> {
    const { sessionID = await host.newSession() } = options
    const earlier = new Set((await stored(sessionID)).map(({ id }) => id))
    const [sent, seen] = [sandbox.model.requests.length, events.length]
    const since = (type: RegExp): HostEvent | undefined =>
      events.slice(seen).find((event) => type.test(event.type) && event.properties.sessionID === sessionID)
    if (script) sandbox.model.script(...script)
    let error = await data("POST", `/session/${sessionID}/${route}`, body).then(
      () => undefined,
      (failure: Error) => failure.message,
    )
    // A command that answers by itself posts a note, and starts no turn.
    const queued = error ? undefined : await waitFor(() => since(/^session\.inbox\.enqueued$/), "the prompt")
    if (queued && (route === "prompt" || JSON.stringify(queued.properties.item).startsWith('{"type":"user"'))) {
      const end = await waitFor(() => since(/^session\.execution\.(?!started)/), "the turn to end")
      error = (end.properties.error as { message?: string } | undefined)?.message
    }
    const summary = summarise((await stored(sessionID)).filter(({ id }) => !earlier.has(id)))
    return {
      sessionID,
      requests: sandbox.model.requests.slice(sent).filter(({ kind }) => kind === "chat"),
      ...summary,
      error,
    }
  }

  const host: OpenCode = {
    ...sandbox,
    ...(await launch()),
    events,
    api: (method, path, body) => callApi(host.url + path, method, body, AUTHORIZATION),
    newSession: async (body = {}) => (await data<{ id: string }>("POST", "/session", { location, ...body })).id,
    messages: (sessionID) => stored(sessionID) as never,
    prompt: (text, script, options) => turn("prompt", { text }, script, options),
    command: (name, text = "", script, options) => turn("command", { name, text }, script, options),
    event: (type, properties) => findEvent(events, type, properties),
    async answer(sessionID, decision) {
      const { id, action } = (await host.event("permission.asked", { sessionID })).properties
      await data("POST", `/session/${sessionID}/permission/${id}/reply`, { decision, message: "No" })
      return String(action)
    },
    notes: async (sessionID) =>
      events
        .filter(({ type, properties }) => type === "session.inbox.enqueued" && properties.sessionID === sessionID)
        .flatMap(
          ({ properties }) => (properties.item as { payload: { description?: string } }).payload.description ?? [],
        ),
    async restart() {
      await host.server.kill()
      Object.assign(host, await launch())
    },
  }
  return host
}
