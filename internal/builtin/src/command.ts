import { setTimeout as sleep } from "node:timers/promises"
import { isMainThread } from "node:worker_threads"
import type { Client, Hooks } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import type { Part, TextPart, UserMessage } from "@opencode-ai/sdk"
import { hideEarlyNotes, isNote, newestMessages, newPartID, postNote } from "./note.ts"
import { writtenBy } from "./origin.ts"
import { oneShotRun } from "./permission.ts"
import { type Voice, voiceOf } from "./voice.ts"

export interface CommandCall {
  sessionID: string
  /** What follows the name, as typed. The host has run no shell and read no file for it. */
  args: string
  /** The agent, model and variant that the user had chosen. */
  voice: Voice
}

/** Makes the command a prompt after all. Attached files and outside text stay in the message. */
export interface CommandPrompt {
  /** For the model alone, marked as written by Perks. The user sees the command as typed. */
  prompt: string
  /** Who answers, if not the user's choice. */
  voice?: Voice
}

export interface SlashCommand {
  /** Shown in the TUI's autocomplete. */
  description: string
  /** A string is the answer, and so is the message of a throw. Neither costs a model call. */
  run(call: CommandCall): Promise<string | CommandPrompt>
}

/** What a request that ran one of our commands is answered with, beside the note's `info` and `parts`. */
export interface CommandAnswer {
  perksAnswer?: { text: string; failed: boolean }
}

/**
 * The template of every command of ours. It asks for an argument that never comes, so OpenCode leaves the arguments out,
 * and does not run the !`shell` in them.
 */
export const INERT_TEMPLATE = "$999999"

/** Splits `/name args`. Text such as `/etc/hosts is wrong` is no command. */
export function parseCommand(text: string): { name: string; args: string } | undefined {
  const [, name, args = ""] = /^\/([\w:-]+)(?:\s(.*))?$/s.exec(text.trim()) ?? []
  return name ? { name, args: args.trim() } : undefined
}

/** A text part that runs one of our commands when sent as a prompt. Text alone never does, whatever it says. */
export function commandPart(name: string, args: string): Pick<TextPart, "type" | "text" | "metadata"> {
  return { type: "text", text: `/${name} ${args}`.trim(), metadata: { perksCommand: { name, args } } }
}

/** Makes the parts that OpenCode has prepared for a command run one of ours. Attached files stay. */
export function tagCommand(parts: Part[], name: string, args: string): void {
  parts.splice(0, parts.length, commandPart(name, args) as Part, ...parts.filter(({ type }) => type === "file"))
}

export function commandOf(parts: Part[]): { name: string; args: string } | undefined {
  const tagged = parts.find((part) => part.type === "text" && part.metadata?.perksCommand) as TextPart | undefined
  return tagged?.metadata?.perksCommand as { name: string; args: string } | undefined
}

/**
 * Only a throw keeps OpenCode from calling the model. Its server sends a thrown value of this shape as the response, so
 * that clients see a success; a host that does not know the shape answers 500, with the note posted all the same.
 */
function asResponse(data: object): Error {
  const body = new TextEncoder().encode(JSON.stringify(data))
  const contentType = "application/json"
  return Object.assign(new Error("Perks has answered this command"), {
    "~effect/http/HttpServerResponse": "~effect/http/HttpServerResponse",
    status: 200,
    headers: { "content-type": contentType },
    cookies: { cookies: {} },
    body: { _tag: "Uint8Array", body, contentType, contentLength: body.length },
  })
}

async function answer(client: Client, message: UserMessage, text: string, failed: boolean): Promise<never> {
  const note = await postNote(client, message.sessionID, text, { firstVoice: voiceOf(message) })
  if (oneShotRun()) {
    process[failed ? "stderr" : "stdout"].write(`${text}\n`)
    if (failed) throw new Error(text)
    // `opencode run` waits for an idle event, which this brings about.
    await client.session.abort({ path: { id: message.sessionID } })
  }
  throw asResponse({ ...note, perksAnswer: { text, failed } })
}

/** How long the TUI is given to open a new session. It gives no sign of having done so. */
const TUI_OPENS_MS = 1000

async function revoice(client: Client, message: UserMessage, voice: Voice): Promise<void> {
  // The TUI, which runs plugins in a worker, selects the agent and model of the first message that it finds in a new
  // session, and keeps them for all that the user types later. So that message has to be in the user's own voice.
  if (!isMainThread && (await newestMessages(client, message.sessionID, 1)).length === 0) {
    await postNote(client, message.sessionID, "Starting…", { voice: voiceOf(message) })
    await sleep(TUI_OPENS_MS)
    message.time.created = Date.now()
  }
  Object.assign(message, { agent: voice.agent, model: { ...voice.model, variant: voice.variant } })
}

/** How long after a load the TUI may still have its old list of commands. */
const TUI_LEARNS_MS = 60_000

/**
 * The TUI sends a command that it does not know yet as plain text. The model would then work on a `/goal` with no check
 * and no limit, and the screen would look the same.
 */
function typedTooSoon(parts: Part[], loadedAt: number): string | undefined {
  if (isMainThread || Date.now() - loadedAt > TUI_LEARNS_MS) return undefined
  const typed = parts.find((part): part is TextPart => part.type === "text" && !part.synthetic)
  return typed?.text.startsWith("/") ? parseCommand(typed.text)?.name : undefined
}

/**
 * Adds slash commands that can answer at once, with no model call and no effect on the session's model, title or later
 * prompts. It shares no state, so any number of plugins and copies of core can use it side by side.
 *
 * @example
 * commandHooks(input, { hello: { description: "Greets", run: async ({ args }) => `Hello ${args}` } })
 */
export function commandHooks({ client }: { client: Client }, commands: Record<string, SlashCommand>): Hooks {
  const known = new Map(Object.entries(commands))
  const prompted = new Set<string>()
  const loadedAt = Date.now()

  async function run(message: UserMessage, parts: Part[]): Promise<void> {
    const { name = "", args = "" } = commandOf(parts) ?? {}
    const { sessionID } = message
    const result = await known
      .get(name)
      ?.run({ sessionID, args: args.trim(), voice: voiceOf(message) })
      .catch((error) => answer(client, message, `/${name}: ${messageOf(error)}`, true))
    if (result === undefined) return
    if (typeof result === "string") return answer(client, message, result, false)
    const ids = { id: newPartID(), sessionID, messageID: message.id }
    parts.push({ ...ids, type: "text", text: result.prompt, synthetic: true, metadata: writtenBy("perks") })
    const { voice } = result
    if (voice) await revoice(client, message, voice)
  }

  return {
    async config(config) {
      config.command ??= {}
      for (const [name, { description }] of known)
        config.command[name] = { description, template: INERT_TEMPLATE, subtask: false }
    },
    // This hook is not told the agent or the model, so it only tags the message for the next one.
    async "command.execute.before"({ command, arguments: args }, { parts }) {
      if (known.has(command)) tagCommand(parts, command, args)
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      if (isNote(parts)) return void prompted.delete(sessionID)
      const command = commandOf(parts)
      if (command && !known.has(command.name)) return
      const early = command ? undefined : typedTooSoon(parts, loadedAt)
      if (early && known.has(early))
        return answer(client, message, `/${early} was not run: OpenCode was still loading it. Send it again.`, true)
      await run(message, parts)
      if (prompted.has(sessionID)) return
      prompted.add(sessionID)
      // A missing title is no reason to lose the user's message.
      await hideEarlyNotes(client, sessionID).catch(() => {})
    },
  }
}
