import type { Client, Hooks } from "@agent-perks/core"
import { authorOf, callHost, type StoredMessage } from "@agent-perks/core/session"

/**
 * OpenCode stores a command's expansion, shell output and all, as if the user had typed it. This notes on each such part
 * what they did type.
 */
export const markExpansions: Hooks["command.execute.before"] = async ({ arguments: typed }, { parts }) => {
  for (const part of parts) if (part.type === "text") part.metadata = { ...part.metadata, perksTyped: typed }
}

async function rootOf(client: Client, sessionID: string): Promise<string> {
  const { parentID } = (await callHost(client, "get", `/session/${sessionID}`)) as { parentID?: string }
  return parentID ? rootOf(client, parentID) : sessionID
}

/** What a person wrote in this conversation. A subagent's prompt is the model's, so only the root session counts. */
export async function userWords(client: Client, sessionID: string): Promise<string> {
  const root = await rootOf(client, sessionID)
  const messages = (await callHost(client, "get", `/session/${root}/message`)) as StoredMessage[]
  return messages
    .flatMap(({ info, parts }) => (info.role === "user" ? parts : []))
    .flatMap((part) =>
      // The content of an attached file is synthetic.
      part.type === "text" && !part.synthetic && !part.ignored && authorOf(part) === "user"
        ? String(part.metadata?.perksTyped ?? part.text)
        : [],
    )
    .join("\n\n")
}
