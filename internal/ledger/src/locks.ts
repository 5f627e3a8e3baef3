// A row's process holds a lock file, which the system frees however the process ends. Process ids and clocks play no part.

import { rmSync } from "node:fs"
import { join } from "node:path"
import { tryLock } from "@agent-perks/system"
import type { Ledger } from "./database.ts"

const lockFile = ({ folder }: Ledger, id: string): string => join(folder, "locks", `${id}.lock`)

/** Returns false if this or another process holds the row already. */
export function takeRow(ledger: Ledger, id: string): boolean {
  const release = tryLock(lockFile(ledger, id))
  if (release) ledger.locks.set(id, release)
  return release !== undefined
}

/** Does nothing unless this process holds the row. */
export function releaseRow(ledger: Ledger, id: string): void {
  const release = ledger.locks.get(id)
  ledger.locks.delete(id)
  release?.()
  if (release) rmSync(lockFile(ledger, id), { force: true })
}
