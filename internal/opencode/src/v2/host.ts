// The parts of OpenCode 2.2.5's plugin context that the adapter uses. Its own type package installs 70 MB, and has no
// release for this version.

import type { JsonObject } from "@agent-perks/system"
import type { AgentEditor, HostSkill, ProviderEditor, ToolEditor } from "./editors.ts"

export interface HostModel {
  id: string
  providerID: string
  variant?: string
}

export interface HostRule {
  action: string
  resource: string
  effect: "allow" | "ask" | "deny"
}

export interface HostError {
  type: string
  message: string
  status?: number
  retryAfterMs?: number
  response?: { body: string }
}

export interface HostSession extends Usage {
  id: string
  parentID?: string
  title?: string
  agent?: string
  model?: HostModel
  metadata?: JsonObject
  permissions?: HostRule[]
  location?: { directory: string }
  time?: { created: number; updated: number }
}

export interface HostAgent {
  id: string
  description?: string
  system?: string
  mode: "subagent" | "primary" | "all"
  hidden: boolean
  model?: HostModel
  permissions: HostRule[]
}

export interface HostModelInfo extends HostModel {
  package?: string
  name?: string
  limit?: { context: number; output: number }
  cost?: object[]
  capabilities?: { tools: boolean; input: string[]; output: string[] }
  variants?: { id: string; settings?: JsonObject }[]
}

export interface Usage {
  cost?: number
  tokens?: { input: number; output: number; reasoning: number; cache: { read: number; write: number } }
}

/** A part of a message, or of a tool's result. Which fields it has depends on its `type`. */
export interface Content {
  type: string
  text?: string
  id?: string
  name?: string
  input?: unknown
  filename?: string
  uri?: string
  mime?: string
  media?: { mediaType?: string; inline?(): { dataUrl: string } | undefined }
  result?: { type: string; value: unknown }
  encrypted?: string
  providerMetadata?: JsonObject
}

/** A message on its way to the model. */
export interface RequestMessage {
  id?: string
  role: "user" | "assistant" | "tool" | "system"
  content: Content[]
  metadata?: JsonObject
}

export interface ToolState {
  status: string
  input?: unknown
  content?: Content[]
  metadata?: JsonObject
  error?: HostError
}

/** A message as OpenCode stores it. */
export interface HostMessage extends Usage {
  id: string
  type: string
  text?: string
  summary?: string
  time?: { created: number; completed?: number }
  metadata?: JsonObject
  agent?: string
  model?: HostModel
  finish?: string
  content?: (Content & { state?: ToolState })[]
}

export interface HostEvent {
  type: string
  location?: { directory: string }
  data: { sessionID?: string }
}

interface InSession {
  sessionID: string
}

export interface ModelCall extends InSession {
  /** A title's request has neither `agent` nor `tools`. */
  agent?: string
  tools?: Record<string, { description: string; input: object }>
  model: HostModel
  system: { type: "text"; text: string }[]
  messages: RequestMessage[]
  options: JsonObject
}

interface Transport extends InSession {
  agent: string
  model: HostModel
  kind: "primary" | "compaction" | "title" | "generate"
}

export interface HostFile {
  uri: string
  name?: string
}

export interface HostPrompt extends InSession {
  messageID: string
  prompt: { text: string; files?: HostFile[] }
  metadata?: JsonObject
}

export interface SessionHooks {
  prompt: HostPrompt
  context: ModelCall
  title: ModelCall
  compaction: ModelCall
  generate: ModelCall
  "model.request": Transport & { baseURL?: string; headers: Record<string, string> }
  "http.request": Transport & { request: Request }
  "http.response": Transport & { response: Response }
  "experimental.idle": InSession & { background: readonly (InSession & { kind: string; command?: string })[] }
}

interface ToolCall extends InSession {
  tool: string
  id: string
  input: unknown
  /** Whether code that the model wrote has made the call. OpenCode 2.2.5 does not say. */
  codemode?: boolean
}

export interface ToolHooks {
  "execute.before": ToolCall
  "execute.after": ToolCall & {
    result?: { content?: Content[] | string; output?: unknown; metadata?: JsonObject }
    error?: { message: string }
  }
}

export interface Evaluation extends InSession {
  agent?: string
  action: string
  resources: string[]
  metadata?: JsonObject
  source?: { messageID: string; id: string }
  effect: HostRule["effect"]
  message?: string
}

export interface HostToolContext extends InSession {
  agent: string
  messageID: string
  id: string
  signal: AbortSignal
  progress(metadata: JsonObject): Promise<void>
}

