import type { IncomingHttpHeaders } from "node:http"
import { ourName } from "@agent-perks/opencode/testing"
import type { Line } from "./lines.ts"

interface WireMessage {
  role: string
  content?: string | { text?: string }[] | null
}

export interface WireTool {
  name: string
  description: string
  parameters: Record<string, unknown>
}

/** One request as the model received it. */
export interface ModelRequest {
  /** OpenCode asks for a title once per session, beside the conversation. */
  kind: "chat" | "title"
  sessionID: string | undefined
  model: string
  headers: IncomingHttpHeaders
  /** The body, byte for byte. */
  raw: string
  body: Record<string, unknown>
  system: string
  messages: { role: string; text: string }[]
  /** The text of the newest message, which after a tool call is the tool's result. */
  last: string
  /** By the names that OpenCode 1 gives them. Their parameters are as sent. */
  tools: Record<string, WireTool>
  receivedAt: number
}

export function describeRequest(headers: IncomingHttpHeaders, raw: string, line: Line): ModelRequest {
  const body = JSON.parse(raw) as { model: string; messages?: WireMessage[]; tools?: { function: WireTool }[] }
  const all = (body.messages ?? []).map(({ role, content }) => ({
    role,
    text: Array.isArray(content) ? content.map((part) => part.text ?? "").join("\n") : (content ?? ""),
  }))
  const messages = all.filter(({ role }) => role !== "system")
  const nameOf = ({ name }: WireTool): string => (line === 2 ? ourName(name) : name)
  return {
    kind:
      !body.tools && /^(Generate a title|Here is the first message)/.test(messages[0]?.text ?? "") ? "title" : "chat",
    sessionID: headers["x-opencode-session-id"] as string | undefined,
    model: body.model,
    headers,
    raw,
    body,
    system: all.flatMap(({ role, text }) => (role === "system" ? [text] : [])).join("\n"),
    messages,
    last: messages.at(-1)?.text ?? "",
    tools: Object.fromEntries(
      (body.tools ?? []).map((tool) => [nameOf(tool.function), { ...tool.function, name: nameOf(tool.function) }]),
    ),
    receivedAt: Date.now(),
  }
}
