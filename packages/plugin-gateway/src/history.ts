// A delivery's row in the ledger, which holds what ran, what it cost and how it ended.

import { openLedger, openRow, type Row, readRow, setStage } from "@agent-perks/ledger"
import type { Ending } from "@agent-perks/runs"
import { finishRun } from "@agent-perks/runs/finish"
import type { Env } from "@agent-perks/system"
import type { Setup } from "./config/load.ts"
import { type DeliveryProgress, digest, identityOf, type Tracked } from "./delivery.ts"

/** The id comes from the delivery itself, so every try names the same row, and nothing has to be stored for that. */
export function rowFor({ folder, routes, config }: Setup, { delivery, progress }: Tracked) {
  const key = `${folder} ${identityOf(delivery)}`
  const id =
    progress.run ??
    BigInt(`0x${digest(key)}`)
      .toString(36)
      .slice(-10)
  const directory = routes.get(delivery.route)?.directory ?? config.directory
  return { id, key, kind: "delivery", name: delivery.route, ref: delivery.id, directory, details: {} } as const
}

/** A delivery with no agent goes on without the ledger, which catches up from the outcome log. */
function findRow(env: Env, id: string | undefined): Row | undefined {
  try {
    return id === undefined ? undefined : readRow(openLedger(env), id)
  } catch {
    return undefined
  }
}

/** The record of a row that has ended. A worker that was killed just afterwards has not told the queue. */
export function recordOf(setup: Setup, tracked: Tracked): Ending | undefined {
  const row = findRow(setup.config.env, rowFor(setup, tracked).id)
  return row?.stage === "ended" ? row.record : undefined
}

/** How a delivery has ended, or else how its last try did. */
export function historyOf(env: Env, { run, imported }: DeliveryProgress): Partial<Ending> {
  const row = findRow(env, run)
  const ending = (row?.stage === "ended" ? row.record : (row?.details.result as Ending | undefined)) ?? imported
  return { ...ending, cost: row?.cost || ending?.cost }
}

/** Lists a delivery as queued, in place of its killed try's ending, or of the failure that it replays. */
export function markQueued(setup: Setup, tracked: Tracked): void {
  const row = rowFor(setup, tracked)
  const stage = findRow(setup.config.env, row.id)?.stage
  if (stage ? stage !== "ended" : !tracked.delivery.replayedAt) return
  const ledger = openLedger(setup.config.env)
  ledger.transaction(() => {
    openRow(ledger, row)
    setStage(ledger, row.id, "queued")
  })
}

/** Records and announces a delivery's end, once however often it is called. It returns what to warn of. */
export async function recordEnd(setup: Setup, tracked: Tracked, ending: Ending): Promise<string[]> {
  if (recordOf(setup, tracked)?.outcome === "interrupted") markQueued(setup, tracked)
  const { id: run, ref: id, kind, name, directory } = rowFor(setup, tracked)
  return (await finishRun({ run, id, kind, name, directory }, ending, setup.config)).problems
}

/** A delivery that has had no try has no row, and gets none. */
export async function cancelRow(setup: Setup, tracked: Tracked): Promise<void> {
  if (findRow(setup.config.env, rowFor(setup, tracked).id))
    await recordEnd(setup, tracked, { outcome: "cancelled", reason: "You cancelled it." })
}