export interface HostTool {
  name: string
  description: string
  input: object
  options: { codemode: boolean; permission?: string }
  execute(input: unknown, context: HostToolContext): Promise<{ content: string | object[]; metadata?: JsonObject }>
}

export interface ListedTool {
  id: string
  input?: unknown
  options?: { namespace?: string; permission?: string }
}

interface Push extends InSession {
  title: string
  body: string
  data: object
  skip: boolean
}

export interface ListedCommand {
  name: string
  description?: string
}

export interface HostCommand extends ListedCommand {
  execute(call: InSession & Pick<HostPrompt, "prompt">): Promise<void>
}

export interface HostPlugin {
  id?: string
  source: { type: string; target?: string; path?: string }
  state: { status: string; error?: string }
}

export interface HostCredential {
  type: "key" | "oauth"
  key?: string
  methodID?: string
  access?: string
  refresh?: string
  expires?: number
  metadata?: JsonObject
}

export interface HostLoginMethod {
  method: { type: "key" | "oauth"; id?: string; label: string; form?: JsonObject[] }
  authorize?(answers: Record<string, string>): Promise<object>
  refresh?(credential: HostCredential): Promise<HostCredential>
}

type Hook<Events> = <Name extends keyof Events>(
  name: Name,
  handler: (event: Events[Name]) => Promise<void> | void,
) => Promise<{ dispose(): Promise<void> }>

/** A list that plugins edit. OpenCode disables the whole plugin if its `edit` throws. */
interface Editable<Item, Editor> {
  list(): Promise<{ data: Item[] }>
  transform(edit: (editor: Editor) => void): Promise<unknown>
  reload(): Promise<void>
}

type Call<Input, Result = unknown> = (input: InSession & Input) => Promise<Result>
type NewInput = { text: string; files?: object[]; description?: string; metadata?: JsonObject; resume?: boolean }

export interface Context {
  app: { version: string }
  location: { directory: string; project: { id: string; directory: string } }
  options?: JsonObject
  experimental?: { push?: { hook: Hook<{ send: Push }> } }
  event: { subscribe(options: { signal: AbortSignal }): AsyncIterable<HostEvent> }
  session: {
    hook: Hook<SessionHooks>
    create(fields: Omit<HostSession, "id">): Promise<HostSession>
    list(filter: { parentID?: string }): Promise<{ data: HostSession[] }>
    get: Call<object, HostSession>
    update: Call<Pick<HostSession, "title" | "permissions">>
    remove: Call<object>
    context: Call<object, HostMessage[]>
    prompt: Call<NewInput, { id: string }>
    synthetic: Call<NewInput>
    command: Call<{ name: string; text: string }>
    compact: Call<object>
    interrupt: Call<object>
    switchAgent: Call<{ agent: string }>
    switchModel: Call<{ model: HostModel }>
  }
  tool: Omit<Editable<never, ToolEditor>, "list"> & {
    hook: Hook<ToolHooks>
    list(): Promise<readonly ListedTool[]>
  }
  shell: { hook: Hook<{ "create.before": { cwd: string; shell: string; env: Record<string, string | undefined> } }> }
  permission: {
    hook: Hook<{ evaluate: Evaluation }>
    assert: Call<Pick<Evaluation, "action" | "resources" | "metadata"> & { save?: string[] }>
    reply: Call<{ requestID: string; decision: "once" | "reject"; message?: string }>
  }
  command: Editable<ListedCommand, { add(command: HostCommand): void }>
  agent: Editable<HostAgent, AgentEditor>
  mcp: Editable<
    { name: string; status: { status: string } },
    { set(name: string, server: object): void; remove(name: string): void }
  >
  provider: Editable<never, ProviderEditor>
  integration: Editable<never, { method: { update(method: HostLoginMethod & { integrationID: string }): void } }> & {
    connection: {
      active(integrationID: string): Promise<object | undefined>
      resolve(connection: object): Promise<HostCredential | undefined>
    }
  }
  rpc: {
    register(
      definition: object,
      handlers: object,
    ): Promise<{ events: { emit(name: string, data: object): Promise<void> }; dispose(): Promise<void> }>
  }
  model: { list(): Promise<{ data: HostModelInfo[] }>; default(): Promise<{ data?: HostModel | null }> }
  skill: Editable<HostSkill, { add(skill: HostSkill): void }>
  plugin: { list(): Promise<{ data: HostPlugin[] }> }
}
