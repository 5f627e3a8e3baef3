import type { HookOutput } from "@agent-perks/core"
import { TOOLS, userWordsIn } from "@agent-perks/opencode"
import type { JsonObject } from "@agent-perks/system"
import type { Mapping } from "../mapping/mapping.ts"
import { type Rewrite, rewriteData, rewriteUrl } from "./data.ts"

export type Message = HookOutput<"experimental.chat.messages.transform">["messages"][number]
type Part = Message["parts"][number]

/** Texts as they were before anything was hidden. */
export interface OriginalTexts {
  /** Tool output and user messages. A placeholder that appears in one of these is literal text. */
  inputs: string[]
  /** The text that the user typed. */
  userTexts: string[]
}

function rewriteFields(object: object, fields: readonly string[], rewrite: Rewrite): void {
  const record = object as JsonObject
  for (const field of fields) {
    const text = record[field]
    if (typeof text === "string") record[field] = rewrite(text)
  }
}

function rewritePart(part: Part, rewrite: Rewrite): void {
  if (part.type === "text") {
    if (!part.ignored) rewriteFields(part, ["text"], rewrite)
  } else if (part.type === "reasoning") {
    // A provider rejects signed reasoning that was changed. The model wrote it from redacted text, so it is safe.
    if (!/signature|encrypted|opaque/i.test(JSON.stringify(part.metadata ?? ""))) rewriteFields(part, ["text"], rewrite)
  } else if (part.type === "file") {
    rewriteFields(part, ["filename"], rewrite)
    if (part.url.startsWith("data:")) part.url = rewriteUrl(part.url, rewrite)
  } else if (part.type === "subtask") {
    rewriteFields(part, ["prompt", "description"], rewrite)
  } else if (part.type === "tool") {
    const { state } = part
    state.input = rewriteData(state.input, rewrite) as typeof state.input
    rewriteFields(state, ["output", "error", "raw"], rewrite)
    // OpenCode 1.19.5 sends `metadata.output` in place of the output of an interrupted tool.
    if (state.status !== "completed" && "metadata" in state) rewriteFields(state.metadata ?? {}, ["output"], rewrite)
    if (state.status === "completed") for (const file of state.attachments ?? []) rewritePart(file, rewrite)
  }
}

function collectOriginals(messages: Message[], rootID: string): OriginalTexts {
  const originals: OriginalTexts = { inputs: [], userTexts: [] }
  for (const { info, parts } of messages) {
    for (const part of parts) {
      if (part.type === "tool" && part.state.status === "completed" && part.tool !== TOOLS.subagent)
        originals.inputs.push(part.state.output)
      if (part.type === "text" && info.role === "user") originals.inputs.push(part.text)
    }
    if (info.sessionID === rootID) originals.userTexts.push(...userWordsIn({ info, parts }))
  }
  return originals
}

/** Hides the secrets of a conversation, in place. */
export function hideInMessages(messages: Message[], mapping: Mapping, rootID: string): OriginalTexts {
  const originals = collectOriginals(messages, rootID)
  const redact: Rewrite = (text, name) => mapping.redact(text, name)
  mapping.redactTwice(() => {
    for (const { parts } of messages) for (const part of parts) rewritePart(part, redact)
  })
  return originals
}
