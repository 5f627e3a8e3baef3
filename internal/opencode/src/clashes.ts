// The user or another plugin may have a command with the name of one of ours. Theirs keeps the name, ours keeps its second
// name, and the user is told.

import { secondName } from "@agent-perks/config/task"
import type { Part } from "@opencode-ai/sdk"
import { commandPart } from "./parts.ts"

/** A guard may refuse a command, and then its message never comes. A message this much later is another one. */
const MESSAGE_FOLLOWS_MS = 5000

/** The second name works in every project, so one set can serve all the projects of a process. */
const taken = new Set<string>()

/** What the user must type to reach a command of ours, for use in advice. */
export const slash = (name: string): string => `/${taken.has(name) ? secondName(name) : name}`

export interface Clashes {
  /** Tells the user that a name is taken, once in each load. */
  report(name: string, options?: { atStart?: boolean }): void
  /** OpenCode lists a skill as a command only if no command has its name. */
  reportSkill(name: string): void
  /** Notes that a command of ours has been sent by its usual name. */
  sent(sessionID: string, name: string, args: string): void
  /**
   * Some plugins list no command of a name that is taken, but answer it all the same, by rewriting its message after our
   * hook. This says whether that has happened to the message, and if so leaves it to them.
   */
  yieldIfRewritten(sessionID: string, parts: Part[]): boolean
}

export function watchClashes(warn: (message: string, options?: { atStart?: boolean }) => void): Clashes {
  const reported = new Set<string>()
  const pending = new Map<string, { name: string; typed: string; at: number }>()
  const describe = (name: string): string =>
    `/${name} belongs to another plugin or to a command of your own, and has none of Perks' limits. Perks' own is /${secondName(name)}.`

  return {
    report(name, options) {
      taken.add(name)
      if (!reported.has(name)) warn(describe(name), options)
      reported.add(name)
    },
    reportSkill(name) {
      if (!reported.has(name))
        warn(
          `/${name} is Perks' command, and not your skill "${name}". To use the skill, ask for it in words, or rename it.`,
        )
    },
    sent(sessionID, name, args) {
      pending.set(sessionID, { name, typed: commandPart(name, args).text, at: performance.now() })
    },
    yieldIfRewritten(sessionID, parts) {
      const sent = pending.get(sessionID)
      pending.delete(sessionID)
      if (!sent || performance.now() - sent.at > MESSAGE_FOLLOWS_MS) return false
      const tagged = parts.find((part) => part.type === "text" && part.metadata?.perksCommand)
      if (tagged?.type === "text") {
        // A plugin that adds to each message, or filters its words, does not answer the command.
        if (tagged.text.includes(sent.typed) || tagged.text.startsWith(`/${sent.name}`)) return false
        delete tagged.metadata?.perksCommand
      }
      // The list of commands still shows ours under this name, so the user is told each time.
      taken.add(sent.name)
      warn(describe(sent.name))
      return true
    },
  }
}
