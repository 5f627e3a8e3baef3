import { appendFileSync, existsSync, readFileSync, rmSync, statSync } from "node:fs"
import { join } from "node:path"
import { clip, type Env, folders, headOf, listFolder, makePrivateFolder, rotateLog } from "@agent-perks/system"

/** How work can end, each with the words that people are shown. */
export const OUTCOMES = {
  done: "done",
  quiet: "had nothing to report",
  skipped: "skipped",
  blocked: "blocked",
  "needs-you": "needs you",
  stalled: "stalled",
  denied: "was denied a permission",
  budget: "out of budget",
  "timed-out": "timed out",
  failed: "failed",
  missed: "missed",
  /** By a signal, a crash or a restart. */
  interrupted: "interrupted",
  /** Only a person causes `paused` and `cancelled`. */
  paused: "paused",
  cancelled: "cancelled",
} as const
export type Outcome = keyof typeof OUTCOMES

/** What started an unattended run: `perks run`, a scheduled job or a gateway route. */
export interface Starter {
  kind: "run" | "job" | "route"
  name: string
}

/** Why work ended, for programs to branch on. The `reason` beside it is for people, and may be reworded. */
export type EndCode =
  | Outcome
  | "answered"
  | "invalid-input"
  | "invalid-config"
  | "load-failed"
  | "host-failed"
  | "session-missing"
  | "provider-error"
  | "run-cost-limit"

export interface OutcomeRecord {
  /** When it ended, in ISO 8601. */
  at: string
  kind: "goal" | "loop" | "run" | "job" | "delivery"
  /** The goal's condition, the run's prompt, or the loop's, job's or route's name. */
  name: string
  outcome: Outcome
  /** Missing where it would only repeat `outcome`. */
  code?: EndCode
  reason: string
  directory: string
  /** The job's or delivery's id. */
  id?: string
  sessionID?: string
  /** `turns`, `tokens`, `cost` and `durationMs` count from the start, or from the last resume, so that records can be summed. */
  turns?: number
  tokens?: number
  cost?: number
  durationMs?: number
  /** The agent's last words: what is done and what is left. */
  handoff?: string
  /** The permissions that were asked for and denied. */
  denied?: string[]
  /** What went wrong without ending the work. */
  warnings?: string[]
  /** Set on a goal or loop inside an unattended run, whose own record holds the same cost. Leave these out of sums. */
  within?: Starter
}

export interface OutcomeQuery {
  since?: Date | number
  env?: Env
}

const VERSION = 1
const CURRENT = "current.jsonl"
const FILE_BYTES = 4 * 1024 * 1024
const OLD_FILES = 7
const COPIED_FIELDS = ["id", "sessionID", "turns", "tokens", "cost", "durationMs", "within"] as const

/** The folder of the log: `current.jsonl` and up to seven full files of 4 MiB. */
export function outcomeFolder(env: Env): string {
  return join(folders(env).state, "outcomes")
}

const logFiles = (folder: string): string[] => listFolder(folder).filter((name) => name.endsWith(".jsonl"))

/**
 * Appends one record and returns it as stored: dated, with long texts cut, and without fields that the log does not know,
 * so a run's result can be spread into it. Any number of processes may do so at once.
 */
export function recordOutcome(entry: Omit<OutcomeRecord, "at">, env: Env): OutcomeRecord {
  const record: OutcomeRecord = {
    at: new Date().toISOString(),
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
  const folder = outcomeFolder(env)
  makePrivateFolder(folder)
  if (rotateLog(join(folder, CURRENT), FILE_BYTES, join(folder, `${Date.now()}-${process.pid}.jsonl`))) {
    const archives = logFiles(folder).filter((name) => name !== CURRENT)
    for (const name of archives.slice(0, -OLD_FILES)) rmSync(join(folder, name), { force: true })
  }
  // One append is one write. The first newline separates this record from one that a crash or a full disk cut short.
  appendFileSync(join(folder, CURRENT), `\n${JSON.stringify({ version: VERSION, ...record })}\n`, { mode: 0o600 })
  return record
}

function parseLine(line: string): OutcomeRecord[] {
  try {
    const { version, ...record } = JSON.parse(line)
    return version === VERSION ? [record] : []
  } catch {
    return []
  }
}

/** The records since a time, oldest first. Incomplete lines, and those of another format, are skipped. */
export function readOutcomes({ since = 0, env = process.env }: OutcomeQuery = {}): OutcomeRecord[] {
  const folder = outcomeFolder(env)
  if (!existsSync(folder)) return []
  const from = new Date(since).toISOString()
  const names = logFiles(folder)
  try {
    const records = names
      // A file's time can lag the time of its last record by up to two seconds.
      .filter((name) => statSync(join(folder, name)).mtimeMs + 2000 >= Number(since))
      .flatMap((name) => readFileSync(join(folder, name), "utf8").split("\n").filter(Boolean).flatMap(parseLine))
    if (String(names) === String(logFiles(folder))) return records.filter(({ at }) => at >= from)
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT" || String(names) === String(logFiles(folder))) throw error
  }
  // The log was rotated while we read it.
  return readOutcomes({ since, env })
}
