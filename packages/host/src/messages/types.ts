/** What both transforms are told about a message. */
export interface HookContext {
  /** Where it came from, such as `telegram` or `tui`. */
  channel: string
  sender: string
  messageId: string
  /** The user's message before any transform. */
  originalMessage: string
}

export interface HookMetadata {
  /** How the channel should render the text, such as `markdown`. */
  parseMode?: string
  [key: string]: unknown
}

export interface HookResult {
  text: string
  metadata?: HookMetadata
}

export type Transform = (message: string, context: HookContext) => string | HookResult | Promise<string | HookResult>

/** A plugin's `hooks` export. */
export interface Hooks {
  transformIncoming?: Transform
  transformOutgoing?: Transform
}

/** Each event's own fields. */
export interface EventFields {
  message_received: { channel: string; sender: string; message: string; messageId: string }
  message_enqueued: { messageId: string; agent: string }
  agent_routed: { agentId: string; agentName: string; provider: string; model: string; isTeamRouted: boolean }
  chain_step_start: { agentId: string; agentName: string; fromAgent: string | null }
  chain_step_done: { agentId: string; agentName: string; responseLength: number; responseText: string }
  response_ready: {
    channel: string
    sender: string
    agentId: string
    responseLength: number
    responseText: string
    messageId: string
  }
  team_chain_start: { teamId: string; teamName: string; agents: string[]; leader: string }
  chain_handoff: { teamId: string; fromAgent: string; toAgent: string }
  team_chain_end: { teamId: string; totalSteps: number; agents: string[] }
  processor_start: { agents: string[]; teams: string[] }
}

export type EventType = keyof EventFields

/** An event as a listener gets it. `timestamp` is in Unix ms. */
export type PluginEvent<Type extends EventType = EventType> = {
  [Each in Type]: { type: Each; timestamp: number } & EventFields[Each]
}[Type]

export type LogLevel = "DEBUG" | "INFO" | "WARN" | "ERROR"

/** What `activate` is given. */
export interface PluginContext {
  on<Type extends EventType>(type: Type, listener: (event: PluginEvent<Type>) => unknown): void
  on(type: "*", listener: (event: PluginEvent) => unknown): void
  /** Logs the message after `[plugin:<name>]`. */
  log(level: LogLevel, message: string): void
  getTinyAGIHome(): string
}

/** The exports of a plugin's `index.js`. */
export interface MessagePlugin {
  activate?(context: PluginContext): unknown
  hooks?: Hooks
}

export interface Agent {
  id: string
  /** Default: the id. */
  name?: string
  provider?: string
  model?: string
  isTeamRouted?: boolean
}

export interface Incoming {
  channel: string
  sender: string
  message: string
  /** Default: a random id. */
  messageId?: string
  /** Default: one with the id `default`. */
  agent?: Agent
}

export type Transformed = Required<HookResult>

/** Calls the agent with the transformed message, and gives its reply. */
export type Invoke = (text: string, context: HookContext & { metadata: HookMetadata }) => string | Promise<string>

/** `host.messages`. No plugin can make any of these throw or reject. */
export interface Messages {
  /** The plugins that loaded, in order. */
  plugins: string[]
  transformIncoming(
    text: string,
    context: Omit<HookContext, "originalMessage"> & Partial<HookContext>,
  ): Promise<Transformed>
  transformOutgoing(text: string, context: HookContext): Promise<Transformed>
  /** Calls the listeners for `type` and then those for `*`, without waiting for any. */
  emit<Type extends EventType>(type: Type, fields: EventFields[Type]): void
  /**
   * Takes one message through the whole flow: its events, both transforms and the agent. A throw from `invoke` rejects.
   *
   * @example
   * const { text, metadata } = await host.messages.handle({ channel: "irc", sender, message }, askAgent)
   */
  handle(incoming: Incoming, invoke: Invoke): Promise<Transformed>
}
