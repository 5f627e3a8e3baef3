import { parseDuration } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { integerFlag } from "@agent-perks/system/flags"
import { Command, InvalidArgumentError, Option } from "commander"
import { type Filters, hasFilters } from "../report/filters.ts"
import { render, renderFound } from "../report/render.ts"
import { buildReport, searchReport } from "../report/report.ts"
import { currentLedger } from "../runs/status.ts"

type Flags = Filters & { since: Date; limit: number; all?: boolean; json?: boolean }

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
    .option("--search <words>", "only runs with these words, in the whole history")
    .option("--project <folder>", "only runs of this project, by its path or its name")
    .option("--day <date>", "only runs that ended on this day, such as 2027-01-31")
    .option("--outcome <outcome>", "only runs with this outcome, such as failed")
    .option("--limit <count>", "with a filter, list at most so many", integerFlag(1), 100)
    .option("--json", "print JSON")
    .action(async ({ since, all = false, limit, json, ...filters }: Flags, command: Command) => {
      const ledger = await currentLedger()
      if (!hasFilters(filters)) return print(await buildReport(ledger, since), json, (report) => render(report, all))
      const isGiven = command.getOptionValueSource("since") !== "default"
      print(searchReport(ledger, filters, limit, isGiven ? since : undefined), json, renderFound)
    })
}
