import { clip } from "@agent-perks/system"
import type { Ledger } from "./database.ts"

export interface ProgressLine {
  line: number
  at: number
  type: string
  text: string
}

const KEPT_LINES = 200
export const LINE_CHARACTERS = 500

/** Adds a line to what `perks watch` and `perks show` tell of a run. Only the newest lines are kept. */
export function addProgress(ledger: Ledger, id: string, type: string, text: string): void {
  const insert = `INSERT INTO progress SELECT ?, coalesce(max(line), 0) + 1, ?, ?, ? FROM progress WHERE run = ? RETURNING line`
  const [{ line }] = ledger.query(insert, id, Date.now(), type, clip(text, LINE_CHARACTERS), id) as [ProgressLine]
  if (line > KEPT_LINES) ledger.query("DELETE FROM progress WHERE run = ? AND line <= ?", id, line - KEPT_LINES)
}

export function readProgress(ledger: Ledger, id: string, after = 0): ProgressLine[] {
  return ledger.query("SELECT line, at, type, text FROM progress WHERE run = ? AND line > ? ORDER BY line", id, after)
}

export function clearProgress(ledger: Ledger, id: string): void {
  ledger.query("DELETE FROM progress WHERE run = ?", id)
}
