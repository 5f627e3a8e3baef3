import { defineBuiltin } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import { declaration } from "./declaration.ts"

/** Receives webhooks while OpenCode is open, and turns them into unattended runs. */
export const Gateway: Plugin = defineBuiltin(declaration, async ({ opencode, run, config, options }) => {
  // `opencode run` exits after one prompt, which would interrupt any delivery that it had started.
  if (run.unattended || opencode.oneShot) return {}
  const { loadSetup } = await import("./config/load.ts")
  const setup = await loadSetup(config, options)
  // The perk may be on globally, in which case many projects have no routes.
  if (setup.routes.size === 0) return {}
  const { startGateway } = await import("./gateway.ts")
  const dispose = await startGateway(setup, {
    roles: { intake: true, work: true },
    log: (level, message) => opencode.log(level, `gateway: ${message}`),
    onStartProblem: (message) => opencode.notifyUser("warn", `gateway: ${message}`, { atStart: true }),
  })
  return { dispose }
})
