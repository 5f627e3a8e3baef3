import { spawn } from "node:child_process"
import { setTimeout as sleep } from "node:timers/promises"
import { newRunID } from "@agent-perks/outcomes"
import { openLedger, readRow } from "@agent-perks/outcomes/ledger"

/** Starts `perks run` or `perks reply` in a process that outlives this one, and returns the run's id once the ledger has it. */
export async function startDetached([command = "", ...rest]: string[], stdin?: string): Promise<string> {
  const id = newRunID()
  const ledger = openLedger(process.env)
  const args = [...process.execArgv, process.argv[1] ?? "", command, "--detached-as", id, ...rest]
  const child = spawn(process.execPath, args, {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
    windowsHide: true,
  })
  child.stdin.on("error", () => {}).end(stdin)
  for (let exited = false; !readRow(ledger, id); exited = child.exitCode !== null || child.signalCode !== null) {
    if (exited) throw new Error("The run did not start. Try it in a terminal, without --detach, to see why.")
    await sleep(20)
  }
  child.unref()
  return id
}
