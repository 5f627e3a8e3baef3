import { isUnattended } from "@agent-perks/builtin"
import { logToTerminal, setupHere } from "./terminal.ts"

export async function start(flags: { intakeOnly?: boolean; workerOnly?: boolean }): Promise<void> {
  if (isUnattended(process.cwd())) throw new Error("An unattended run cannot start the gateway.")
  const setup = await setupHere()
  const perk = setup.config.perks.get("gateway")
  if (perk?.on === false) throw new Error(`The gateway is switched off in ${perk.layer.source}.`)
  const signalled = new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, resolve)
  })
  const { startGateway } = await import("../gateway.ts")
  const stop = await startGateway(setup, {
    roles: { intake: !flags.workerOnly, work: !flags.intakeOnly },
    log: logToTerminal,
    tell: (message) => logToTerminal("warn", message),
    needsPort: true,
  })
  await signalled
  logToTerminal("info", "Stopping. Unfinished deliveries stay queued.")
  await stop()
}
