import { callHost, type StoredMessage, userWordsIn } from "@agent-perks/builtin"
import type { Client } from "@agent-perks/core"

async function rootOf(client: Client, sessionID: string): Promise<string> {
  const { parentID } = (await callHost(client, "get", `/session/${sessionID}`)) as { parentID?: string }
  return parentID ? rootOf(client, parentID) : sessionID
}

/** What a person wrote in this conversation, for its subagents too. */
export async function userWords(client: Client, sessionID: string): Promise<string> {
  const root = await rootOf(client, sessionID)
  const messages = (await callHost(client, "get", `/session/${root}/message`)) as StoredMessage[]
  return messages.flatMap(userWordsIn).join("\n\n")
}
