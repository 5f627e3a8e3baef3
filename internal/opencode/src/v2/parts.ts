// A prompt in OpenCode 2 is one text. The parts that hooks know travel in its metadata, and join it on the way to the model.

import { dig, type JsonObject } from "@agent-perks/system"
import type { AssistantMessage, Part, TextPart, ToolPart, UserMessage } from "@opencode-ai/sdk"
import type { AgentSelection } from "../agents.ts"
import type { StoredMessage } from "../types.ts"
import type { Content, HostFile, HostMessage, ToolState, Usage } from "./host.ts"
import { ourArguments, ourName, ourSelection } from "./names.ts"
import { fileMetadata } from "./tool-metadata.ts"

export interface MessageIDs {
  sessionID: string
  messageID: string
}

export type TextFields = Pick<TextPart, "text" | "synthetic" | "ignored" | "metadata"> & { id?: string }

/** What is kept under `perksParts` in a prompt's metadata. */
export interface PackedParts {
  /** The marks on the prompt's own text. */
  first: Omit<TextFields, "text">
  /** More text for the model, which the user does not see. */
  rest: TextFields[]
  /** The ids of its images and other media, in order. */
  media?: string[]
}

export const NO_TOKENS = { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } }
export const NO_SELECTION: AgentSelection = ourSelection("", { id: "", providerID: "" })

export const packedIn = (metadata: JsonObject | undefined): PackedParts | undefined =>
  metadata?.perksParts as PackedParts | undefined

/** OpenCode 2 keeps such a file as a part of its message, and turns any other into text. */
export const isMedia = (mime: string): boolean => /^(image|audio|video)\/|\/pdf$/.test(mime)

/** The id of a message's image or other media. A plugin may note it in one hook, and look for it in another. */
export const mediaID = ({ messageID }: MessageIDs, place: number, packed?: PackedParts): string =>
  packed?.media?.[place] ?? `${messageID}-media-${place}`

export function packParts(parts: object[]): { text: string; metadata: JsonObject } {
  const texts = (parts as Part[])
    .filter((part): part is TextPart => part.type === "text" && !part.ignored)
    .map(({ id, text, synthetic, metadata }) => ({ id, text, synthetic, metadata }))
  const [{ text, id: _id, ...first } = { text: "" }, ...rest] = texts
  const media = (parts as Part[]).flatMap((part) => (part.type === "file" && isMedia(part.mime) && part.id) || [])
  const perksParts = { first, rest, media: media.length > 0 ? media : undefined }
  // OpenCode refuses metadata that holds `undefined`.
  return { text, metadata: JSON.parse(JSON.stringify({ perksParts })) }
}

/** The file parts, as a prompt's `files`. */
export const packFiles = (parts: object[]): HostFile[] =>
  (parts as Part[]).flatMap((part) =>
    part.type === "file" ? { uri: part.url, ...(part.filename && { name: part.filename }) } : [],
  )

export function textPart(ids: MessageIDs, index: number, fields: TextFields): TextPart {
  return { ...fields, ...ids, id: fields.id ?? `${ids.messageID}-${index}`, type: "text" }
}

export function unpackParts(ids: MessageIDs, text: string, metadata: JsonObject | undefined): Part[] {
  const { first, rest = [] } = packedIn(metadata) ?? {}
  return [{ ...first, text }, ...rest].map((fields, index) => textPart(ids, index, fields))
}

export function userInfo({ sessionID, messageID }: MessageIDs, { agent, model, variant }: AgentSelection): UserMessage {
  const chosen = { ...model, variant }
  return { id: messageID, sessionID, role: "user", time: { created: Date.now() }, agent, model: chosen }
}

export function assistantInfo(
  { sessionID, messageID }: MessageIDs,
  { agent, model, variant }: AgentSelection,
  { cost = 0, tokens = NO_TOKENS, finish }: Usage & { finish?: string } = {},
): AssistantMessage {
  const known = { id: messageID, sessionID, agent, mode: agent, ...model, variant, cost, tokens, finish }
  return { ...known, role: "assistant", parentID: "", time: { created: Date.now() }, path: { cwd: "", root: "" } }
}

export function textOf(content: Content[] | string = []): string {
  return typeof content === "string" ? content : content.flatMap(({ text }) => text ?? []).join("\n")
}

export function toolPart(ids: MessageIDs, callID: string, name: string, state: ToolState, directory = ""): ToolPart {
  const time = { start: Date.now(), end: Date.now() }
  const input = ourArguments(name, state.input)
  const metadata = { ...state.metadata, sessionId: dig(state.metadata, ["sessionID"]) }
  const call = { ...ids, id: `${ids.messageID}-${callID}`, type: "tool", callID, tool: ourName(name) } as const
  if (state.status === "error")
    return { ...call, state: { status: "error", input, time, error: state.error?.message ?? "" } }
  if (state.status !== "completed") return { ...call, state: { status: "running", input, time } }
  const title = String(input.command ?? input.filePath ?? "")
  const output = textOf(state.content)
  if (directory) Object.assign(metadata, fileMetadata(name, input, state.metadata, output, directory))
  return { ...call, state: { status: "completed", input, time, title, metadata, output } }
}

/** A stored message in the specification's shape. Those that only record a switch of agent, say, have none. */
export function storedMessage(sessionID: string, message: HostMessage, directory?: string): StoredMessage[] {
  const { id: messageID, type, text = "", summary = "", agent = "", model, content = [] } = message
  const ids = { sessionID, messageID }
  const selection = model ? ourSelection(agent, model) : NO_SELECTION
  if (type === "user") return [{ info: userInfo(ids, selection), parts: unpackParts(ids, text, message.metadata) }]
  if (type === "synthetic")
    return [{ info: userInfo(ids, selection), parts: [textPart(ids, 0, { text, synthetic: true })] }]
  const info = assistantInfo(ids, selection, message)
  if (type === "compaction") return [{ info: { ...info, summary: true }, parts: [textPart(ids, 0, { text: summary })] }]
  if (type !== "assistant") return []
  const parts = content.flatMap((part, index): Part[] => {
    if (part.state) return [toolPart(ids, part.id ?? "", part.name ?? "", part.state, directory)]
    return part.type === "text" ? [textPart(ids, index, { text: part.text ?? "" })] : []
  })
  return [{ info, parts }]
}
