import type { Hooks } from "@agent-perks/core"
import { AGENTS, appendToSystem, avoidWebSocket, isCalledFromCode, isTitlePrompt } from "@agent-perks/opencode"
import type { Guard } from "../guard.ts"
import type { Mapping } from "../mapping/mapping.ts"
import type { SessionTree } from "../mapping/sessions.ts"
import { LostRecordError } from "../mapping/state.ts"
import { rewriteBody } from "./body.ts"
import { type Rewrite, rewriteData } from "./data.ts"
import { hideInMessages } from "./messages.ts"

function hideInList(texts: string[], mapping: Mapping): void {
  mapping.redactTwice(() => {
    for (const [index, text] of texts.entries()) texts[index] = mapping.redact(text)
  })
}

/** Without this, a model takes a placeholder for a broken template. It never varies, so prompt caches stay valid. */
function placeholderNote(prefix: string): string {
  return `Text of the form ${prefix}<KIND>_<hash>__ is a placeholder for a value that is hidden from you. Files hold the real values, so a placeholder is not a bug or a template to fill in. Use it exactly as it is in commands, edits, searches and replies, and the real value is put back.`
}

/** These hooks do most of the redaction, so that a signed request, which `fetch` cannot change, is already clean. */
export function outboundHooks(guard: Guard): Hooks {
  const { sessions, detector, project, debug } = guard
  const note = placeholderNote(guard.settings.placeholder_prefix)

  /** OpenCode 1.19.5 shows the user a throw only from `chat.params`. So the hooks before it drop their `content` instead. */
  function openOrDrop(sessionID: string | undefined, content: unknown[]): Promise<SessionTree> {
    return sessions.open(sessionID).catch((error) => {
      if (!(error instanceof LostRecordError)) throw error
      content.length = 0
      return sessions.shared
    })
  }

  return {
    async "experimental.chat.messages.transform"(_, { messages }) {
      const sessionID = messages[0]?.info.sessionID ?? messages[0]?.parts[0]?.sessionID ?? ""
      detector.refresh()
      const { mapping, originals, rootID } = await openOrDrop(sessionID, messages)
      mapping.secrets.pin(sessionID)
      originals.set(sessionID, hideInMessages(messages, mapping, rootID))
      mapping.trim()
      debug(`${sessionID}: checked ${messages.length} messages; ${mapping.secrets.size} values are mapped`)
    },
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const { mapping, originals } = await openOrDrop(sessionID, system)
      originals.get(sessionID ?? "")?.inputs.push(...system)
      hideInList(system, mapping)
      if (system.length > 0 && !isTitlePrompt(system)) appendToSystem(system, note)
    },
    async "experimental.session.compacting"({ sessionID }, output) {
      const { mapping } = await sessions.open(sessionID)
      hideInList(output.context, mapping)
      output.prompt &&= mapping.redact(output.prompt)
    },
    async "tool.execute.after"(call, result) {
      if (!isCalledFromCode(call)) return
      const { mapping } = await sessions.open(call.sessionID)
      const redact: Rewrite = (text, name) => mapping.redact(text, name)
      mapping.redactTwice(() => {
        result.output = redact(result.output)
        result.metadata = rewriteData(result.metadata, redact)
      })
    },
    async "tool.definition"(_, output) {
      const { mapping } = sessions.shared
      output.description = mapping.redact(output.description)
      output.jsonSchema &&= rewriteBody(output.jsonSchema, (text) => mapping.redact(text)) as object
    },
    async "chat.params"({ sessionID, agent, model }) {
      const advice = avoidWebSocket(model, project.env)
      if (advice) throw new Error(`VibeGuard cannot check requests that travel over a WebSocket. ${advice}`)
      // This throws if the session's record is lost.
      await sessions.open(sessionID)
      // OpenCode 1.19.5 may request a title before any other hook has run.
      if (agent === AGENTS.title) return detector.refresh()
      // A summary keeps its placeholders in two cases. With Bedrock, the next compaction sends it in a signed request, and
      // OpenCode 1.19.5 shows it to no hook. In a job, `forLaterSessions` would mask values that the job still needs.
      if (agent === AGENTS.compaction && (guard.inJob || model.api.npm.includes("bedrock")))
        guard.keepHidden.add(sessionID)
      else guard.keepHidden.delete(sessionID)
    },
  }
}
