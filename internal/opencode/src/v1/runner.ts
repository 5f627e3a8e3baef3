import type { Hooks } from "@agent-perks/core"
import { steadyTheClock } from "../patches/steady-clock.ts"
import { answerRunner } from "../private-host/plugin-end.ts"
import type { RpcHandlers } from "../types.ts"

export function runnerHooks(handlers: RpcHandlers): Hooks {
  steadyTheClock()
  return {
    ...answerRunner(handlers),
    async config(config) {
      config.permission = { ...config.permission, question: "deny", plan_enter: "deny", plan_exit: "deny" } as object
      // Refusing one of several waiting prompts refuses the others without a reason, which would end the turn.
      config.experimental = { ...config.experimental, continue_loop_on_deny: true } as object
    },
  }
}
