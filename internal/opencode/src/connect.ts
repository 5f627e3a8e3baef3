import type { PluginInput } from "@agent-perks/core"
import { askPerson } from "./ask-person.ts"
import { findFibers } from "./patches/fibers.ts"
import { hooklessEngine } from "./patches/hookless-engine.ts"
import { watchInFetch } from "./patches/model-requests.ts"
import { findPermissionService } from "./patches/permission-service.ts"
import type { OpenCode, PersonsAnswer } from "./types.ts"
import { type CallRoute, createApi, type HostAccess } from "./v1/api.ts"
import { commandHooks } from "./v1/commands.ts"
import { confine } from "./v1/confine.ts"
import { detectMode } from "./v1/mode.ts"
import { postNote } from "./v1/notes.ts"
import { createNotices } from "./v1/notices.ts"
import { openPicker } from "./v1/picker.ts"
import { reloadWhen, withReload } from "./v1/reload.ts"
import { resendIfReset } from "./v1/resend.ts"
import { runnerHooks } from "./v1/runner.ts"
import { NO_UNKNOWN_TOOLS, watchTools } from "./v1/unknown-tools.ts"

/** Longer than this, the text for `askPerson` would not fit on the screen, and a person would approve what they cannot see. */
export const MAX_PROMPT_LENGTH = 1450

/** What a program that embeds Perks gives in place of OpenCode. */
export interface Embedder {
  onConsent?(text: string): boolean | Promise<boolean>
}

async function askEmbedder({ onConsent }: Embedder, text: string): Promise<PersonsAnswer> {
  if (!onConsent) return { status: "unreachable", why: "this program cannot ask anybody." }
  return { status: (await onConsent(text)) ? "approved" : "refused" }
}

/** On OpenCode 2, the client that our adapter gives to plugins has the host under this key. */
export const ADAPTED = "perksHost"

type Transport = Record<string, (request: object) => Promise<{ data: unknown }>>

/** Call this before a plugin function first awaits, because OpenCode's permission service can be found only until then. */
export function connect(
  { client, directory }: Pick<PluginInput, "client" | "directory">,
  embedder?: Embedder,
): OpenCode {
  const adapted = (client as { [ADAPTED]?: OpenCode })[ADAPTED]
  if (adapted) return adapted
  const mode = embedder ? "server" : detectMode()
  const permissions = findPermissionService()
  const fibers = findFibers()
  // The client that OpenCode 1.19.5 gives plugins lacks methods for many routes, so its private transport is used.
  const request: CallRoute = async (method, url, body) => {
    const send = (client as unknown as { _client: Transport })._client[method] as Transport[string]
    return (await resendIfReset(() => send({ url, body, throwOnError: true }))).data
  }
  const api = createApi(request)
  const host: HostAccess = { api, request, mode, directory, ...createNotices(client, mode) }

  /** An embedding program need not have a server behind its client, and then has no sessions. */
  function found<Data>({
    data,
    error,
    response,
  }: {
    data?: Data
    error?: unknown
    response: Response
  }): Data | undefined {
    if (error && !embedder && response.status !== 404) throw error
    return data
  }

  return {
    ...api,
    line: 1,
    loadID: client,
    frontend: mode,
    oneShot: mode === "cli",
    log: host.log,
    toast: host.toast,
    notifyUser: host.notifyUser,
    parentOf: async (id) => found(await resendIfReset(() => client.session.get({ path: { id } })))?.parentID,
    history: async (id) => found(await resendIfReset(() => client.session.messages({ path: { id } }))) ?? [],
    saveLogin: async (id, body) =>
      void (await resendIfReset(() => client.auth.set({ path: { id }, body, throwOnError: true }))),
    postNote: async (sessionID, text, selection) => void (await postNote(host, sessionID, text, { selection })),
    openPicker: () => openPicker(request),
    async askPerson(sessionID, text, signal) {
      if (embedder) return askEmbedder(embedder, text)
      if (mode === "cli") return { status: "unreachable", why: "nobody can be asked in this run." }
      if (!permissions)
        return { status: "unreachable", why: "Perks cannot raise a prompt in this version of OpenCode." }
      return askPerson({ api, raise: permissions.ask, inTui: mode === "tui" }, { sessionID, text, signal })
    },
    commandHooks: (commands) => commandHooks(host, commands),
    runnerHooks,
    confine: (confinement) => confine(confinement, directory, fibers),
    onModelRequest: watchInFetch,
    watchTools: () => (embedder ? NO_UNKNOWN_TOOLS : watchTools(request)),
    requireHooks: embedder ? undefined : hooklessEngine(api, directory),
    reloadWhen: (check) => reloadWhen(directory, check),
    withReload: (name, hooks, isBusy) => (mode === "cli" ? hooks : withReload(host, name, hooks, isBusy)),
  }
}
