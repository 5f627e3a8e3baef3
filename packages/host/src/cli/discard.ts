import { print } from "@agent-perks/system/cli"
import { discardChange } from "@agent-perks/workspace/changes"
import { Command } from "commander"
import { refuseIfUnattended } from "../runs/actions.ts"
import { describeDiscard, findChange } from "../runs/changes.ts"
import { currentLedger } from "../runs/status.ts"

export function command(): Command {
  return new Command()
    .argument("<id>", "a run's id, or the start of one")
    .option("--json", "print JSON")
    .action(async (given: string, { json }: { json?: boolean }) => {
      refuseIfUnattended("discard a change")
      const ledger = await currentLedger()
      const row = await findChange(ledger, given)
      const discarded = await discardChange(ledger, row)
      print({ id: row.id, ...discarded }, json, () => describeDiscard(row.id, discarded))
    })
}
