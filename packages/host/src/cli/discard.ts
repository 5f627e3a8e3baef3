import { findRow } from "@agent-perks/ledger"
import { print } from "@agent-perks/system/cli"
import { discardChange } from "@agent-perks/workspace/changes"
import { Command } from "commander"
import { refuseIfUnattended } from "../runs/actions.ts"
import { currentLedger } from "../runs/status.ts"

export function command(): Command {
  return new Command()
    .argument("<id>", "a run's id, or the start of one")
    .option("--json", "print JSON")
    .action(async (id: string, { json }: { json?: boolean }) => {
      refuseIfUnattended("discard a change")
      const ledger = await currentLedger()
      const row = findRow(ledger, id)
      const commit = await discardChange(ledger, row)
      print(
        { id: row.id, commit },
        json,
        () => `Discarded ${row.id}. For now, this would bring it back: git branch rescued ${commit.slice(0, 12)}`,
      )
    })
}
