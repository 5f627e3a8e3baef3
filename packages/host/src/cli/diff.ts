import { print } from "@agent-perks/system/cli"
import { diffOf, otherDiffsOf } from "@agent-perks/workspace/changes"
import { Command } from "commander"
import { findChange } from "../runs/changes.ts"
import { spellOutControls } from "../runs/render.ts"
import { currentLedger } from "../runs/status.ts"

const COLOURS: Record<string, number> = { "+": 32, "-": 31, "@": 36 }

function forTerminal(line: string): string {
  const visible = spellOutControls(line)
  const colour = process.env.NO_COLOR ? undefined : COLOURS[line.charAt(0)]
  return colour ? `\u001b[${colour}m${visible}\u001b[0m` : visible
}

export function command(): Command {
  return new Command()
    .description("Shows the agent's change alone, without the uncommitted work that it started from.")
    .argument("<id>", "a run's id, or the start of one")
    .option("--stat", "list only the files and their line counts")
    .option("--json", "print JSON")
    .action(async (id: string, { stat, json }: { stat?: boolean; json?: boolean }) => {
      const ledger = await currentLedger()
      const [row, flags] = [await findChange(ledger, id), stat ? ["--stat"] : []]
      const [diff, otherDiffs] = await Promise.all([diffOf(ledger, row, flags), otherDiffsOf(ledger, row, flags)])
      // These are indented, so that `perks diff | git apply` takes the change alone.
      const others = otherDiffs.map(
        (other) => `\nAlso on ${other.branch}, which a keep leaves there:\n${other.diff.replace(/^/gm, "    ")}`,
      )
      const text = [diff, ...others].join("\n")
      print({ id: row.id, ...row.details.change, diff, otherDiffs }, json, () =>
        process.stdout.isTTY ? text.split(/\r?\n/).map(forTerminal).join("\n") : text,
      )
    })
}
