import { setTimeout as sleep } from "node:timers/promises"
import type { Hooks } from "@agent-perks/core"
import { sharedState } from "@agent-perks/system"
import type { UserMessage } from "@opencode-ai/sdk"
import { type AgentSelection, selectionOf } from "../agents.ts"
import { isBusyElsewhere, slashCommandHooks } from "../commands.ts"
import { commandOf, isNote } from "../parts.ts"
import type { SlashCommand } from "../types.ts"
import type { HostAccess } from "./api.ts"
import { hideEarlyNotes, newestMessages, postNote } from "./notes.ts"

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
  const elsewhere = await isBusyElsewhere(message.sessionID)
  if (elsewhere) host.toast("Perks", text)
  const note = elsewhere
    ? { info: message, parts: [] }
    : await postNote(host, message.sessionID, text, { fallback: selectionOf(message) })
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

export function commandHooks(host: HostAccess, commands: Record<string, SlashCommand>): Hooks {
  // Several plugins have commands, and one look at a session serves them all.
  const prompted = sharedState(host.directory, "prompted sessions", () => new Set<string>())
  const loadedAt = performance.now()
  const hooks = slashCommandHooks(commands, {
    answer: (message, text, failed) => answer(host, message, text, failed),
    switchAgent: (message, selection) => switchAgent(host, message, selection),
    notifyUser: host.notifyUser,
    skills: host.api.skills,
    // The TUI sends a command that it does not know yet as plain text.
    whyNotRun: () =>
      host.mode === "tui" && performance.now() - loadedAt <= STALE_COMMAND_LIST_MS
        ? "OpenCode was still loading it. Send it again."
        : undefined,
  })
  return {
    ...hooks,
    async "chat.message"(input, output) {
      const { sessionID } = input
      if (isNote(output.parts)) return void prompted.delete(sessionID)
      const command = commandOf(output.parts)
      if (command && !Object.hasOwn(commands, command.name)) return
      await hooks["chat.message"]?.(input, output)
      if (prompted.has(sessionID)) return
      prompted.add(sessionID)
      // A missing title is not a reason to lose the user's message.
      await hideEarlyNotes(host, sessionID).catch(() => {})
    },
  }
}
