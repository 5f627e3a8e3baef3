import type { Hooks } from "@agent-perks/core"

/** Hooks that stop every model request. OpenCode shows the user a throw from `chat.params`, and from few other hooks. */
export function refuseRequests(reason: string, next = "restart OpenCode"): Hooks {
  return {
    "chat.params": async () => {
      throw new Error(`Perks stopped this request. ${reason}\nFix that, then ${next}.`)
    },
  }
}
