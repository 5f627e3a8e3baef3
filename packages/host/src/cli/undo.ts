import { UNDO_DAYS } from "@agent-perks/ledger"
import { plain } from "@agent-perks/system"
import { print, stopSignal } from "@agent-perks/system/cli"
import { undoChange } from "@agent-perks/workspace/changes"
import { Command } from "commander"
import { refuseIfUnattended } from "../runs/actions.ts"
import { describeUndo, findChange } from "../runs/changes.ts"
import { currentLedger } from "../runs/status.ts"

export function command(): Command {
  return new Command()
    .description(
      `Takes back a keep, a discard or a dismissal, for ${UNDO_DAYS} days. What you have edited since stays.`,
    )
    .argument("<id>", "a run's id, or the start of one")
    .option("--with-conflicts", "leave conflict markers where you have edited the kept lines")
    .option("--json", "print JSON")
    .action(async (given: string, { json, withConflicts }: { json?: boolean; withConflicts?: boolean }) => {
      refuseIfUnattended("undo a keep")
      const ledger = await currentLedger()
      const row = await findChange(ledger, given)
      // Ctrl-C would otherwise end the process between two files.
      stopSignal()
      const undone = await undoChange(ledger, row, { withConflicts })
      if (!undone.undone) process.exitCode = 1
      print({ id: row.id, ...undone }, json, () => plain(describeUndo(row.id, undone)))
    })
}
