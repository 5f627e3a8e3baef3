import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { renderActive } from "../runs/render.ts"
import { activeRuns, backlogs, currentLedger, describeToday, today } from "../runs/status.ts"

export function command(): Command {
  return new Command().option("--json", "print JSON").action(async ({ json }: { json?: boolean }) => {
    const ledger = await currentLedger()
    const footer = json ? [] : [...(await backlogs(ledger.env)), describeToday(await today(ledger))]
    print(activeRuns(ledger), json, (runs) =>
      [runs.length > 0 ? renderActive(runs) : "Nothing is running.", "", ...footer].join("\n"),
    )
  })
}
