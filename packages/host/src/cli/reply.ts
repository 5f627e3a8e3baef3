import { findRow } from "@agent-perks/ledger"
import { Command } from "commander"
import { refuseIfUnattended, replyTo } from "../runs/actions.ts"
import { currentLedger } from "../runs/status.ts"
import { EXIT_HELP, type RunFlags, withRunFlags } from "./attend.ts"
import { attendOnward } from "./attend-backlog.ts"

async function reply(id: string, words: string[], flags: RunFlags): Promise<void> {
  refuseIfUnattended("answer a run")
  const ledger = await currentLedger()
  const options = (): ReturnType<typeof replyTo> => replyTo(ledger, findRow(ledger, id), words.join(" "))
  await attendOnward(ledger, findRow(ledger, id), options(), flags).catch((error) => {
    // A process in the background has nowhere to say that another reply came first, so that is asked again here.
    options()
    throw error
  })
}

export function command(): Command {
  const command = new Command()
    .description("Answers a run and carries it on, its goal or loop too, as a new run in the same session.")
    .argument("<id>", "a run's id, or the start of one")
    .argument("<text...>", "your answer")
  return withRunFlags(command).addHelpText("after", `\n${EXIT_HELP}`).action(reply)
}
