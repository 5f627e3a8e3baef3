import { once } from "node:events"
import { isUnattended } from "@agent-perks/builtin"
import { stopSignal } from "@agent-perks/system/cli"
import { loadProjectSetup, logToTerminal } from "./terminal.ts"

export async function start(flags: { intakeOnly?: boolean; workerOnly?: boolean }): Promise<void> {
  if (isUnattended(process.cwd())) throw new Error("An unattended run cannot start the gateway.")
  const setup = await loadProjectSetup()
  const perk = setup.config.perks.get("gateway")
  if (perk?.on === false) throw new Error(`The gateway is switched off in ${perk.layer.source}.`)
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
