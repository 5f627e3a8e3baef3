// The one case in which the outcome log is read: to give the ledger what it lacks.

import { existsSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { parseTask } from "@agent-perks/config/task"
import { type Env, messageOf } from "@agent-perks/system"
import type { Ledger } from "./database.ts"
import { KEPT_MS, storeEnding, totalsOf } from "./endings.ts"
import { appendToLog, outcomeFolder, readOutcomes } from "./log.ts"
import { updateDetails } from "./rows.ts"
import { addSpending } from "./spending.ts"
import type { OutcomeRecord } from "./types.ts"

const RECOVERED = "log recovered"

const flagFile = (env: Env): string => join(outcomeFolder(env), "ahead-of-ledger")

/** Logs a record that the ledger could not take, and notes that for its next opening. It returns false if that fails too. */
export function logAhead(record: OutcomeRecord, env: Env): boolean {
  try {
    appendToLog(record, env)
    writeFileSync(flagFile(env), "", { mode: 0o600 })
    return true
  } catch {
    return false
  }
}

/** Adds an ending that the ledger does not have, with its spending and its change. It returns whether there was one to add. */
export function restoreRecord(ledger: Ledger, record: OutcomeRecord): boolean {
  const { kind, name, directory, change, within } = record
  // A record of the first release names no row, so its id comes from its text.
  const text = JSON.stringify({ version: 1, ...record })
  const id = record.run ?? process.getBuiltinModule("node:crypto").hash("sha1", text).slice(0, 10)
  const [row, at] = [totalsOf(ledger, id), Date.parse(record.at)]
  if (Number.isNaN(at) || ![kind, name, directory].every((field) => typeof field === "string")) return false
  // A delivery's row is opened again for its next try, which the record of an earlier try must not end.
  const isFinal = row?.stage === "ended" && row.code !== "interrupted" && row.code !== "not-collected"
  if (row && (row.at >= at || isFinal)) return false
  const cost = Math.max(row?.cost ?? 0, (row?.logged ?? 0) + (record.cost ?? 0))
  storeEnding(ledger, id, record, cost)
  if (kind === "goal" || kind === "loop" || within) return true
  const calls = Math.max(0, (record.calls ?? 0) - (row?.calls ?? 0))
  addSpending(ledger, id, { cost: cost - (row?.cost ?? 0), calls }, at)
  ledger.query("UPDATE runs SET calls = calls + ? WHERE id = ?", calls, id)
  // Without `workspace`, a reply would work in the user's checkout, as all runs of the first release did.
  const workspace = record.run
  if (!row)
    updateDetails(ledger, id, {
      change,
      workspace,
      carryOver: record.options,
      task: kind === "run" ? parseTask(name) : undefined,
    })
  return true
}

/** Reads the log into a ledger that is new, or that has missed a record. At any other time it does nothing. */
export function recoverFromLog(ledger: Ledger, warn: (message: string) => void): void {
  const { env, folder } = ledger
  if (ledger.mark(RECOVERED) && !existsSync(flagFile(env))) return
  try {
    const lost = ledger.transaction(() => {
      const isEmpty = ledger.query("SELECT 1 FROM runs LIMIT 1").length === 0
      const wasFlagged = existsSync(flagFile(env))
      // An older record may be of a row that has been deleted for its age.
      const records = readOutcomes({ env, since: isEmpty ? 0 : Date.now() - KEPT_MS })
      const restored = records.filter((record) => restoreRecord(ledger, record))
      ledger.setMark(RECOVERED, 1)
      if (wasFlagged) rmSync(flagFile(env))
      return isEmpty && !wasFlagged ? restored.filter(({ run }) => run).length : 0
    })
    if (lost > 0)
      warn(`The ledger in ${folder} was lost or empty. ${lost} of its entries are back, from the outcome log.`)
  } catch (error) {
    // What the ledger has can still be shown. No run starts meanwhile, since it could not write its row either.
    warn(`The ledger cannot be brought up to date from the outcome log: ${messageOf(error)}`)
  }
}
