import type { Message, Model, Part, Permission, Provider, Config as SdkConfig, UserMessage } from "@opencode-ai/sdk"
import type { Model as ModelRecord, Provider as ProviderRecord } from "@opencode-ai/sdk/v2"
import type { ToolDefinition } from "../tool.ts"
import type { AuthHook, ProviderHook } from "./auth.ts"
import type { Event, ToolCall, ToolOutput } from "./events.ts"
import type { HostJson, HostRecord } from "./json.ts"

export type PluginOptions = Record<string, unknown>

export type Config = Omit<SdkConfig, "plugin"> & { plugin?: (string | [string, PluginOptions])[] }

export interface ProviderContext {
  source: "env" | "config" | "custom" | "api"
  info: Provider
  options: HostRecord
}

interface InSession {
  sessionID: string
}

interface ModelRequest extends InSession {
  agent: string
  model: Model
  provider: ProviderContext
  message: UserMessage
}

interface NewMessage extends InSession {
  agent?: string
  model?: { providerID: string; modelID: string }
  messageID?: string
  variant?: string
}

interface Sampling {
  temperature: number
  topP: number
  topK: number
  maxOutputTokens: number | undefined
  options: HostRecord
}

/** A hook reads `input` and changes `output`. */
type Hook<Input, Output> = (input: Input, output: Output) => Promise<void>

export interface Hooks {
  tool?: Record<string, ToolDefinition>
  auth?: AuthHook
  provider?: ProviderHook

  // Written as a method, so that a handler typed for OpenCode's shorter list of events is accepted too.
  event?(input: { event: Event }): Promise<void>
  config?: (config: Config) => Promise<void>
  dispose?: () => Promise<void>

  "chat.message"?: Hook<NewMessage, { message: UserMessage; parts: Part[] }>
  "chat.params"?: Hook<ModelRequest, Sampling>
  "chat.headers"?: Hook<ModelRequest, { headers: Record<string, string> }>
  "command.execute.before"?: Hook<InSession & { command: string; arguments: string }, { parts: Part[] }>
  "permission.ask"?: Hook<Permission, { status: "ask" | "deny" | "allow" }>
  "shell.env"?: Hook<{ cwd: string; sessionID?: string; callID?: string }, { env: Record<string, string> }>
  "tool.definition"?: Hook<{ toolID: string }, { description: string; parameters: HostJson; jsonSchema?: object }>
  "tool.execute.before"?: Hook<ToolCall, { args: HostJson }>
  "tool.execute.after"?: Hook<ToolCall & { args: HostJson }, ToolOutput>

  "experimental.chat.messages.transform"?: Hook<object, { messages: { info: Message; parts: Part[] }[] }>
  "experimental.chat.system.transform"?: Hook<{ sessionID?: string; model: Model }, { system: string[] }>
  "experimental.compaction.autocontinue"?: Hook<ModelRequest & { overflow: boolean }, { enabled: boolean }>
  "experimental.provider.small_model"?: Hook<{ provider: ProviderRecord }, { model?: ModelRecord }>
  "experimental.session.compacting"?: Hook<InSession, { context: string[]; prompt?: string }>
  "experimental.text.complete"?: Hook<InSession & { messageID: string; partID: string }, { text: string }>
}

/** The hooks that are functions. The rest (`tool`, `auth`, `provider`) are declarations. */
export type HookName = Exclude<keyof Hooks, "tool" | "auth" | "provider">
export type HookInput<Name extends HookName> = Parameters<NonNullable<Hooks[Name]>>[0]
export type HookOutput<Name extends HookName> = Parameters<NonNullable<Hooks[Name]>>[1]
