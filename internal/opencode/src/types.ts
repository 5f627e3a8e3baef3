// The interface behind which each line of OpenCode is hidden. Hooks, events and messages have the shapes that
// `@agent-perks/core` declares, whichever line is running.

import type { Listing } from "@agent-perks/config"
import type { Event, Hooks, ToolDefinition } from "@agent-perks/core"
import type { Env } from "@agent-perks/system"
import type { Message, Part } from "@opencode-ai/sdk"
import type { Auth } from "@opencode-ai/sdk/v2"
import type { AgentInfo, AgentSelection, ModelRef } from "./agents.ts"
import type { Confinement } from "./confine.ts"
import type { PermissionRule } from "./permissions.ts"

export interface SessionInfo {
  id: string
  parentID?: string
  agent?: string
  permission?: PermissionRule[]
  /** Where its tools work. */
  directory?: string
}

export interface StoredMessage {
  info: Message
  parts: Part[]
}

export interface NewMessage extends Partial<AgentSelection> {
  parts: object[]
}

export interface PromptResult {
  /** The provider's error, if the turn ended in one. */
  error?: unknown
  /** Set if one of our commands answered, with no model call. */
  commandAnswer?: { text: string; failed: boolean }
}

export interface CommandInfo {
  name: string
  /** Whether a builtin answers it. Otherwise OpenCode fills in its template. */
  isOurs: boolean
  /** Whether its template runs a shell command. */
  runsShell: boolean
}

/** The calls that a plugin and the runner of a private host both make. Each rejects with OpenCode's own error. */
export interface Api {
  version(): Promise<string | undefined>
  session(sessionID: string): Promise<SessionInfo>
  createSession(fields: { title?: string; parentID?: string; permission?: PermissionRule[] }): Promise<SessionInfo>
  /** Appends to a session's permission rules. */
  addRules(sessionID: string, rules: PermissionRule[]): Promise<void>
  busySessions(): Promise<string[]>
  message(sessionID: string, messageID: string): Promise<StoredMessage>
  /** Sends a message, and waits for the end of its turn. */
  prompt(sessionID: string, message: NewMessage): Promise<PromptResult>
  /** Sends a message, and does not wait for its turn. */
  startTurn(sessionID: string, message: NewMessage): Promise<void>
  /** Stores a message without starting a turn. A turn that is running reads it at its next model call. */
  addMessage(sessionID: string, message: NewMessage): Promise<StoredMessage>
  runCommand(
    sessionID: string,
    call: { name: string; args: string; agent?: string; model?: string },
  ): Promise<PromptResult>
  /** Queues a compaction. This resolves only when the running turn has ended. */
  compact(sessionID: string, model: ModelRef): Promise<void>
  abort(sessionID: string): Promise<void>
  /** A refusal with a reason lets the model go on. One without a reason ends its turn. */
  answerPermission(id: string, reply: "once" | "reject", reason?: string): Promise<void>
  dismissQuestion(id: string): Promise<void>
  agents(): Promise<AgentInfo[]>
  /** Each as `provider/model`. */
  models(): Promise<string[]>
  /** The models whose calls OpenCode counts as costing nothing. */
  unpricedModels(): Promise<string[]>
  skills(): Promise<{ name: string; description?: string; content: string; location: string }[]>
  commands(): Promise<CommandInfo[]>
}

export type Severity = "info" | "warn" | "error"

export interface CommandCall {
  sessionID: string
  /** What follows the name, as typed. OpenCode has run no shell and read no file for it. */
  args: string
  /** The agent, model and variant that the user had chosen. */
  selection: AgentSelection
}

/** Turns a command into a prompt. Attached files and outside text stay in the message. */
export interface CommandPrompt {
  /** Only the model sees this. The user sees the command as typed. */
  prompt: string
  /** Who answers, if not the user's choice. */
  selection?: AgentSelection
}

export interface SlashCommand {
  /** Shown in the TUI's autocomplete. */
  description: string
  /** A string is the answer, and so is the message of a throw. Neither costs a model call. */
  run(call: CommandCall): Promise<string | CommandPrompt>
}

/** `unreachable` means that no person could have answered, and `why` then gives the cause. */
export type PersonsAnswer =
  { status: "approved" } | { status: "refused"; feedback?: string } | { status: "unreachable"; why: string }

/** Says whether the plugins should start afresh. `atMessage` is true when a prompt has just arrived. */
export type ReloadCheck = (atMessage: boolean) => boolean

/** What the runner can call inside its private host, by name. */
export type RpcHandlers = Record<string, (input: never) => Promise<unknown>>

/** Sees each model request of a directory as it leaves, after all hooks and all other plugins' wrappers on `fetch`. */
export interface RequestWatcher {
  /** One word, with which a refusal begins. */
  name: string
  /** Returns the body to send. A throw refuses the request. */
  check?(sessionID: string | undefined, body: string): Promise<string>
  /** Returns the answer, which it may read on its way. OpenCode 2 does not call it for a request that gets none. */
  follow?(request: { sessionID: string; kind: string }, answer: Promise<Response>): Promise<Response>
}

