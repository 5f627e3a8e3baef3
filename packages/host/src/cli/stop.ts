import { findRow, heldRows } from "@agent-perks/ledger"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { viewOf } from "../backlog/view.ts"
import { describeBacklog } from "../report/render.ts"
import { describeStop, isActive, refuseIfUnattended, stopRuns } from "../runs/actions.ts"
import { builtinStatus, currentLedger, dollars } from "../runs/status.ts"

async function stop(given: string[], { all, json }: { all?: boolean; json?: boolean }): Promise<void> {
  refuseIfUnattended("stop runs")
  if (Boolean(all) === given.length > 0) throw new Error("Give the id of a run, or --all. `perks ps` lists them.")
  const ledger = await currentLedger()
  const rows = all ? heldRows(ledger) : given.map((id) => findRow(ledger, id))
  const idle = rows.find((row) => !isActive(row))
  if (idle?.state === "queued")
    throw new Error(`${idle.id} is queued, and not running. Use: perks gateway cancel ${idle.ref}`)
  if (idle) throw new Error(`${idle.id} has ended already.`)

  const stopped = await stopRuns(
    ledger,
    rows.map(({ id }) => id),
  )
  if (stopped.some(isActive)) process.exitCode = 1
  const lines = stopped.map((row) => {
    if (isActive(row)) return describeStop(row)
    if (row.kind === "backlog") return `${describeBacklog(ledger, row)}\nTo go on: perks resume ${row.id}`
    return `Stopped ${row.id} after ${dollars(row.cost)}.${row.sessionID ? ` To go on: perks reply ${row.id} "Go on"` : ""}`
  })
  // Queued work takes the slots that have just been freed.
  const queued = all ? (await builtinStatus(ledger.env, { onlyQueued: true })).queued : []
  const result = stopped.map((row) => {
    const { id, state, cost, record } = row
    return { id, state, outcome: record?.outcome, cost, ...(row.kind === "backlog" && viewOf(ledger, row)) }
  })
  print(result, json, () => [...(lines.length > 0 ? lines : ["Nothing is running."]), ...queued].join("\n"))
}

export function command(): Command {
  return new Command()
    .argument("[id...]", "a run's id, or the start of one")
    .option("--all", "every run that works or waits")
    .option("--json", "print JSON")
    .action(stop)
}
