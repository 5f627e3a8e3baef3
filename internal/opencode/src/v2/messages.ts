// Shows hooks a request's messages in the specification's shape, and carries their changes back. Whatever that shape has
// no place for, such as a signature or an image, is taken from the original.

import type { FilePart, Part, ToolPart } from "@opencode-ai/sdk"
import type { AgentSelection } from "../agents.ts"
import type { StoredMessage } from "../types.ts"
import type { Content, RequestMessage } from "./host.ts"
import { hostArguments, hostName } from "./names.ts"
import { assistantInfo, type MessageIDs, mediaID, packedIn, textOf, textPart, toolPart, userInfo } from "./parts.ts"

/** The text of a message that is only there to show the user a note. */
export const NOTE_TEXT = "(The user was shown a note.)"

/** Marks a message that has been given its packed parts, since each of our plugins has an adapter of its own. */
const UNPACKED = "perksUnpacked"

/** OpenCode's messages are instances of its own classes. */
function copyOf(message: RequestMessage | undefined, changes: Partial<RequestMessage>): RequestMessage {
  return Object.assign(Object.create(Object.getPrototypeOf(message ?? {})), message, changes)
}

export const userMessage = (text: string): RequestMessage => ({ role: "user", content: [{ type: "text", text }] })

const isNote = ({ role, content }: RequestMessage): boolean =>
  role === "user" && content.length === 1 && content[0]?.text === NOTE_TEXT

/** Drops notes, and adds to each prompt the parts that travel in its metadata. */
export function prepareMessages(messages: RequestMessage[]): RequestMessage[] {
  const lastSaid = messages.findLastIndex((message) => !isNote(message))
  // Some providers refuse a request that ends with the model's own reply.
  const keepsLast = messages[lastSaid]?.role === "assistant"
  return messages.flatMap((message, index) => {
    const { content, metadata } = message
    if (isNote(message)) return keepsLast && index === messages.length - 1 ? message : []
    const rest = packedIn(metadata)?.rest ?? []
    if (rest.length === 0 || metadata?.[UNPACKED]) return message
    // Some formats join a message's parts with nothing in between.
    const added = rest.map(({ text }) => ({ type: "text", text: `\n\n${text}` }))
    return copyOf(message, { content: [...content, ...added], metadata: { ...metadata, [UNPACKED]: true } })
  })
}

function resultText({ type, value }: NonNullable<Content["result"]>): string {
  if (type === "content") return textOf(value as Content[])
  return typeof value === "string" ? value : JSON.stringify(value)
}

const urlOf = ({ media }: Content): string => media?.inline?.()?.dataUrl ?? ""

/** OpenCode takes a file's bytes only in an instance of its own class. */
function toMedia({ url, filename }: FilePart, original: Content): Content {
  const [header, mediaType] = (url !== urlOf(original) && /^data:([^;,]+);base64,/.exec(url)) || []
  if (!header || !original.media) return { ...original, filename }
  const source = { type: "base64", mediaType, data: url.slice(header.length) }
  return { ...original, filename, media: Reflect.construct(original.media.constructor, [{ source }]) }
}

function toPart(ids: MessageIDs, content: Content, index: number, result: Content["result"]): Part {
  const base = { ...ids, id: `${ids.messageID}-${index}` }
  const { type, text = "", id = "", name = "", input } = content
  if (type === "text") return { ...base, type, text }
  if (type === "media")
    return {
      ...base,
      type: "file",
      mime: content.media?.mediaType ?? "",
      url: urlOf(content),
      filename: content.filename,
    }
  if (type === "reasoning") {
    const metadata = { ...content.providerMetadata, encrypted: content.encrypted }
    return { ...base, type, text, metadata, time: { start: 0 } }
  }
  if (type !== "tool-call") return { ...base, type: "step-start" }
  const output = result && resultText(result)
  const status = !result ? "running" : result.type === "error" ? "error" : "completed"
  const outcome = { content: [{ type: "text", text: output }], error: { type: "", message: output ?? "" } }
  return toolPart(ids, id, name, { status, input, ...outcome })
}

