import { Command } from "commander"
import { refuseIfUnattended } from "../runs/actions.ts"
import { describeDiscard, discard, findChange, printRefusal } from "../runs/changes.ts"
import { currentLedger } from "../runs/status.ts"
import { attendeeOf, printRebuilt } from "./attend-backlog.ts"

export function command(): Command {
  return new Command()
    .argument("<id>", "a run's id, or the start of one")
    .option("--json", "print JSON")
    .action(async (given: string, { json }: { json?: boolean }) => {
      refuseIfUnattended("discard a change")
      const ledger = await currentLedger()
      const row = await findChange(ledger, given)
      const discarded = await discard(ledger, row, attendeeOf({ quiet: json })).catch((error) =>
        printRefusal(error, json, { id: row.id, settled: null }),
      )
      printRebuilt(ledger, { id: row.id, ...discarded }, json, describeDiscard(row.id, discarded))
    })
}
