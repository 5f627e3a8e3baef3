import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { renderRunning, withTasks } from "../backlog/view.ts"
import { activeRuns, builtinStatus, currentLedger, describeToday, today } from "../runs/status.ts"

export function command(): Command {
  return new Command().option("--json", "print JSON").action(async ({ json }: { json?: boolean }) => {
    const ledger = await currentLedger()
    const footer = json
      ? []
      : [...(await builtinStatus(ledger.env, { onlyQueued: true })).queued, describeToday(await today(ledger))]
    const active = activeRuns(ledger).map((run) => withTasks(ledger, run.id, run))
    print(active, json, (runs) =>
      [runs.length > 0 ? renderRunning(runs) : "Nothing is running.", "", ...footer].join("\n"),
    )
  })
}
