import { existsSync } from "node:fs"
import { join } from "node:path"
import {
  EventTranslator,
  type HostMessage,
  hostRules,
  NOTE_TEXT,
  packParts,
  type HostEvent as SentEvent,
  storedMessage,
} from "@agent-perks/opencode/testing"
import { folders } from "@agent-perks/system"
import type { Step } from "./model.ts"
import type { Sandbox } from "./sandbox.ts"
import {
  callApi,
  findEvent,
  type HostEvent,
  type OpenCode,
  record,
  type Server,
  type StoredMessage,
  summarise,
  type Turn,
  type TurnOptions,
} from "./server.ts"
import { waitFor } from "./wait.ts"

const PASSWORD = "for-the-tests"
const AUTHORIZATION = { authorization: `Basic ${btoa(`opencode:${PASSWORD}`)}` }
const ENQUEUED = /^session\.inbox\.enqueued$/
const ENDED = /^session\.execution\.(?!started)/

type InboxItem = { type: string; payload: { description?: string } }
const itemOf = ({ properties }: HostEvent): InboxItem => properties.item as InboxItem

function promptBody(text: string, { parts, noReply }: TurnOptions): object {
  const files = parts?.filter(({ type }) => type === "file").map(({ url, filename }) => ({ uri: url, name: filename }))
  return { text, ...(parts && packParts(parts)), files, resume: !noReply }
}

