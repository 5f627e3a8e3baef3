import { dismissAll } from "@agent-perks/ledger"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { describeDismissal, dismiss, refuseIfUnattended } from "../runs/actions.ts"
import { currentLedger } from "../runs/status.ts"

async function dismissEntries(given: string[], { all, json }: { all?: boolean; json?: boolean }): Promise<void> {
  refuseIfUnattended("dismiss entries")
  if (Boolean(all) === given.length > 0)
    throw new Error("Give the id of an entry, or --all. `perks report` lists them.")
  const ledger = await currentLedger()
  const dismissed = all ? dismissAll(ledger) : dismiss(ledger, given)
  print({ dismissed }, json, () => describeDismissal(ledger, dismissed))
}

export function command(): Command {
  return new Command()
    .description(
      "Takes an entry out of the report, with the earlier repeats that it stands for. Its cost still counts.",
    )
    .argument("[id...]", "an entry's id, or the start of one")
    .option("--all", "everything that needs you")
    .option("--json", "print JSON")
    .action(dismissEntries)
}
