import type { Hooks } from "@agent-perks/core"
import { authorOf } from "./parts.ts"
import { TOOLS } from "./tools.ts"
import type { OpenCode, StoredMessage } from "./types.ts"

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
export function userWordsHooks(opencode: OpenCode): Hooks {
  return {
    // A command's expansion holds its template and the output of its shell.
    async "command.execute.before"({ arguments: typed }, { parts }) {
      for (const part of parts) if (part.type === "text") part.metadata = { ...part.metadata, perksTyped: typed }
    },
    // `task` posts the model's prompt to whichever session it is told to resume. For an unknown one, it starts a subagent.
    async "tool.execute.before"({ tool }, { args }) {
      if (tool !== TOOLS.subagent || !args?.task_id) return
      const session = await opencode.session(String(args.task_id)).catch(() => undefined)
      if (session && !session.parentID)
        throw new Error(`${args.task_id} is not a subagent's session, so a task cannot resume it. Leave task_id out.`)
    },
  }
}
