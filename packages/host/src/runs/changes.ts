// Keeping, discarding and undoing, with their wording. The commands and the page both go through this.

import { afterRebases, describeSize, findRow, type Ledger, type Row, UNDO_DAYS } from "@agent-perks/ledger"
import {
  type Discarded,
  followMove,
  type KeepOptions,
  type KeepResult,
  keepChanges,
  type Undone,
} from "@agent-perks/workspace/changes"

/** The row that holds the change which a person means, after any rebase, and wherever they have moved its checkout. */
export const findChange = (ledger: Ledger, given: string): Promise<Row> =>
  followMove(ledger, afterRebases(ledger, findRow(ledger, given)), process.cwd())

export function keep(
  ledger: Ledger,
  rows: Row[],
  { check = true, ...options }: KeepOptions & { check?: boolean },
): Promise<KeepResult[]> {
  // Most keeps run no check, and need not load that code.
  const checkOf: KeepOptions["checkOf"] = async (row) =>
    (await import("@agent-perks/runs/check")).checkOf(row, ledger.env)
  return keepChanges(ledger, rows, { ...options, checkOf: check ? checkOf : undefined })
}

const conflictLine = (conflicts: string[]): string | false =>
  conflicts.length > 0 && `Settle the conflicts in: ${conflicts.join(", ")}`

export function describeKeep(result: KeepResult): string {
  const { id, directory, files = 0, added = 0, removed = 0, others = [] } = result
  if (!result.kept)
    return result.code === "not-waiting" ? result.reason : `Nothing was changed for ${id}. ${result.reason}`
  const { into, commits, conflicts, already, checks, warnings } = result
  const place = `${into ? `on ${into}` : "on a detached HEAD"} in ${directory}`
  const names = commits.map((commit) => commit.slice(0, 7))
  const made =
    names.length > 1 ? `It is ${names.length} commits, up to ${names.at(-1)}.` : `It is the commit ${names[0]}.`
  return [
    already
      ? `Kept ${id}: you have its change already, ${place}.`
      : `Kept ${describeSize({ files, added, removed })} of ${id}, ${place}. ${names.length > 0 ? made : "Nothing is committed."}`,
    checks[0]?.passed && `${checks[0].summary} on your files with the change.`,
    conflictLine(conflicts),
    others.length > 0 && `The agent's other work is still on ${others.join(", ")}.`,
    ...warnings,
  ]
    .filter(Boolean)
    .join("\n")
}

export function describeDiscard(id: string, { settled, commit, branches }: Discarded): string {
  if (settled === "kept") return `You have merged ${id} yourself, so it now counts as kept.`
  const deleted = branches.length > 0 ? `, and deleted ${branches.join(", ")}` : ""
  return `Discarded ${id}${deleted}.${commit ? ` For ${UNDO_DAYS} days, this brings it back: perks undo ${id}` : ""}`
}

export function describeUndo(id: string, { undone, revert, conflicts, warnings }: Undone): string {
  if (!undone) return `Nothing was changed, because ${id} is committed. To take it back, run: ${revert}`
  const what = undone === "dismissal" ? "It is in the report again." : "Its change waits again."
  return [`Took back the ${undone} of ${id}. ${what}`, conflictLine(conflicts), ...warnings].filter(Boolean).join("\n")
}
