// A row's process holds a lock file, which the system frees however the process ends. Process ids and clocks play no part.

import { rmSync, statSync } from "node:fs"
import { join } from "node:path"
import { tryLock } from "@agent-perks/system"
import type { Ledger } from "./database.ts"

const HOLD_WAIT_MS = 600_000

const lockFile = ({ folder }: Ledger, id: string): string => join(folder, "locks", `${id}.lock`)

function identityOf(file: string): string | undefined {
  const found = statSync(file, { bigint: true, throwIfNoEntry: false })
  return found && `${found.ino} ${found.birthtimeNs}`
}

/** Returns false if this or another process holds the row already. */
export function takeRow(ledger: Ledger, id: string): boolean {
  if (ledger.locks.has(id)) return false
  const file = lockFile(ledger, id)
  const before = identityOf(file)
  const release = tryLock(file)
  if (!release) return false
  // A holder deletes the file as it lets go. A lock on a file that has been deleted would keep nobody out.
  if (!before || before !== identityOf(file)) {
    release()
    return takeRow(ledger, id)
  }
  ledger.locks.set(id, release)
  return true
}

/** Does nothing unless this process holds the row. */
export function releaseRow(ledger: Ledger, id: string): void {
  const release = ledger.locks.get(id)
  ledger.locks.delete(id)
  // Windows cannot delete a file that is open.
  if (release && process.platform !== "win32") rmSync(lockFile(ledger, id), { force: true })
  release?.()
}

/** Waits until this process holds the row. Another may be bringing back its work, or sending its alert. */
export async function holdRow(ledger: Ledger, id: string): Promise<void> {
  const giveUp = performance.now() + HOLD_WAIT_MS
  while (!takeRow(ledger, id)) {
    if (performance.now() > giveUp) throw new Error(`Another process has held the run ${id} for over ten minutes.`)
    await new Promise((resolve) => setTimeout(resolve, 20))
  }
}

export async function withRow<Result>(
  ledger: Ledger,
  id: string,
  work: () => Result | Promise<Result>,
): Promise<Result> {
  await holdRow(ledger, id)
  try {
    return await work()
  } finally {
    releaseRow(ledger, id)
  }
}
