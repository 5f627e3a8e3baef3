import { describeSize, findRow } from "@agent-perks/ledger"
import { plain } from "@agent-perks/system"
import { print, stopSignal } from "@agent-perks/system/cli"
import { keepChange } from "@agent-perks/workspace/changes"
import { Command } from "commander"
import { refuseIfUnattended } from "../runs/actions.ts"
import { currentLedger } from "../runs/status.ts"

export function command(): Command {
  return new Command()
    .description(
      "Merges a run's change into the files of its checkout, and commits nothing. On a conflict it changes nothing.",
    )
    .argument("<id>", "a run's id, or the start of one")
    .option("--json", "print JSON")
    .action(async (id: string, { json }: { json?: boolean }) => {
      refuseIfUnattended("keep a change")
      const ledger = await currentLedger()
      const row = findRow(ledger, id)
      // Ctrl-C would otherwise end the process between two files.
      stopSignal()
      const change = await keepChange(ledger, row)
      const others = change.others.length > 0 ? ` The agent's other work is still on ${change.others.join(", ")}.` : ""
      print({ id: row.id, ...change }, json, () =>
        plain(`Kept ${describeSize(change)}, in ${row.directory}. Nothing is committed.${others}`),
      )
    })
}