function toContent(part: Part, original: Content | undefined): Content[] {
  if (part.type === "text") return part.ignored ? [] : [{ ...original, type: "text", text: part.text }]
  if (part.type === "tool") {
    const name = original?.name ?? hostName(part.tool)
    return [
      {
        ...original,
        type: "tool-call",
        id: part.callID,
        name,
        input: hostArguments(name, part.state.input, original?.input),
      },
    ]
  }
  if (!original) return []
  if (part.type === "reasoning") return [{ ...original, text: part.text }]
  return [part.type === "file" ? toMedia(part, original) : original]
}

function toResult({ state, callID, tool }: ToolPart, original: Content | undefined): Content | undefined {
  if (state.status !== "completed" && state.status !== "error") return original
  const text = state.status === "error" ? state.error : state.output
  const before = original?.result
  if (before && resultText(before) === text) return original
  const files = before?.type === "content" ? (before.value as Content[]).filter(({ type }) => type !== "text") : []
  const result =
    files.length > 0
      ? { type: "content", value: [{ type: "text", text }, ...files] }
      : { type: state.status === "error" ? "error" : "text", value: text }
  return { type: "tool-result", id: callID, name: hostName(tool), ...original, result }
}

/** Runs `transform` on the messages, and returns them as it leaves them. */
export async function transformMessages(
  messages: RequestMessage[],
  sessionID: string,
  selection: AgentSelection,
  transform: (messages: StoredMessage[]) => Promise<StoredMessage[]>,
): Promise<RequestMessage[]> {
  const originals = new Map<string, RequestMessage>()
  const contents = new Map<string, Content>()
  /** By the id of its call's part. Some providers use one call id again in later messages. */
  const results = new Map<string, { message: RequestMessage; content: Content }>()

  function answersAfter(position: number): Map<string | undefined, { message: RequestMessage; content: Content }> {
    const found: ReturnType<typeof answersAfter> = new Map()
    for (let next = position + 1; messages[next]?.role === "tool"; next++) {
      const message = messages[next] as RequestMessage
      for (const content of message.content) found.set(content.id, { message, content })
    }
    return found
  }

  const shown = messages.flatMap((message, position): StoredMessage[] => {
    if (message.role === "tool") return []
    const messageID = message.id && !originals.has(message.id) ? message.id : `msg_${position}`
    const ids = { sessionID, messageID }
    originals.set(messageID, message)
    const answers = answersAfter(position)
    const packed = packedIn(message.metadata)
    const { first, rest = [] } = packed ?? {}
    let media = 0
    const parts = message.content.map((content, index) => {
      const answer = content.type === "tool-call" ? answers.get(content.id) : undefined
      // A user's message that has no metadata was written by OpenCode or a plugin.
      const own = message.role === "user" && message.metadata ? first : { synthetic: message.role !== "assistant" }
      // The packed parts come last here, but are numbered as `chat.message` saw them: straight after the prompt's own text.
      const inRest = index - (message.content.length - rest.length)
      const number = inRest >= 0 ? inRest + 1 : index && index + rest.length
      const part =
        content.type === "text"
          ? textPart(ids, number, { ...(rest[inRest] ?? own), text: content.text ?? "" })
          : toPart(ids, content, number, answer?.content.result)
      if (content.type === "media") part.id = mediaID(ids, media++, packed)
      contents.set(part.id, content)
      if (answer) results.set(part.id, answer)
      return part
    })
    return [{ info: (message.role === "assistant" ? assistantInfo : userInfo)(ids, selection), parts }]
  })

  return (await transform(shown)).flatMap(({ info, parts }) => {
    const original = originals.get(info.id)
    const content = parts.flatMap((part) => toContent(part, contents.get(part.id)))
    const answers = parts.flatMap((part) => {
      const before = results.get(part.id)
      const result = part.type === "tool" && toResult(part, before?.content)
      return result ? copyOf(before?.message, { role: "tool", content: [result] }) : []
    })
    return content.length === 0 ? [] : [copyOf(original, { role: original?.role ?? info.role, content }), ...answers]
  })
}
