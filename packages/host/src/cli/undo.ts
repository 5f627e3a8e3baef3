import { UNDO_DAYS } from "@agent-perks/ledger"
import { Command } from "commander"
import { refuseIfUnattended } from "../runs/actions.ts"
import { describeUndo, findChange, printRefusal, undo } from "../runs/changes.ts"
import { currentLedger } from "../runs/status.ts"
import { attendeeOf, printRebuilt } from "./attend-backlog.ts"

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
      // The attendee takes over Ctrl-C, which would otherwise end the process between two files.
      const undone = await undo(ledger, row, attendeeOf({ quiet: json }), withConflicts).catch((error) =>
        printRefusal(error, json, { id: row.id, undone: null }),
      )
      if (!undone.undone) process.exitCode = 1
      printRebuilt(ledger, { id: row.id, ...undone }, json, describeUndo(row.id, undone))
    })
}
