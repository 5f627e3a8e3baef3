import type { Part } from "@opencode-ai/sdk"
import { type AgentSelection, selectionOf } from "../agents.ts"
import { isNote, newID, writtenBy } from "../parts.ts"
import type { StoredMessage } from "../types.ts"
import type { HostAccess } from "./api.ts"

export async function newestMessages(
  { request }: HostAccess,
  sessionID: string,
  limit: number,
): Promise<StoredMessage[]> {
  return (await request("get", `/session/${sessionID}/message?limit=${limit}`)) as StoredMessage[]
}

function savePart({ request }: HostAccess, part: Part): Promise<unknown> {
  return request("patch", `/session/${part.sessionID}/message/${part.messageID}/part/${part.id}`, part)
}

/**
 * Shows text in a session, as a part that OpenCode never sends to the model. The session keeps its agent and model unless
 * `selection` sets them. `fallback` is for a session that has none yet.
 */
export async function postNote(
  host: HostAccess,
  sessionID: string,
  text: string,
  { selection, fallback }: { selection?: AgentSelection; fallback?: AgentSelection },
): Promise<StoredMessage> {
  const [last] = await newestMessages(host, sessionID, 1)
  const part = { type: "text", text, ignored: true, metadata: writtenBy("perks") } as const
  if (!last || !(await host.api.busySessions()).includes(sessionID))
    return host.api.addMessage(sessionID, {
      ...(selection ?? (last ? selectionOf(last.info) : fallback)),
      parts: [part],
    })
  // A new message would cost the running turn one more model call. So the text joins the turn's own prompt, which may
  // have scrolled out of sight, and is shown as a toast too.
  const messageID = last.info.role === "user" ? last.info.id : last.info.parentID
  const added = { ...part, id: newID("prt"), sessionID, messageID }
  await savePart(host, added)
  host.toast("Perks", text)
  return { info: last.info, parts: [added] }
}

/** OpenCode 1.19.5 titles a session only while it has one visible prompt, so notes from before that prompt are hidden. */
export async function hideEarlyNotes(host: HostAccess, sessionID: string): Promise<void> {
  const [last] = await newestMessages(host, sessionID, 1)
  if (!last || !isNote(last.parts)) return
  const messages = await newestMessages(host, sessionID, 100)
  if (!messages.every(({ parts }) => isNote(parts))) return
  for (const part of messages.flatMap(({ parts }) => parts)) await savePart(host, { ...part, synthetic: true } as Part)
}
