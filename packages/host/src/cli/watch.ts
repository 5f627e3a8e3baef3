import { setTimeout as sleep } from "node:timers/promises"
import { describeOutcome, findRow, readProgress } from "@agent-perks/ledger"
import { recoverRuns } from "@agent-perks/runs/recover"
import { plain } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { viewOf } from "../backlog/view.ts"
import { changeLines, describeBacklog, findingLines, verdictAndReason } from "../report/render.ts"
import { type Entry, toEntry } from "../report/summarise.ts"
import { renderProgress, shown } from "../runs/render.ts"
import { currentLedger } from "../runs/status.ts"

const POLL_MS = 250

const renderEnding = (entry: Entry): string =>
  plain(
    [`${describeOutcome(entry)}. ${verdictAndReason(entry)}`, ...findingLines(entry), ...changeLines(entry)].join("\n"),
  )

async function watch(given: string, { json }: { json?: boolean }): Promise<void> {
  const ledger = await currentLedger()
  const { id } = findRow(ledger, given)
  const printLine = <Data>(data: Data, toText: (data: Data) => string): void =>
    print(data, false, json ? JSON.stringify : toText)
  const first = findRow(ledger, id)
  if (first.kind === "backlog" && first.state !== "ended" && !json) print(describeBacklog(ledger, first), false, String)
  let tools: (string | null | undefined)[] = []
  for (let after = 0; ; await sleep(POLL_MS)) {
    await recoverRuns(ledger.env, { killedOnly: true })
    // The row is read first, so that no line which came before its end is missed.
    const row = findRow(ledger, id)
    for (const line of readProgress(ledger, id, after)) {
      printLine(line, renderProgress)
      after = line.line
    }
    if (row.kind === "backlog" && row.state === "ended")
      return printLine({ type: "end", ...viewOf(ledger, row) }, () => describeBacklog(ledger, row))
    if (row.state === "ended") return printLine({ type: "end", ...toEntry(row) }, renderEnding)
    // A call becomes a step only once it has ended, so one that lasts over two polls is shown while it works.
    const [{ tool }, [last, lastButOne]] = [row.details, tools]
    if (!json && tool && tool === last && tool !== lastButOne) print(`  … ${shown(tool, 160)}`, false, String)
    tools = [tool, last]
  }
}

export function command(): Command {
  return new Command()
    .description("Follows a run until it ends. Ctrl-C ends only the watching.")
    .argument("<id>", "a run's id, or the start of one")
    .option("--json", "print one line of JSON for each step")
    .action(watch)
}
