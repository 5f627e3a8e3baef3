import { dismissAll, dismissRow, findRow, waitingRows } from "@agent-perks/ledger"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { refuseIfUnattended } from "../runs/actions.ts"
import { currentLedger } from "../runs/status.ts"

async function dismiss(given: string[], { all, json }: { all?: boolean; json?: boolean }): Promise<void> {
  refuseIfUnattended("dismiss entries")
  if (Boolean(all) === given.length > 0)
    throw new Error("Give the id of an entry, or --all. `perks report` lists them.")
  const ledger = await currentLedger()
  const rows = given.map((id) => findRow(ledger, id))
  const open = rows.find(({ state }) => state !== "ended")
  if (open) throw new Error(`${open.id} has not ended.`)
  const dismissed = all ? dismissAll(ledger) : rows.flatMap((row) => dismissRow(ledger, row))
  const waiting = waitingRows(ledger).flatMap(({ id }) => (dismissed.includes(id) ? id : []))
  const note = waiting.length > 0 ? ` A change stays listed until you keep or discard it: ${waiting.join(" ")}` : ""
  print(
    { dismissed },
    json,
    () => `Dismissed ${dismissed.length === 1 ? dismissed[0] : `${dismissed.length} entries`}.${note}`,
  )
}

export function command(): Command {
  return new Command()
    .description(
      "Takes an entry out of the report, with the earlier repeats that it stands for. Its cost still counts.",
    )
    .argument("[id...]", "an entry's id, or the start of one")
    .option("--all", "everything that needs you")
    .option("--json", "print JSON")
    .action(dismiss)
}
