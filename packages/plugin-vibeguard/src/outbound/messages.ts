import { userWordsIn } from "@agent-perks/builtin"
import type { HookOutput } from "@agent-perks/core"
import type { JsonObject } from "@agent-perks/system"
import type { Mapping } from "../mapping/mapping.ts"
import { type Rewrite, rewriteData, rewriteUrl } from "./data.ts"

export type Message = HookOutput<"experimental.chat.messages.transform">["messages"][number]
type Part = Message["parts"][number]

/** Texts as they were before anything was hidden. */
export interface Heard {
  /** What the model did not write. A placeholder in one of these is just text. */
  inputs: string[]
  /** What the person wrote. */
  written: string[]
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
    // A provider rejects reasoning that no longer fits its signature. It was written from hidden text anyway.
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
    // OpenCode sends this in place of the output of an interrupted tool.
    if (state.status !== "completed" && "metadata" in state) rewriteFields(state.metadata ?? {}, ["output"], rewrite)
    if (state.status === "completed") for (const file of state.attachments ?? []) rewritePart(file, rewrite)
  }
}

function hear(messages: Message[], rootID: string): Heard {
  const heard: Heard = { inputs: [], written: [] }
  for (const { info, parts } of messages) {
    for (const part of parts) {
      if (part.type === "tool" && part.state.status === "completed" && part.tool !== "task")
        heard.inputs.push(part.state.output)
      if (part.type === "text" && info.role === "user") heard.inputs.push(part.text)
    }
    if (info.sessionID === rootID) heard.written.push(...userWordsIn({ info, parts }))
  }
  return heard
}

/** Hides the secrets of a conversation, in place. */
export function hideInMessages(messages: Message[], mapping: Mapping, rootID: string): Heard {
  const heard = hear(messages, rootID)
  const redact: Rewrite = (text, name) => mapping.redact(text, name)
  mapping.thoroughly(() => {
    for (const { parts } of messages) for (const part of parts) rewritePart(part, redact)
  })
  return heard
}
