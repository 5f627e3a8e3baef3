import { type BuiltinContext, defineBuiltin } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import { inTime, TIMEOUT_MS } from "./guard.ts"
import { followSessions } from "./sessions.ts"
import type { Messages } from "./types.ts"

/** Puts the host's message plugins in the path of OpenCode's messages. */
export const TinyAGI: Plugin = defineBuiltin({
  perk: "tinyagi",
  async start(context) {
    const { messages, client } = context as BuiltinContext & { messages: Messages }
    if (messages.plugins.length === 0) return {}
    const hooks = followSessions(messages, context)
    // OpenCode answers only once every plugin has started, so the first message waits for this and the start does not.
    const started = inTime(client.app.agents(), TIMEOUT_MS)
      .catch(() => undefined)
      .then((answer) => {
        const agents = (answer?.data ?? []).filter((agent) => !("hidden" in agent && agent.hidden))
        messages.emit("processor_start", { agents: agents.map(({ name }) => name), teams: [] })
      })
    return {
      ...hooks,
      "chat.message": (input, output) => started.then(() => hooks["chat.message"](input, output)),
    }
  },
})