/** Finds the tools that we have not classified, and that neither a plugin nor an MCP server has brought. */
export interface ToolWatch {
  /** `isUnknown` depends on these. */
  hooks: Hooks
  isUnknown(tool: string): Promise<boolean>
  /** Hooks that keep each unknown tool from the model, unless `keep` says otherwise. */
  withhold(keep: (tool: string) => boolean): Hooks
}

/** The host of one project directory, as a plugin sees it. While plugins start, none of its calls may be awaited. */
export interface OpenCode extends Api {
  /** Only this package may read it. */
  line: 1 | 2
  /** The same for all plugins of one load of a directory. An earlier load that is still shutting down has another. */
  loadID: object
  /** Where people's messages come from. */
  frontend: "tui" | "cli" | "server"
  /** Whether the process ends with its first turn, as `opencode run` does. */
  oneShot: boolean
  /** The session that started a subagent's session. Other sessions, and deleted ones, have none. */
  parentOf(sessionID: string): Promise<string | undefined>
  /** All that is stored of a session, from before its compactions too. */
  history(sessionID: string): Promise<StoredMessage[]>
  saveLogin(provider: string, login: Auth): Promise<void>

  /** Writes to OpenCode's log. With `print`, the line also goes to stderr where that would not damage the screen. */
  log(level: Severity | "debug", message: string, options?: { print?: boolean }): void
  /** Shows a short message in the TUI, and nowhere else. */
  toast(title: string, message: string): void
  /** Puts a message where the user looks, and in the log. Set `atStart` while plugins are starting. */
  notifyUser(level: Severity, message: string, options?: { atStart?: boolean }): void
  /** Shows text in a session without calling the model or ever sending it there, and sets the session's agent and model. */
  postNote(sessionID: string, text: string, selection: AgentSelection): Promise<void>
  /** Opens the picker of perks. A TUI that lacks our TUI plugin ignores this. */
  openPicker(sessionID: string): Promise<void>
  /** Shows a person a prompt that no rule, plugin or auto-approve mode can answer. It is never remembered. */
  askPerson(sessionID: string, text: string, signal?: AbortSignal): Promise<PersonsAnswer>

  /** Hooks that add slash commands, which can answer with no model call and no effect on the session. */
  commandHooks(commands: Record<string, SlashCommand>): Hooks
  /** Hooks for the runner's plugin. They switch questions off, and answer the runner's calls. */
  runnerHooks(handlers: RpcHandlers): Hooks
  /** Hooks that send shell commands and formatters through a sandbox, and hold the file and web tools to its limits. */
  confine(confinement: Confinement): Hooks
  /** The watcher sees requests for as long as these hooks are in use. */
  onModelRequest(watcher: RequestWatcher): Hooks
  watchTools(): ToolWatch
  /** Has the text of each notification to a paired phone masked, and returns the undo. OpenCode has those from 2.5 on. */
  maskPushes?(mask: (text: string, sessionID: string) => Promise<string>): Promise<() => unknown>
  /** Sets how the tools differ from those that the plugins started with, from the next model call on. OpenCode 1 cannot. */
  changeTools?(added: Record<string, ToolDefinition>, removed: string[]): Promise<void>
  /** Refuses the model requests of an engine that calls no hooks, and returns the undo. Only OpenCode 1 has such an engine. */
  requireHooks?(): () => void
  /** Gives this directory one more reason to reload, and returns the undo. Some plugin must use `withReload`. */
  reloadWhen(check: ReloadCheck): () => void
  /** Wraps a plugin's hooks, so that they reload the directory once a check holds and neither a turn nor `isBusy` does. */
  withReload(name: string, hooks: Hooks, isBusy: () => boolean): Hooks
}

export interface ServerOptions {
  binary: string
  directory: string
  env: Env
  /** Plugins to load besides the user's own, as file URLs. */
  plugins: string[]
  /** What the user's configs list. OpenCode 2 skips some of that, which then has to be loaded for it. */
  listings?: Listing[]
  /** The URL of a module that is run if this process is killed, once the server has been ended. */
  afterKill?: string
  /** Ends the wait for the server to listen. */
  signal: AbortSignal
}

/**
 * OpenCode 2 can show no text that this hook may still change, so it holds replies back. A hook that changes nothing before
 * some marker names it in `changesFrom`, and replies stream as far as that.
 */
export type TextHook = NonNullable<Hooks["experimental.text.complete"]> & { changesFrom?: string }

/** OpenCode 2 refuses wrong arguments in words of its own, unless the tool says that it explains them better. */
export type SelfCheckingTool = ToolDefinition & { checksArguments?: boolean }

/** An OpenCode server that only this process can reach. */
export interface PrivateHost extends Api {
  /** Rejects with the server's last output when it exits, or with the cause when it is ended because its disk is full. */
  exited: Promise<never>
  /** Subscribes to events, loads the project's plugins, and returns OpenCode's message for each that failed to load. */
  load(onEvent: (event: Event) => void): Promise<string[]>
  /** Calls one of the `runnerHooks` handlers. Every event from before its answer has been passed to `onEvent` by then. */
  call(name: string, input: unknown): Promise<unknown>
  /** Runs the plugins' `dispose` hooks, which OpenCode skips when a signal ends it. */
  dispose(): Promise<void>
  /** Resolves when the server, and every process that it started, has exited. */
  stop(): Promise<void>
}
