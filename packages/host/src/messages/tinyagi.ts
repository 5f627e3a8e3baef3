import { defineBuiltin } from "@agent-perks/builtin"
import type { Plugin, PluginInput } from "@agent-perks/core"
import { withDeadline } from "@agent-perks/system"
import { declaration } from "./declaration.ts"
import { TIMEOUT_MS } from "./results.ts"
import { followSessions } from "./sessions.ts"
import type { Messages } from "./types.ts"

/** Puts the host's message plugins in the path of OpenCode's messages. */
export const TinyAGI: Plugin = (input, options) => {
  const { messages } = input as PluginInput & { messages: Messages }
  return defineBuiltin(declaration, async (context) => {
    if (messages.plugins.length === 0) return {}
    const hooks = followSessions(messages, context)
    // OpenCode answers only once every plugin has started, so the first message waits for this and the start does not.
    const started = withDeadline(context.opencode.agents(), TIMEOUT_MS, "")
      .catch(() => [])
      .then((agents) => {
        const names = agents.filter(({ hidden }) => !hidden).map(({ name }) => name)
        messages.emit("processor_start", { agents: names, teams: [] })
      })
    return { ...hooks, "chat.message": (message, output) => started.then(() => hooks["chat.message"](message, output)) }
  })(input, options)
}
