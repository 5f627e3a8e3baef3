import { setTimeout as sleep } from "node:timers/promises"
import { describeOutcome } from "@agent-perks/outcomes"
import { findRow, readProgress } from "@agent-perks/outcomes/ledger"
import { recordKilledRuns } from "@agent-perks/runs/admission"
import { plain } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { toEntry } from "../report/summarise.ts"
import { isActive } from "../runs/actions.ts"
import { renderProgress } from "../runs/render.ts"
import { currentLedger } from "../runs/status.ts"

const POLL_MS = 250

async function watch(given: string, { json }: { json?: boolean }): Promise<void> {
  const ledger = await currentLedger()
  const { id } = findRow(ledger, given)
  const printLine = <Data>(data: Data, toText: (data: Data) => string): void =>
    print(data, false, json ? JSON.stringify : toText)
  for (let after = 0; ; await sleep(POLL_MS)) {
    await recordKilledRuns(ledger.env)
    // The row is read first, so that no line which came before its end is missed.
    const row = findRow(ledger, id)
    for (const line of readProgress(ledger, id, after)) {
      printLine(line, renderProgress)
      after = line.line
    }
    if (!isActive(row))
      return printLine({ type: "end", ...toEntry(row) }, (entry) => plain(`${describeOutcome(entry)}. ${entry.reason}`))
  }
}

export function command(): Command {
  return new Command()
    .description("Follows a run until it ends. Ctrl-C ends only the watching.")
    .argument("<id>", "a run's id, or the start of one")
    .option("--json", "print one line of JSON for each step")
    .action(watch)
}
