import type { Client, Hooks } from "@agent-perks/core"
import type { StoredMessage } from "./note.ts"
import { authorOf } from "./origin.ts"

/**
 * What a person wrote in one message of a root session; a subagent's "user" is the model. It leaves out attached files,
 * which are synthetic, and all of a command but its arguments. A plugin that relies on it needs `userWordsHooks`.
 */
export function userWordsIn({ info, parts }: StoredMessage): string[] {
  if (info.role !== "user") return []
  return parts.flatMap((part) =>
    part.type === "text" && !part.synthetic && !part.ignored && authorOf(part) === "user"
      ? String(part.metadata?.perksTyped ?? part.text)
      : [],
  )
}

/** Covers the two ways in which OpenCode stores other text as if the user had typed it. Several plugins may add these. */
export function userWordsHooks({ client }: { client: Client }): Hooks {
  return {
    // A command's expansion holds its template and the output of its shell.
    async "command.execute.before"({ arguments: typed }, { parts }) {
      for (const part of parts) if (part.type === "text") part.metadata = { ...part.metadata, perksTyped: typed }
    },
    // `task` posts the model's prompt to whichever session it is told to resume. For an unknown one, it starts a subagent.
    async "tool.execute.before"({ tool }, { args }) {
      if (tool !== "task" || !args?.task_id) return
      const { data: session } = await client.session.get({ path: { id: String(args.task_id) } })
      if (session && !session.parentID)
        throw new Error(`${args.task_id} is no subagent's session, so a task cannot resume it. Leave task_id out.`)
    },
  }
}
