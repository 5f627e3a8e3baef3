import { existsSync } from "node:fs"
import { backlogOf, CHECK_PLACES, type Ledger, type Row, waitingRows } from "@agent-perks/ledger"
import { plain } from "@agent-perks/system"
import { print, stopSignal } from "@agent-perks/system/cli"
import type { KeepResult } from "@agent-perks/workspace/changes"
import { rootOf } from "@agent-perks/workspace/start"
import { Command, Option } from "commander"
import { refuseIfUnattended } from "../runs/actions.ts"
import { describeKeep, findChange, keep } from "../runs/changes.ts"
import { currentLedger } from "../runs/status.ts"

type Flags = Partial<Record<"verified" | "commit" | "withConflicts" | "check" | "json", boolean>> & { message?: string }

const say = (text: string): boolean => process.stderr.write(`${plain(text)}\n`)

function verifiedHere(ledger: Ledger): Row[] {
  const root = rootOf(process.cwd())
  return waitingRows(ledger).filter(
    // A backlog's task arrives with its backlog.
    (row) =>
      row.record?.verification?.verdict === "verified" &&
      !backlogOf(row) &&
      existsSync(row.directory) &&
      rootOf(row.directory) === root,
  )
}

async function keepRuns(ids: string[], { verified, json, ...flags }: Flags): Promise<void> {
  refuseIfUnattended("keep a change")
  if (!verified && ids.length === 0) throw new Error("Give the id of a run, or --verified. `perks report` lists them.")
  const isSingle = ids.length === 1 && !verified
  if (flags.message !== undefined && !(isSingle && flags.message.trim()))
    throw new Error("--message takes some text, for one run.")
  const ledger = await currentLedger()
  const rows = [
    ...(await Promise.all(ids.map((id) => findChange(ledger, id)))),
    ...(verified ? verifiedHere(ledger) : []),
  ]
  function onResult(result: KeepResult): void {
    if (!result.kept) say(`perks: ${describeKeep(result)}`)
    else if (!json) print(result, false, () => plain(describeKeep(result)))
  }
  const results = await keep(ledger, rows, {
    ...flags,
    // Ctrl-C would otherwise end the process between two files.
    signal: stopSignal(),
    hasTerminal: process.stdin.isTTY,
    onWait: () => say("Waiting for another keep in this checkout."),
    onCheck: (command, on, { id }) => say(`Checking ${id}: \`${command}\` ${CHECK_PLACES[on]}`),
    onResult,
  })
  const left = results.flatMap(({ id, kept }) => (kept ? [] : id))
  if (left.length > 0) process.exitCode = 1
  const total = `Kept ${results.length - left.length} of ${results.length}.${left.length > 0 ? ` Not kept: ${left.join(" ")}` : ""}`
  if (json || !isSingle)
    print(isSingle ? results[0] : results, json, () =>
      rows.length > 0 ? total : "This project has no verified change that waits.",
    )
}

export function command(): Command {
  return new Command()
    .description(
      "Merges the change of each run into the files of its checkout, in order. Each arrives wholly or not at all.",
    )
    .argument("[id...]", "a run's id, or the start of one")
    .option("--verified", "all of this project's changes whose verdict is verified, oldest first")
    .option("--commit", "make one commit for each run, of the agent's change alone")
    .addOption(new Option("-m, --message <text>", "commit with this message").implies({ commit: true }))
    .addOption(
      new Option("--with-conflicts", "apply what is clean, and leave conflict markers").conflicts([
        "commit",
        "message",
      ]),
    )
    .option("--no-check", "do not run the check on the merged files first")
    .option("--json", "print JSON: an object for one id, and otherwise a list")
    .action(keepRuns)
}
