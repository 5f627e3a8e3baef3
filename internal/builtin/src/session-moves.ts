import type { Hooks } from "@agent-perks/core"
import { TOOLS } from "@agent-perks/opencode"
import { askConsent } from "./consent.ts"
import type { HostContext } from "./context.ts"

/** Limits and guards belong to a project directory, so a session that the agent moves elsewhere would leave them behind. */
export function guardSessionMoves(context: HostContext): Hooks {
  const { run, registry } = context
  return {
    async "tool.execute.before"({ tool, sessionID }, { args }) {
      if (tool !== TOOLS.moveSession) return
      if (run.unattended || registry.drivers.size > 0)
        throw new Error(
          "A session cannot move during a run, a goal or a loop, whose limits hold only here. Work in this folder.",
        )
      if (registry.redactor)
        await askConsent(context, { sessionID }, `move the session to ${args.directory}, where VibeGuard may be off`)
    },
  }
}
