import type { Client } from "@agent-perks/core"
import type { Message, Part } from "@opencode-ai/sdk"
import { authorOf, writtenBy } from "./origin.ts"
import { callHost } from "./permission.ts"
import { type Voice, voiceOf } from "./voice.ts"

export interface StoredMessage {
  info: Message
  parts: Part[]
}

/** Whether a message only holds something that we showed the user, and is no prompt. */
export function isNote(parts: Part[]): boolean {
  return parts.length > 0 && parts.every((part) => part.type === "text" && part.ignored && authorOf(part) === "perks")
}

export async function newestMessages(client: Client, sessionID: string, limit: number): Promise<StoredMessage[]> {
  return (await callHost(client, "get", `/session/${sessionID}/message?limit=${limit}`)) as StoredMessage[]
}

function savePart(client: Client, part: Part): Promise<unknown> {
  return callHost(client, "patch", `/session/${part.sessionID}/message/${part.messageID}/part/${part.id}`, part)
}

/** An id that sorts after those that OpenCode has made so far. */
export function newPartID(): string {
  const time = BigInt.asUintN(48, BigInt(Date.now() + 1) * 4096n + BigInt(partsMade++ % 4096))
  return `prt_${time.toString(16).padStart(12, "0")}${crypto.randomUUID().replaceAll("-", "").slice(0, 14)}`
}
let partsMade = 0

/**
 * Shows text in a session. The model is not called and is never sent it. The session keeps its agent and model, unless
 * `voice` sets them; `firstVoice` is for a session that has none yet.
 */
export async function postNote(
  client: Client,
  sessionID: string,
  text: string,
  { voice, firstVoice }: { voice?: Voice; firstVoice?: Voice } = {},
): Promise<StoredMessage> {
  const [last] = await newestMessages(client, sessionID, 1)
  const working = (await callHost(client, "get", "/session/status")) as Record<string, unknown>
  const part = { type: "text", text, ignored: true, metadata: writtenBy("perks") } as const
  if (!last || !working[sessionID]) {
    const body = { ...(voice ?? (last ? voiceOf(last.info) : firstVoice)), noReply: true, parts: [part] }
    return (await callHost(client, "post", `/session/${sessionID}/message`, body)) as StoredMessage
  }
  // A new message would cost the running turn one more model call. So the text joins the turn's own prompt, which may
  // have scrolled out of sight, and is shown as a toast too.
  const messageID = last.info.role === "user" ? last.info.id : last.info.parentID
  const added = { ...part, id: newPartID(), sessionID, messageID }
  await savePart(client, added)
  await client.tui.showToast({ body: { message: text, variant: "info", duration: 10_000 } })
  return { info: last.info, parts: [added] }
}

/** OpenCode titles a session only while it has a single visible prompt, so notes from before the first one are hidden. */
export async function hideEarlyNotes(client: Client, sessionID: string): Promise<void> {
  const [last] = await newestMessages(client, sessionID, 1)
  if (!last || !isNote(last.parts)) return
  const messages = await newestMessages(client, sessionID, 100)
  if (!messages.every(({ parts }) => isNote(parts))) return
  for (const part of messages.flatMap(({ parts }) => parts))
    await savePart(client, { ...part, synthetic: true } as Part)
}
