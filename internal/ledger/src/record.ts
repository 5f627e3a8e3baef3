import { clip, type Env, headOf } from "@agent-perks/system"
import { newRunID, openLedger } from "./database.ts"
import { closeRow, importLog, prune } from "./endings.ts"
import { appendToLog, isLogFull } from "./log.ts"
import type { OutcomeRecord } from "./types.ts"

const COPIED_FIELDS = [
  "id",
  "sessionID",
  "turns",
  "tokens",
  "cost",
  "durationMs",
  "change",
  "check",
  "path",
  "within",
] as const

/** Dates a record, cuts its long texts and drops fields that the log does not know, so a run's result can be spread into it. */
function tidy(entry: Omit<OutcomeRecord, "at">): OutcomeRecord & { run: string } {
  return {
    at: new Date().toISOString(),
    run: entry.run ?? newRunID(),
    ...Object.fromEntries(COPIED_FIELDS.map((field) => [field, entry[field]])),
    kind: entry.kind,
    name: headOf(entry.name, 500),
    outcome: entry.outcome,
    code: entry.code === entry.outcome ? undefined : entry.code,
    reason: headOf(entry.reason, 2000),
    directory: entry.directory,
    handoff: entry.handoff && headOf(entry.handoff, 8000),
    denied: entry.denied?.slice(0, 20).map((permission) => clip(permission, 200)),
    warnings: entry.warnings?.length ? entry.warnings.slice(0, 20).map((warning) => headOf(warning, 500)) : undefined,
  }
}

/** Records the end of the work that `entry.run` names, unless that has been done already. Then it returns nothing. */
export function recordOnce(entry: Omit<OutcomeRecord, "at">, env: Env): OutcomeRecord | undefined {
  let record: OutcomeRecord | undefined = tidy(entry)
  try {
    const ledger = openLedger(env)
    // Appending may now delete the oldest file of the log, and the ledger must have its records first.
    if (isLogFull(env)) importLog(ledger)
    record = closeRow(ledger, record)
    prune(ledger)
  } catch {
    // The ledger takes the record from the log once it can be written again.
  }
  if (record) appendToLog(record, env)
  return record
}

/** Writes an ending to the ledger and the outcome log, and returns it as stored. Any number of processes may do so at once. */
export function recordOutcome(entry: Omit<OutcomeRecord, "at">, env: Env): OutcomeRecord {
  return recordOnce(entry, env) ?? tidy(entry)
}
