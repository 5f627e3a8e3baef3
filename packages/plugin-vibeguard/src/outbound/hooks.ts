import type { Hooks } from "@agent-perks/core"
import { AGENTS, isCalledFromCode, webSocketVariable } from "@agent-perks/opencode"
import type { Guard } from "../guard.ts"
import type { Mapping } from "../mapping/mapping.ts"
import { rewriteBody } from "./body.ts"
import { type Rewrite, rewriteData } from "./data.ts"
import type { FetchGuard } from "./fetch-guard.ts"
import { hideInMessages } from "./messages.ts"

function hideInList(texts: string[], mapping: Mapping): void {
  mapping.redactTwice(() => {
    for (const [index, text] of texts.entries()) texts[index] = mapping.redact(text)
  })
}

/** These hooks do most of the redaction, so that a signed request, which `fetch` cannot change, is already clean. */
export function outboundHooks(guard: Guard, fetchGuard: FetchGuard): Hooks {
  const { sessions, detector, project, debug } = guard
  return {
    async "experimental.chat.messages.transform"(_, { messages }) {
      const sessionID = messages[0]?.info.sessionID ?? messages[0]?.parts[0]?.sessionID ?? ""
      detector.refresh()
      const { mapping, originals, rootID } = await sessions.open(sessionID)
      mapping.secrets.pin(sessionID)
      originals.set(sessionID, hideInMessages(messages, mapping, rootID))
      mapping.trim()
      debug(`${sessionID}: checked ${messages.length} messages; ${mapping.secrets.size} values are mapped`)
    },
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const { mapping, originals } = await sessions.open(sessionID)
      originals.get(sessionID ?? "")?.inputs.push(...system)
      hideInList(system, mapping)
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
      const variable = webSocketVariable(model.providerID, project.env)
      if (variable) throw new Error(`VibeGuard cannot check requests that travel over a WebSocket. Unset ${variable}.`)
      // OpenCode 1.19.5 may request a title before any other hook has run.
      if (agent === AGENTS.title) return detector.refresh()
      // A summary keeps its placeholders in two cases. With Bedrock, the next compaction sends it in a signed request, and
      // OpenCode 1.19.5 shows it to no hook. In a job, `forLaterSessions` would mask values that the job still needs.
      if (agent === AGENTS.compaction && (guard.inJob || model.api.npm.includes("bedrock")))
        guard.keepHidden.add(sessionID)
      else guard.keepHidden.delete(sessionID)
    },
    async "chat.headers"({ sessionID }, { headers }) {
      Object.assign(headers, fetchGuard.sessionHeader(sessionID))
    },
  }
}
