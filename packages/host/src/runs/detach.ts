import { spawn } from "node:child_process"
import { setTimeout as sleep } from "node:timers/promises"
import { newRunID, type OutcomeRecord, openLedger, readProgress, readRow } from "@agent-perks/ledger"

/** Making a workspace can take minutes, and nobody who detaches a run wants to wait for that. */
const START_WAIT_MS = 20_000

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
    await sleep(5)
  }
  child.unref()
  return id
}

/** Waits until a run asks its model or waits for a slot. It returns the check before the work, and the record of an early end. */
export async function awaitStart(id: string): Promise<{ ending?: OutcomeRecord; baseline?: string }> {
  const ledger = openLedger(process.env)
  let baseline: string | undefined
  for (const giveUp = performance.now() + START_WAIT_MS; performance.now() < giveUp; await sleep(10)) {
    const [row, progress] = [readRow(ledger, id), readProgress(ledger, id)]
    const [result, running] = ["baseline", "check"].map((wanted) => progress.find(({ type }) => type === wanted)?.text)
    baseline = result ?? (running && `Still running: ${running}.`)
    if (!row || row.calls > 0 || progress.some(({ type }) => type === "waiting")) break
    if (row.state === "ended") return { ending: row.record }
  }
  return { baseline }
}
