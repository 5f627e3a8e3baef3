import { parseDuration } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { Command, InvalidArgumentError, Option } from "commander"
import { render } from "../report/render.ts"
import { buildReport } from "../report/report.ts"
import { currentLedger } from "../runs/status.ts"

function parseSince(text: string): Date {
  const span = parseDuration(text)
  // JavaScript reads a bare date as UTC, and a date with a time as local.
  const moment = /^\d{4}-\d\d-\d\d/.test(text) ? text.replace(/^.{10}$/, "$&T00:00") : Number.NaN
  const since = new Date(span === undefined ? moment : Date.now() - span)
  if (Number.isNaN(since.getTime()))
    throw new InvalidArgumentError(
      "Give a span such as 90m, 12h or 7d, or a date such as 2027-01-31 or 2027-01-31T18:00.",
    )
  return since
}

export function command(): Command {
  return new Command()
    .description(
      "Shows every goal, loop, run, job and delivery that has ended or is running, in all projects. What needs you comes first.",
    )
    .addOption(
      new Option("--since <when>", "a span such as 12h or 7d, or a date")
        .argParser(parseSince)
        .default(parseSince("24h"), "24h"),
    )
    .option("--all", "list each repeat of a job or route by itself")
    .option("--json", "print JSON")
    .action(async ({ since, all = false, json }: { since: Date; all?: boolean; json?: boolean }) => {
      print(await buildReport(await currentLedger(), since), json, (report) => render(report, all))
    })
}
