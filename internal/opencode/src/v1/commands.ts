import { setTimeout as sleep } from "node:timers/promises"
import type { Hooks } from "@agent-perks/core"
import { messageOf, sharedState } from "@agent-perks/system"
import type { Part, TextPart, UserMessage } from "@opencode-ai/sdk"
import { type AgentSelection, selectionOf } from "../agents.ts"
import { commandOf, commandPart, isNote, newID, parseCommand, writtenBy } from "../parts.ts"
import type { SlashCommand } from "../types.ts"
import type { HostAccess } from "./api.ts"
import { hideEarlyNotes, newestMessages, postNote } from "./notes.ts"

/**
 * The template of every command of ours. It asks for an argument that never comes, so OpenCode leaves the arguments out,
 * and does not run the !`shell` in them.
 */
export const INERT_TEMPLATE = "$999999"

/** Makes the parts that OpenCode has prepared for a command run one of ours. Attached files stay. */
export function tagCommand(parts: Part[], name: string, args: string): void {
  parts.splice(0, parts.length, commandPart(name, args) as Part, ...parts.filter(({ type }) => type === "file"))
}

/**
 * Only a throw keeps OpenCode 1.19.5 from calling the model. Its server sends a thrown value of this shape as the response, so
 * that clients see a success; a version that does not know the shape answers 500, and the note is still posted.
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

async function answer(host: HostAccess, message: UserMessage, text: string, failed: boolean): Promise<never> {
  const note = await postNote(host, message.sessionID, text, { fallback: selectionOf(message) })
  if (host.mode === "cli") {
    process[failed ? "stderr" : "stdout"].write(`${text}\n`)
    if (failed) throw new Error(text)
    // `opencode run` waits for an idle event, which an abort causes.
    await host.api.abort(message.sessionID)
  }
  throw asResponse({ ...note, perksAnswer: { text, failed } })
}

/** How long the TUI is given to open a new session. It gives no sign of having done so. */
const TUI_OPENS_MS = 1000

async function switchAgent(host: HostAccess, message: UserMessage, selection: AgentSelection): Promise<void> {
  // The TUI of OpenCode 1.19.5 selects the agent and model of the first message that it finds in a new
  // session, and keeps them for all that the user types later. So that message has to carry the user's own choice.
  if (host.mode === "tui" && (await newestMessages(host, message.sessionID, 1)).length === 0) {
    await postNote(host, message.sessionID, "Starting…", { selection: selectionOf(message) })
    await sleep(TUI_OPENS_MS)
    message.time.created = Date.now()
  }
  Object.assign(message, { agent: selection.agent, model: { ...selection.model, variant: selection.variant } })
}

/** How long after a load the TUI may still have its old list of commands. */
const STALE_COMMAND_LIST_MS = 60_000

/**
 * The TUI sends a command that it does not know yet as plain text. The model would then work on a `/goal` with no check
 * and no limit, and the screen would look the same.
 */
function typedTooSoon(host: HostAccess, parts: Part[], loadedAt: number): string | undefined {
  if (host.mode !== "tui" || Date.now() - loadedAt > STALE_COMMAND_LIST_MS) return undefined
  const typed = parts.find((part): part is TextPart => part.type === "text" && !part.synthetic)
  return typed?.text.startsWith("/") ? parseCommand(typed.text)?.name : undefined
}

export function commandHooks(host: HostAccess, commands: Record<string, SlashCommand>): Hooks {
  const known = new Map(Object.entries(commands))
  // Several plugins have commands, and one look at a session serves them all.
  const prompted = sharedState(host.directory, "prompted sessions", () => new Set<string>())
  const loadedAt = Date.now()

  async function run(message: UserMessage, parts: Part[]): Promise<void> {
    const { name = "", args = "" } = commandOf(parts) ?? {}
    const { sessionID } = message
    const result = await known
      .get(name)
      ?.run({ sessionID, args: args.trim(), selection: selectionOf(message) })
      .catch((error) => answer(host, message, `/${name}: ${messageOf(error)}`, true))
    if (result === undefined) return
    if (typeof result === "string") return answer(host, message, result, false)
    const ids = { id: newID("prt"), sessionID, messageID: message.id }
    parts.push({ ...ids, type: "text", text: result.prompt, synthetic: true, metadata: writtenBy("perks") })
    const { selection } = result
    if (selection) await switchAgent(host, message, selection)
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
      const early = command ? undefined : typedTooSoon(host, parts, loadedAt)
      if (early && known.has(early))
        return answer(host, message, `/${early} was not run: OpenCode was still loading it. Send it again.`, true)
      await run(message, parts)
      if (prompted.has(sessionID)) return
      prompted.add(sessionID)
      // A missing title is not a reason to lose the user's message.
      await hideEarlyNotes(host, sessionID).catch(() => {})
    },
  }
}
