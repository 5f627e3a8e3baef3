import { join } from "node:path"
import { hostContext } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import { createDispatcher } from "@agent-perks/core"
import { createDetector } from "./detect/detector.ts"
import { findPlaceholders, restore } from "./inbound/restore.ts"
import { VibeGuard } from "./index.ts"
import { Mapping } from "./mapping/mapping.ts"
import { createPlaceholders } from "./mapping/placeholders.ts"
import { settingsSchema } from "./settings.ts"

/** One session's mapping, with no host and no disk. */
export function mappingFor(given: object = {}) {
  const settings = settingsSchema.parse(given)
  const placeholders = createPlaceholders(settings.placeholder_prefix)
  const mapping = new Mapping(createDetector(settings.patterns), {
    key: new Uint8Array(32),
    placeholders,
    limits: settings.session,
  })
  return {
    redact: (text: string) => mapping.redact(text),
    found: (text: string) => mapping.find(text).map(({ start, end }) => text.slice(start, end)),
    restore: (text: string) =>
      restore(
        text,
        findPlaceholders(text, placeholders, (hash) => mapping.secrets.get(hash)),
      ),
  }
}

export const PLUGIN = join(import.meta.dirname, "index.ts")
export const HUB = join(import.meta.dirname, "../../host/src/index.ts")
export const placeholdersIn = (text: string): string[] => text.match(/__VG_[A-Z0-9_]+?_[0-9a-f]{12}__/g) ?? []

export const user = (text: string, more = {}) => ({ role: "user", parts: [{ type: "text", text, ...more }] })
export const assistant = (...parts: object[]) => ({ role: "assistant", parts })
export const result = (output: string, input = {}, tool = "read") =>
  assistant({ type: "tool", tool, state: { status: "completed", input, output } })

/** The plugin behind the real dispatcher, in a sandbox's folders. `stored` and `parents` stand in for the host's database. */
export async function startGuard(sandbox, options?: object, env = {}, directory = sandbox.directory) {
  const [stored, parents, logs] = [{}, {}, []]
  const client = {
    _client: { get: async () => ({ data: { mcp: {} } }) },
    app: { log: async ({ body }) => logs.push(body.message) },
    tui: { showToast: async () => {} },
    session: {
      get: async ({ path }) =>
        parents[path.id] instanceof Error
          ? { error: parents[path.id], response: { status: 500 } }
          : { data: { parentID: parents[path.id] } },
      messages: async ({ path }) => ({ data: withSession(path.id, stored[path.id] ?? []) }),
    },
  }
  const withSession = (sessionID, messages) =>
    structuredClone(messages).map(({ role, parts }) => ({ info: { sessionID, role }, parts }))
  const on = { OPENCODE_CONFIG_CONTENT: '{"perks":{"vibeguard":true}}' }
  const perksConfig = await loadConfig({ directory, env: { ...on, ...sandbox.env, ...env } })
  const perks = { ...hostContext({ client, directory }, perksConfig.env), config: perksConfig }
  const hooks = await VibeGuard({ client, directory, worktree: directory, perks }, options)
  const dispatcher = createDispatcher([{ name: "vibeguard", hooks }])
  sandbox.onDispose(dispatcher.dispose)

  async function send(messages, sessionID = "s1") {
    const output = { messages: withSession(sessionID, messages) }
    return (await dispatcher.trigger("experimental.chat.messages.transform", {}, output)).messages
  }
  return {
    ...dispatcher,
    stored,
    parents,
    logs,
    send,
    hide: async (text, sessionID = "s1") => (await send([user(text)], sessionID))[0].parts[0].text,
    call: async (tool, args, sessionID = "s1") =>
      (await dispatcher.trigger("tool.execute.before", { tool, sessionID }, { args })).args,
    reply: async (text, sessionID = "s1") =>
      (await dispatcher.trigger("experimental.text.complete", { sessionID }, { text })).text,
    event: (type, properties) => hooks.event({ event: { type, properties } }),
    sessionHeader: async (sessionID = "s1") =>
      (await dispatcher.trigger("chat.headers", { sessionID }, { headers: {} })).headers,
  }
}
