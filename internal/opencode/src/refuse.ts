import type { Hooks } from "@agent-perks/core"

/** Hooks that stop every model request. OpenCode shows the user a throw from `chat.params`, and from few other hooks. */
export function refuseRequests(reason: string, next = "restart OpenCode"): Hooks {
  return {
    "chat.params": async () => {
      throw new Error(`Perks stopped this request. ${reason}\nFix that, then ${next}.`)
    },
  }
}

/** Answers a model request in the provider's place. OpenCode 1.19.5 retries after a throw, but shows a 400's message and stops. */
export function refusalResponse(message: string): Response {
  const error = { type: "invalid_request_error", code: 400, status: "INVALID_ARGUMENT", message }
  return Response.json({ message, type: "error", error }, { status: 400 })
}
