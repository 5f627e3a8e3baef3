import { clip, type Env, headOf } from "@agent-perks/system"
import { newRunID, openLedger } from "./database.ts"
import { closeRow, prune } from "./endings.ts"
import { appendToLog } from "./log.ts"
import { logAhead } from "./recovery.ts"
import type { Announcement } from "./rows.ts"
import type { OutcomeRecord } from "./types.ts"

const COPIED_FIELDS = [
  "id",
  "sessionID",
  "turns",
  "calls",
  "tokens",
  "cost",
  "durationMs",
  "models",
  "change",
  "verification",
  "options",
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

/**
 * Writes an ending to the ledger, and returns it for the outcome log. If the row that `entry.run` names has ended already, there
 * is no `record`. Any number of processes may do this at once.
 */
export function closeOnce(
  entry: Omit<OutcomeRecord, "at">,
  env: Env,
  announce?: Announcement,
): { record?: OutcomeRecord; isLogged: boolean } {
  const record = tidy(entry)
  try {
    const ledger = openLedger(env)
    prune(ledger)
    return { record: closeRow(ledger, record, announce), isLogged: false }
  } catch {
    // The ledger takes the record from the log once it can be written again.
    return { record, isLogged: logAhead(record, env) }
  }
}

/** Records the end of work that sends no alert through the ledger, such as a goal. */
export function recordOutcome(entry: Omit<OutcomeRecord, "at">, env: Env): OutcomeRecord {
  const { record, isLogged } = closeOnce(entry, env)
  if (record && !isLogged) appendToLog(record, env)
  return record ?? tidy(entry)
}
