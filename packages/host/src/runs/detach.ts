import { spawn } from "node:child_process"
import { setTimeout as sleep } from "node:timers/promises"
import {
  type Ledger,
  newRunID,
  type OutcomeRecord,
  openLedger,
  type ProgressLine,
  type Row,
  readProgress,
  readRow,
  runsOfBacklogs,
} from "@agent-perks/ledger"

/** Making a workspace can take minutes, and nobody who detaches a run wants to wait for that. */
const START_WAIT_MS = 20_000
/** A whole night depends on a backlog's check, so its first result is worth a longer wait. */
const LIST_CHECK_WAIT_MS = 300_000

/**
 * Starts a command in a process that outlives this one, and returns the id of its row once the ledger has that. `known` is
 * the backlog that the command opens again, as it was until then.
 */
export async function startDetached(
  [command = "", ...rest]: string[],
  { stdin, known }: { stdin?: string; known?: Row } = {},
): Promise<string> {
  const id = newRunID()
  const ledger = openLedger(process.env)
  const args = [...process.execArgv, process.argv[1] ?? "", command, "--detached-as", id, ...rest]
  const child = spawn(process.execPath, args, {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
    windowsHide: true,
  })
  child.stdin.on("error", () => {}).end(stdin)
  const begun = (): string | undefined =>
    readRow(ledger, id)?.id ?? (readRow(ledger, known?.id ?? "")?.at === known?.at ? undefined : known?.id)
  for (let exited = false; !begun(); exited = child.exitCode !== null || child.signalCode !== null) {
    if (exited) throw new Error("The run did not start. Try it in a terminal, without --detach, to see why.")
    await sleep(5)
  }
  child.unref()
  return begun() ?? id
}

const hasBegun = (ledger: Ledger, row: Row): boolean =>
  row.kind === "backlog"
    ? runsOfBacklogs(ledger, [row.id]).some((run) => run.state !== "ended" && hasBegun(ledger, run))
    : row.calls > 0 || readProgress(ledger, row.id).some(({ type }) => type === "waiting")

/** Waits until a run asks its model or waits for a slot, and shows the check before the work. It returns the record of an early end. */
export async function awaitStart(
  id: string,
  show: (line: Pick<ProgressLine, "type" | "text">) => void,
): Promise<OutcomeRecord | undefined> {
  const ledger = openLedger(process.env)
  let [after, began] = [0, performance.now()]
  let running: string | undefined
  for (; ; await sleep(10)) {
    const row = readRow(ledger, id)
    const isBacklog = row?.kind === "backlog"
    for (const line of readProgress(ledger, id, after)) {
      const { type, text } = line
      after = line.line
      if (type === "check") running ??= text
      if (type === "baseline") [running, began] = ["", isBacklog ? performance.now() : began]
      if (type === "baseline" || (isBacklog && (type === "warning" || running === text))) show(line)
    }
    if (!row || hasBegun(ledger, row)) return undefined
    if (row.state === "ended") return row.record
    if (performance.now() - began > (isBacklog && running ? LIST_CHECK_WAIT_MS : START_WAIT_MS)) break
  }
  if (running) show({ type: "baseline", text: `Still running: ${running}.` })
  return undefined
}
