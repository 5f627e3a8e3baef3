// How the commands that put a backlog to work show it, or leave it to a process in the background.

import { type Ledger, openLedger, type Row } from "@agent-perks/ledger"
import { plain } from "@agent-perks/system"
import { print, stopSignal } from "@agent-perks/system/cli"
import type { Rebuilt } from "../backlog/discard.ts"
import { backlogFor } from "../backlog/options.ts"
import type { Attendee } from "../backlog/serve.ts"
import { tasksOf } from "../backlog/tasks.ts"
import { viewOf } from "../backlog/view.ts"
import { describeBacklog } from "../report/render.ts"
import { refuseIfUnattended } from "../runs/actions.ts"
import { startDetached } from "../runs/detach.ts"
import { renderProgress } from "../runs/render.ts"
import { attend, exitCodeOf, followStart, type RunFlags, say } from "./attend.ts"

export function attendeeOf({ agent, model, check, timeout, maxCost, maxCalls, allow, ...flags }: RunFlags): Attendee {
  if (allow) refuseIfUnattended("grant a permission")
  return {
    signal: stopSignal({ outlivesTerminal: true }),
    id: flags.detachedAs,
    check: check?.trim(),
    options: { agent, model, maxCost, maxCalls, allow, timeoutMs: timeout && timeout * 1000 },
    onProgress: (progress) => (!flags.quiet || progress.type === "warning") && say(renderProgress(progress)),
  }
}

/**
 * Has `serve` work on a backlog, here or in the background. `known` is the backlog as it was before, if it is not a new one.
 * `stdin` is what has been read from there.
 */
export async function attendBacklog(
  flags: RunFlags,
  serve: (attendee: Attendee) => Promise<Row>,
  { known, stdin }: { known?: Row; stdin?: string },
): Promise<void> {
  const ledger = openLedger(process.env)
  if (flags.detach && !flags.detachedAs) {
    const id = await startDetached(process.argv.slice(2), { known, stdin })
    return followStart(id, flags.json)
  }
  const row = await serve(attendeeOf(flags))
  if (row.record) process.exitCode = exitCodeOf(row.record)
  print(viewOf(ledger, row), flags.json, () => describeBacklog(ledger, row))
}

/** Makes a further run of `row`. If that is a backlog's task, its change then joins, and the tasks that waited for it start. */
export async function attendOnward(
  ledger: Ledger,
  row: Row,
  options: Parameters<typeof attend>[0],
  flags: RunFlags,
): Promise<void> {
  await attend(options, flags)
  const backlog = options.listed && !(flags.detach && !flags.detachedAs) && backlogFor(ledger, row)
  const run =
    backlog &&
    tasksOf(ledger, backlog)
      .find(({ number }) => number === options.listed?.number)
      ?.runs.at(-1)
  if (!run) return
  const { carryOnAfter } = await import("../backlog/actions.ts")
  const ended = await carryOnAfter(ledger, run, attendeeOf({ quiet: flags.quiet }))
  if (ended && !flags.json) say(describeBacklog(ledger, ended))
}

/** Prints the result of a discard or an undo, with the backlog whose branch that has built again. */
export function printRebuilt(
  ledger: Ledger,
  { backlog, ...result }: Rebuilt & { id: string },
  json: boolean | undefined,
  text: string,
): void {
  print({ ...result, backlog: backlog && viewOf(ledger, backlog) }, json, () =>
    [plain(text), backlog ? describeBacklog(ledger, backlog) : []].flat().join("\n"),
  )
}