/** `serve` for OpenCode 2. */
export async function serveVersion2(sandbox: Sandbox, running?: Server): Promise<OpenCode> {
  const events: HostEvent[] = []
  const rawEvents: HostEvent[] = []
  const translator = new EventTranslator(sandbox.directory)
  const here = `?location[directory]=${encodeURIComponent(sandbox.directory)}`

  /** The first request for a directory starts its plugins, and does not wait for them. */
  async function load(url: string): Promise<void> {
    const seen = rawEvents.length
    await callApi(`${url}/api/plugin${here}`, "GET", undefined, AUTHORIZATION)
    await waitFor(() => rawEvents.slice(seen).some(({ type }) => type === "plugin.updated"), "the plugins to load")
  }

  async function launch(): Promise<Server> {
    const argv = sandbox.argv("serve", "--hostname", "127.0.0.1", "--port", "0")
    const server = sandbox.spawn(argv, { env: { OPENCODE_PASSWORD: PASSWORD } })
    const listening = (): string | undefined => /listening on (\S+)\n/.exec(server.output.stdout)?.[1]
    const url = await waitFor(listening, () => `OpenCode to listen. It printed: ${server.output.stderr}`)
    return connect({ url, server })
  }

  async function connect({ url, server }: Server): Promise<Server> {
    await record<SentEvent>(`${url}/api/event`, AUTHORIZATION, (event) => {
      rawEvents.push({ type: event.type, properties: event.data })
      events.push(...(translator.translate(event) as HostEvent[]))
    })
    await load(url)
    return { url, server }
  }

  const data = async <Data>(method: string, path: string, body?: object): Promise<Data> =>
    (await host.api<{ data: Data }>(method, `/api${path}`, body))?.data
  const post = async (sessionID: unknown, route: string, body?: object): Promise<void> =>
    void (await data("POST", `/session/${sessionID}/${route}`, body))

  const unload = (): Promise<unknown> => data("DELETE", `/debug/location${here}`)

  /** Returns a function that waits for the session's first event of some type from now on. */
  function watch(sessionID: string): (type: RegExp) => Promise<HostEvent> {
    const seen = rawEvents.length
    return (type) =>
      waitFor(
        () => rawEvents.slice(seen).find((event) => type.test(event.type) && event.properties.sessionID === sessionID),
        `the event ${type}`,
      )
  }

  async function select(sessionID: string, { agent, model, variant }: TurnOptions): Promise<void> {
    if (agent) await post(sessionID, "agent", { agent })
    if (!model && !variant) return
    const [providerID, id] =
      typeof model === "object" ? [model.providerID, model.modelID] : (model ?? "mock/m1").split(/\/(.*)/)
    await post(sessionID, "model", { model: { providerID, id, variant } })
  }

  const isBusy = async (sessionID: string): Promise<boolean> => (await host.busySessions()).includes(sessionID)

  /** What a command has posted since event number `seen`: its prompt, or else its last note, unless that is being held back. */
  async function postedBy(sessionID: string, seen: number, wasBusy: boolean): Promise<InboxItem | undefined> {
    const waiting = (await data<{ id: string }[]>("GET", `/session/${sessionID}/inbox`)).at(-1)
    if (wasBusy && !waiting && (await isBusy(sessionID))) return undefined
    const posted = await waitFor(() => {
      const found = rawEvents
        .slice(seen)
        .filter(({ type, properties }) => ENQUEUED.test(type) && properties.sessionID === sessionID)
      const isLast = (event: HostEvent): boolean =>
        itemOf(event).type === "user" || (waiting ? event.properties.inboxID === waiting.id : wasBusy)
      return found.find(isLast)
    }, "the command's prompt or answer")
    return itemOf(posted)
  }

  async function turn(route: string, body: object, script?: Step[], options: TurnOptions = {}): Promise<Turn> {
    const { sessionID = await host.newSession() } = options
    await select(sessionID, options)
    const earlier = new Set((await host.messages(sessionID)).map(({ info }) => info.id))
    const sent = sandbox.model.requests.length
    const wasBusy = route === "command" && (await isBusy(sessionID))
    const seen = rawEvents.length
    const next = watch(sessionID)
    if (script) sandbox.model.script(...script)
    let error = await post(sessionID, route, body).then(
      () => undefined,
      (failure: Error) => failure.message,
    )
    const item = error || route === "prompt" ? undefined : await postedBy(sessionID, seen, wasBusy)
    const refusal = route === "command" && error?.match(/ answered 500: (\{.*)/s)?.[1]
    const note = item?.type === "user" ? undefined : item?.payload.description
    const answer: string | undefined = refusal ? JSON.parse(refusal).message : note
    if (!error && (route === "prompt" || item?.type === "user") && !options.noReply) {
      const { type, properties } = await next(ENDED)
      error = type.endsWith("interrupted") ? "Aborted" : (properties.error as Error | undefined)?.message
    }
    const summary = summarise((await host.messages(sessionID)).filter(({ info }) => !earlier.has(info.id)))
    const requests = sandbox.model.requests.slice(sent).filter(({ kind }) => kind === "chat")
    return { sessionID, requests, ...summary, error, answer }
  }

  const host: OpenCode = {
    ...sandbox,
    ...(await (running ? connect(running) : launch())),
    events,
    rawEvents,
    api: (method, path, body) => callApi(host.url + path, method, body, AUTHORIZATION),
    attach: (...args) =>
      sandbox.spawn(sandbox.argv(...args, "--server", host.url), { env: { OPENCODE_PASSWORD: PASSWORD } }).exited,
    async newSession({ permission, ...body }: { permission?: Parameters<typeof hostRules>[0] } = {}) {
      const place = "parentID" in body ? {} : { location: { directory: sandbox.directory } }
      const permissions = permission && hostRules(permission)
      return (await data<{ id: string }>("POST", "/session", { ...place, permissions, ...body })).id
    },
    session: (sessionID) => data("GET", `/session/${sessionID}`),
    children: (sessionID) => data("GET", `/session?parentID=${sessionID}`),
    busySessions: async () => Object.keys(await data<object>("GET", "/session/active")),
    fork: async (sessionID) => (await data<{ id: string }>("POST", `/session/${sessionID}/fork`, {})).id,
    abort: (sessionID) => post(sessionID, "interrupt"),
    async compact(sessionID, model) {
      await select(sessionID, { model })
      const next = watch(sessionID)
      await post(sessionID, "compact", {})
      await next(ENDED)
    },
    open: async (directory) => void (await data("GET", `/plugin?location[directory]=${encodeURIComponent(directory)}`)),
    commands: async () => (await data<{ name: string }[]>("GET", `/command${here}`)).map(({ name }) => name),
    async reload() {
      await unload()
      await load(host.url)
    },
    async send(text, options = {}) {
      const { sessionID = await host.newSession() } = options
      await select(sessionID, options)
      await post(sessionID, "prompt", promptBody(text, options))
      return sessionID
    },
    async messages(sessionID) {
      const stored: HostMessage[] = []
      for (let query: string | undefined = "order=asc"; query; ) {
        const page: { data: HostMessage[]; cursor: { next?: string } } = await host.api(
          "GET",
          `/api/session/${sessionID}/message?${query}`,
        )
        stored.push(...page.data)
        query = page.data.length > 0 && page.cursor.next ? `cursor=${page.cursor.next}` : undefined
      }
      return stored.flatMap((message) =>
        message.text === NOTE_TEXT ? [] : storedMessage(sessionID, message),
      ) as StoredMessage[]
    },
    prompt: (text, script, options = {}) => turn("prompt", promptBody(text, options), script, options),
    command: (name, text = "", script, options) => turn("command", { name, text }, script, options),
    event: (type, properties) => findEvent(events, type, properties),
    // A refusal with no message would end the turn as interrupted.
    reply: ({ properties: { sessionID, id } }, decision, message = "No") =>
      post(sessionID, `permission/${id}/reply`, { decision, message }),
    dismiss: ({ properties: { sessionID, id } }) =>
      data("DELETE", `/session/${sessionID}/form/${id}?message=Dismissed`),
    async answer(sessionID, reply) {
      const asked = await host.event("permission.asked", { sessionID })
      await host.reply(asked, reply)
      return String(asked.properties.permission)
    },
    notes: async (sessionID) =>
      rawEvents
        .filter(({ type, properties }) => ENQUEUED.test(type) && properties.sessionID === sessionID)
        .flatMap((event) => itemOf(event).payload.description ?? []),
    warnings: () =>
      host
        .log()
        .split(/^(?=\d{4}-\S+Z )/m)
        .filter((entry) => /^\S+ (warn|error) /.test(entry))
        .join(""),
    log() {
      const file = join(folders(sandbox.env).state, "perks.log")
      return existsSync(file) ? sandbox.read(file) : ""
    },
    async restart() {
      await host.server.kill()
      Object.assign(host, await launch())
    },
  }
  if (running) host.onDispose(unload)
  return host
}
