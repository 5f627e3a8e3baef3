import { waitingChangeOf } from "@agent-perks/workspace/changes"
import { Command } from "commander"
import { rebaseOf, refuseIfUnattended } from "../runs/actions.ts"
import { findChange } from "../runs/changes.ts"
import { currentLedger } from "../runs/status.ts"
import { EXIT_HELP, type RunFlags, withRunFlags } from "./attend.ts"
import { attendBacklog, attendOnward } from "./attend-backlog.ts"

async function rebase(id: string, flags: RunFlags): Promise<void> {
  refuseIfUnattended("rebase a change")
  const ledger = await currentLedger()
  const row = await findChange(ledger, id)
  if (row.kind !== "backlog") return attendOnward(ledger, row, rebaseOf(ledger, row), flags)
  waitingChangeOf(row)
  const { rebaseBacklog } = await import("../backlog/actions.ts")
  await attendBacklog(flags, (attendee) => rebaseBacklog(ledger, row, attendee), { known: row })
}

export function command(): Command {
  const command = new Command()
    .description(
      "Moves a run's change onto the checkout as it is now, and verifies it again. Its agent is called only for a conflict or a failing check.",
    )
    .argument("<id>", "a run's id, or the start of one")
  return withRunFlags(command).addHelpText("after", `\n${EXIT_HELP}`).action(rebase)
}
