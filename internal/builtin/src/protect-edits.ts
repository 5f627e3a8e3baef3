import { relative } from "node:path"
import type { PerksConfig } from "@agent-perks/config"
import type { Hooks } from "@agent-perks/core"
import { describeEdit, editTargets } from "@agent-perks/opencode"
import { foldPath, isWithin, sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import { askConsent } from "./consent.ts"
import type { HostContext } from "./context.ts"
import { mergeHooks } from "./merge-hooks.ts"
import { guardSessionMoves } from "./session-moves.ts"

/** For the arguments of each call, the files that a person has approved. So several plugins ask only once between them. */
const approvals = sharedState(WHOLE_PROCESS, "approved edits", () => new WeakMap<object, Set<string>>())

/** The protected files that this process may have created, with consent or by its own hand. A sandbox leaves them where they are. */
export const permittedFiles: Set<string> = sharedState(WHOLE_PROCESS, "permitted files", () => new Set<string>())

const RESTART_NOTE =
  "A change to a plugin or to OpenCode's settings may need a restart. `perks doctor` checks that all of it loads."

/**
 * Has a person approve each edit of a file that decides what runs later or which guards are on, and guards session moves.
 * Put these hooks last, so that they see a call's arguments as the other plugins leave them.
 */
export function protectEdits(context: HostContext & { config: PerksConfig }): Hooks {
  /** A hook gets no abort signal, so these withdraw a prompt whose turn has ended. A late approval must not write the file. */
  const turns = new Map<string, AbortController>()
  const awaitingNote = new Set<string>()
  const edits: Hooks = {
    async event({ event }) {
      if (event.type !== "session.idle") return
      turns.get(event.properties.sessionID)?.abort()
      turns.delete(event.properties.sessionID)
    },
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      const targets = editTargets(tool, args, context.directory)
      if (targets.length === 0) return
      const { findProtected } = await import("./protected-files.ts")
      const approved = approvals.get(args) ?? new Set()
      const files = (await findProtected(context.config, targets)).filter((file) => !approved.has(file))
      if (files.length === 0) return

      const names = files.map((file) => (isWithin(file, context.directory) ? relative(context.directory, file) : file))
      const what = `edit ${names.join(" and ")}, which can change what runs later or which guards are on`
      const turn = turns.get(sessionID) ?? new AbortController()
      turns.set(sessionID, turn)
      await askConsent(context, { sessionID, abort: turn.signal }, what, describeEdit(tool, args))
      approvals.set(args, new Set([...approved, ...files]))
      for (const file of files) permittedFiles.add(file)
      awaitingNote.add(callID)
    },
    async "tool.execute.after"({ callID }, result) {
      // Otherwise the model may tell the user that a new guard is already in force.
      if (awaitingNote.delete(callID)) result.output += `\n${RESTART_NOTE}`
    },
  }
  return mergeHooks(edits, guardSessionMoves(context))
}

/** Refuses every edit of the files that a builtin changes only through its own tools. `isOwn` gets a path from `foldPath`. */
export function refuseEdits(directory: string, isOwn: (path: string) => boolean, advice: string): Hooks {
  return {
    async "tool.execute.before"({ tool }, { args }) {
      for (const { given, named, real } of editTargets(tool, args, directory))
        if ([named, ...real].map(foldPath).some(isOwn)) throw new Error(`Not edited: ${given} ${advice}`)
    },
  }
}
