import { existsSync, statSync } from "node:fs"
import { dirname, join } from "node:path"
import {
  type Database,
  type Env,
  folders,
  isDamaged,
  openDatabase,
  type SqlValue,
  type Statement,
  setAside,
} from "@agent-perks/system"
import { recoverFromLog } from "./recovery.ts"
import { FORMAT } from "./schema.ts"

/** The one SQLite store of this machine's unattended work. */
export interface Ledger {
  env: Env
  folder: string
  /** Runs a statement, and returns its rows. */
  query<Row = unknown>(sql: string, ...values: (SqlValue | undefined)[]): Row[]
  /** No other process writes while `work` runs. If it throws, none of its changes are kept. */
  transaction<Result>(work: () => Result): Result
  /** A number that is kept under a name, or 0. */
  mark(name: string): number
  setMark(name: string, value: number): void
  /** What releases the lock of each row that this process holds. */
  locks: Map<string, () => void>
  /** Connects again if the file has been deleted, emptied or replaced. A process that runs for weeks would not notice. */
  refresh(): void
}

const opened = new Map<string, Ledger>()

const ledgerFile = (env: Env): string => join(folders(env).state, "runs", "ledger.db")

export const hasLedger = (env: Env): boolean => existsSync(ledgerFile(env))

const warn = (message: string): void => void process.stderr.write(`perks: ${message}\n`)

function createLedger(env: Env, file: string): Ledger {
  let database: Database
  let inode: number | undefined
  let isNested = false
  const statements = new Map<string, Statement>()

  function isConnected(): boolean {
    const found = statSync(file, { throwIfNoEntry: false })
    return found !== undefined && found.ino === inode && found.size > 0
  }

  /** Damage beyond a file's first page shows only when a statement reaches it. The work is then done again on a new ledger. */
  function despiteDamage<Result>(work: () => Result): Result {
    if (isNested) return work()
    try {
      return nested(work)
    } catch (error) {
      if (!isDamaged(error)) throw error
      // Another process may have replaced the file already.
      if (isConnected()) warn(setAside(file, error))
      ledger.refresh()
      return nested(work)
    }
  }

  function nested<Result>(work: () => Result): Result {
    isNested = true
    try {
      return work()
    } finally {
      isNested = false
    }
  }

  function transaction<Result>(work: () => Result): Result {
    database.exec("BEGIN IMMEDIATE")
    try {
      const result = work()
      database.exec("COMMIT")
      return result
    } catch (error) {
      try {
        database.exec("ROLLBACK")
      } catch {
        // On a full disk, SQLite has rolled back by itself.
      }
      throw error
    }
  }

  const ledger: Ledger = {
    env,
    folder: dirname(file),
    locks: new Map(),
    query: <Row>(sql: string, ...values: (SqlValue | undefined)[]) =>
      despiteDamage(() => {
        if (!statements.has(sql)) statements.set(sql, database.prepare(sql))
        return statements.get(sql)?.all(...values.map((value) => value ?? null)) as Row[]
      }),
    transaction: (work) => (isNested ? work() : despiteDamage(() => transaction(work))),
    mark: (name) => ledger.query<{ value: number }>("SELECT value FROM marks WHERE name = ?", name)[0]?.value ?? 0,
    setMark: (name, value) => void ledger.query("INSERT OR REPLACE INTO marks VALUES (?, ?)", name, value),
    refresh() {
      if (!isConnected()) {
        database = openDatabase(file, FORMAT, warn)
        statements.clear()
        inode = statSync(file).ino
      }
      recoverFromLog(ledger, warn)
    },
  }
  return ledger
}

/** Opens the ledger, or returns the connection that this process has to it. */
export function openLedger(env: Env): Ledger {
  const file = ledgerFile(env)
  const ledger = opened.get(file) ?? createLedger(env, file)
  ledger.refresh()
  opened.set(file, ledger)
  return ledger
}

/** Eight letters and digits. */
export const newRunID = (): string => Math.floor(36 ** 7 * (1 + 35 * Math.random())).toString(36)
