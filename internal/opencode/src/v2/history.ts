// OpenCode 2.2.5 gives a plugin only the messages since the last compaction. A summary can name a placeholder whose value is in
// an earlier message, and what the user wrote there still counts. So those messages are read from OpenCode's database.

import { messageOf } from "@agent-perks/system"
import type { UserMessage } from "@opencode-ai/sdk"
import type { StoredMessage } from "../types.ts"
import type { Bridge } from "./bridge.ts"
import { databaseFile } from "./database.ts"
import type { HostMessage } from "./host.ts"
import { NOTE_TEXT } from "./messages.ts"
import { storedMessage } from "./parts.ts"

const EARLIER = `
  select id, type, data, (
    select json_group_array(json(data)) from (select data from session_part where message_id = message.id order by ordinal)
  ) as parts
  from session_message as message
  where session_id = ?1 and seq < (select seq from session_message where id = ?2)
  order by seq`

type Row = Record<"id" | "type" | "data" | "parts", string>

function messagesBefore(sessionID: string, messageID: string): HostMessage[] {
  const { Database } = process.getBuiltinModule("bun:sqlite") as typeof import("bun:sqlite")
  const database = new Database(databaseFile(process.env), { readonly: true })
  try {
    return database
      .query<Row, [string, string]>(EARLIER)
      .all(sessionID, messageID)
      .map(({ id, type, data, parts }) => ({
        ...JSON.parse(data),
        id,
        type,
        ...(parts !== "[]" && { content: JSON.parse(parts) }),
      }))
  } finally {
    database.close()
  }
}

function storedMessages({ directory }: Bridge, sessionID: string, messages: HostMessage[]): StoredMessage[] {
  let prompt: UserMessage | undefined
  return messages.flatMap((message) =>
    storedMessage(sessionID, message, directory).map(({ info, parts }) => {
      Object.assign(info.time, message.time)
      if (message.text === NOTE_TEXT) Object.assign(parts[0] ?? {}, { ignored: true })
      else if (info.role === "user") prompt = info
      else if (prompt) {
        info.parentID = prompt.id
        // Only a reply records who answered, and plugins look for that on the prompt.
        if (!prompt.agent)
          Object.assign(prompt, { agent: info.mode, model: { providerID: info.providerID, modelID: info.modelID } })
      }
      return { info, parts }
    }),
  )
}

/** The messages since the last compaction. */
export async function recentHistory(bridge: Bridge, sessionID: string): Promise<StoredMessage[]> {
  return storedMessages(bridge, sessionID, await bridge.ctx.session.context({ sessionID }))
}

/** All of a session's messages. If the earlier ones cannot be read, that is reported and they are left out. */
export async function wholeHistory(
  bridge: Bridge,
  sessionID: string,
  warn: (message: string) => void,
): Promise<StoredMessage[]> {
  const stored = (messages: HostMessage[]): StoredMessage[] => storedMessages(bridge, sessionID, messages)
  const recent = await bridge.ctx.session.context({ sessionID })
  const [first] = recent
  if (first?.type !== "compaction") return stored(recent)
  try {
    return stored([...messagesBefore(sessionID, first.id), ...recent])
  } catch (error) {
    warn(`The messages from before a compaction cannot be read: ${messageOf(error)}`)
    return stored(recent)
  }
}
