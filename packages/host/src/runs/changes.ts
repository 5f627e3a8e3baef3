// Keeping, discarding and undoing, with their wording. The commands and the page both go through this.

import { afterRebases, backlogOf, describeSize, findRow, type Ledger, type Row, UNDO_DAYS } from "@agent-perks/ledger"
import { print } from "@agent-perks/system/cli"
import {
  type Discarded,
  discardChange,
  followMove,
  type KeepOptions,
  type KeepResult,
  keepChanges,
  Refusal,
  type Undone,
  undoChange,
} from "@agent-perks/workspace/changes"
import type { Rebuilt } from "../backlog/discard.ts"
import type { Attendee } from "../backlog/serve.ts"

/** The row that holds the change which a person means, after any rebase, and wherever they have moved its checkout. */
export const findChange = (ledger: Ledger, given: string): Promise<Row> =>
  followMove(ledger, afterRebases(ledger, findRow(ledger, given)), process.cwd())

const isOfBacklog = (row: Row): boolean => row.kind === "backlog" || backlogOf(row) !== undefined

export async function keep(
  ledger: Ledger,
  rows: Row[],
  { check = true, ...options }: KeepOptions & { check?: boolean },
): Promise<KeepResult[]> {
  // That code loads while git reads the user's files.
  const checkOf: KeepOptions["checkOf"] = async (row) =>
    (await import("@agent-perks/runs/check")).checkOf(row, ledger.env)
  const lists = rows.some(isOfBacklog) ? await import("../backlog/tick.ts") : undefined
  function onResult(result: KeepResult): void {
    const row = rows.find(({ id }) => id === result.id)
    if (result.kept && row && lists) result.warnings.push(...lists.tickItems(ledger, row, true))
    options.onResult?.(result)
  }
  return keepChanges(ledger, rows, { ...options, onResult, checkOf: check ? checkOf : undefined })
}

/** `attendee` follows the check of a backlog's branch, if that has to be built again. */
export async function discard(ledger: Ledger, row: Row, attendee: Attendee): Promise<Discarded & Rebuilt> {
  if (!isOfBacklog(row)) return discardChange(ledger, row)
  return (await import("../backlog/discard.ts")).discardInBacklog(ledger, row, attendee)
}

export async function undo(
  ledger: Ledger,
  row: Row,
  attendee: Attendee,
  withConflicts?: boolean,
): Promise<Undone & Rebuilt> {
  if (isOfBacklog(row) && row.details.settled === "discarded")
    return (await import("../backlog/discard.ts")).undoInBacklog(ledger, row, attendee)
  const undone = await undoChange(ledger, row, { withConflicts })
  if (undone.undone === "keep" && isOfBacklog(row))
    undone.warnings.push(...(await import("../backlog/tick.ts")).tickItems(ledger, row, false))
  return undone
}

/** Throws `error` again. With `--json` a refusal is printed first, since a script needs its code. */
export function printRefusal(error: unknown, json: boolean | undefined, fields: object): never {
  if (json && error instanceof Refusal)
    print({ ...fields, code: error.code, reason: error.message, conflicts: error.files }, true, String)
  throw error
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

export function describeDiscard(id: string, { settled, commit, branches, dropped = [] }: Discarded & Rebuilt): string {
  if (settled === "kept") return `You have merged ${id} yourself, so it now counts as kept.`
  const deleted = branches.length > 0 ? `, and deleted ${branches.join(", ")}` : ""
  const tasks =
    dropped.length > 0
      ? `, and took task${dropped.length > 1 ? "s" : ""} ${dropped.join(", ")} off the backlog's branch`
      : ""
  return `Discarded ${id}${deleted}${tasks}.${commit ? ` For ${UNDO_DAYS} days, this brings it back: perks undo ${id}` : ""}`
}

export function describeUndo(id: string, { undone, revert, conflicts, warnings, backlog }: Undone & Rebuilt): string {
  if (!undone)
    return `Nothing was changed, because ${id} is committed. To take it back, stash any uncommitted work and run: ${revert}`
  const what =
    undone === "dismissal"
      ? "It is in the report again."
      : backlog
        ? "It is back in its backlog."
        : "Its change waits again."
  return [`Took back the ${undone} of ${id}. ${what}`, conflictLine(conflicts), ...warnings].filter(Boolean).join("\n")
}
