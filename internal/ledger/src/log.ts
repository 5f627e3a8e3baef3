import { appendFileSync, existsSync, readFileSync, rmSync, statSync } from "node:fs"
import { join } from "node:path"
import { type Env, folders, listFolder, makePrivateFolder, rotateLog } from "@agent-perks/system"
import type { OutcomeRecord } from "./types.ts"

export interface OutcomeQuery {
  since?: Date | number
  env?: Env
}

const VERSION = 1
const CURRENT = "current.jsonl"
const FILE_BYTES = 4 * 1024 * 1024
const OLD_FILES = 7

/** The folder of the log: `current.jsonl` and up to seven full files of 4 MiB. */
export function outcomeFolder(env: Env): string {
  return join(folders(env).state, "outcomes")
}

const logFiles = (folder: string): string[] => listFolder(folder).filter((name) => name.endsWith(".jsonl"))

/** Any number of processes may append at once. */
export function appendToLog(record: OutcomeRecord, env: Env): void {
  const folder = outcomeFolder(env)
  makePrivateFolder(folder)
  if (rotateLog(join(folder, CURRENT), FILE_BYTES, join(folder, `${Date.now()}-${process.pid}.jsonl`))) {
    const archives = logFiles(folder).filter((name) => name !== CURRENT)
    for (const name of archives.slice(0, -OLD_FILES)) rmSync(join(folder, name), { force: true })
  }
  // One append is one write. The first newline separates this record from one that a crash or a full disk cut short.
  appendFileSync(join(folder, CURRENT), `\n${JSON.stringify({ version: VERSION, ...record })}\n`, { mode: 0o600 })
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
