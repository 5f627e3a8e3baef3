import { once } from "node:events"
import { runContext } from "@agent-perks/builtin"
import { stopSignal } from "@agent-perks/system/cli"
import { declaration } from "../declaration.ts"
import { loadProjectSetup, logToTerminal } from "./terminal.ts"

export async function start(flags: { intakeOnly?: boolean; workerOnly?: boolean }): Promise<void> {
  if (runContext(process.env).unattended) throw new Error("An unattended run cannot start the gateway.")
  const setup = await loadProjectSetup()
  const { perk, source } = setup.config.builtin(declaration.perk)
  if (perk === false) throw new Error(`The gateway is switched off in ${source}.`)
  const signal = stopSignal()
  const { startGateway } = await import("../gateway.ts")
  const stop = await startGateway(setup, {
    roles: { intake: !flags.workerOnly, work: !flags.intakeOnly },
    log: logToTerminal,
    onStartProblem: (message) => logToTerminal("warn", message),
    needsPort: true,
  })
  if (!signal.aborted) await once(signal, "abort")
  logToTerminal("info", "Stopping. Unfinished deliveries stay queued.")
  await stop()
}
