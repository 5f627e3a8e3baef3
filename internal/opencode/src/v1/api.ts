import { hasPrice, type Price } from "../agents.ts"
import { INERT_TEMPLATE } from "../commands.ts"
import type { Api, OpenCode, PromptResult, SessionInfo, StoredMessage } from "../types.ts"
import type { Mode } from "./mode.ts"

/** Calls a route of OpenCode 1's HTTP API, and rejects with its error. */
export type CallRoute = (method: "get" | "post" | "patch", path: string, body?: object) => Promise<unknown>

/** What the parts of the version 1 adapter share. */
export interface HostAccess extends Pick<OpenCode, "log" | "toast" | "notifyUser"> {
  api: Api
  request: CallRoute
  mode: Mode
  directory: string
}

export function createApi(request: CallRoute): Api {
  const get = <Result>(path: string): Promise<Result> => request("get", path) as Promise<Result>
  const post = async (path: string, body?: object): Promise<void> => void (await request("post", path, body))
  const session = (id: string): string => `/session/${encodeURIComponent(id)}`

  async function turn(path: string, body: object): Promise<PromptResult> {
    const answer = (await request("post", path, body)) as
      | { info?: { error?: unknown }; perksAnswer?: PromptResult["commandAnswer"] }
      | undefined
    return { error: answer?.info?.error, commandAnswer: answer?.perksAnswer }
  }

  async function listModels(): Promise<[name: string, { cost?: Price }][]> {
    const { providers } = await get<{ providers: { id: string; models: object }[] }>("/config/providers")
    return providers.flatMap(({ id, models }) =>
      Object.entries(models).map(([name, model]): [string, object] => [`${id}/${name}`, model]),
    )
  }
  return {
    version: async () => (await get<{ version?: string }>("/global/health")).version,
    session: (id) => get(session(id)),
    createSession: (fields) => request("post", "/session", fields) as Promise<SessionInfo>,
    addRules: async (id, permission) => void (await request("patch", session(id), { permission })),
    busySessions: async () => Object.keys(await get<object>("/session/status")),
    message: (id, messageID) => get(`${session(id)}/message/${messageID}`),
    prompt: (id, message) => turn(`${session(id)}/message`, message),
    startTurn: (id, message) => post(`${session(id)}/prompt_async`, message),
    addMessage: (id, message) =>
      request("post", `${session(id)}/message`, { ...message, noReply: true }) as Promise<StoredMessage>,
    runCommand: (id, { name, args, agent, model }) =>
      turn(`${session(id)}/command`, { command: name, arguments: args, agent, model }),
    compact: (id, model) => post(`${session(id)}/summarize`, { ...model, auto: true }),
    abort: (id) => post(`${session(id)}/abort`),
    answerPermission: (id, reply, message) => post(`/permission/${encodeURIComponent(id)}/reply`, { reply, message }),
    dismissQuestion: (id) => post(`/question/${encodeURIComponent(id)}/reject`),
    agents: () => get("/agent"),
    skills: () => get("/skill"),
    models: async () => (await listModels()).map(([name]) => name),
    unpricedModels: async () => (await listModels()).flatMap(([name, { cost }]) => (hasPrice(cost) ? [] : name)),
    async commands() {
      return (await get<{ name: string; template: unknown }[]>("/command")).map(({ name, template }) => ({
        name,
        isOurs: template === INERT_TEMPLATE,
        runsShell: String(template).includes("!`"),
      }))
    },
  }
}
