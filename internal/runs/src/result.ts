// A run's result, from the end of its work until it is finished. It is kept in the row, so that any process can go on with it.

import { type Ledger, type Row, readRow, rounded, updateDetails } from "@agent-perks/ledger"
import type { SafeText } from "@agent-perks/system"
import { attempt } from "./errors.ts"
import type { RunResult, Verdict } from "./types.ts"

const NOTHING = {
  text: "",
  ownText: "",
  safeText: "" as SafeText,
  masked: false,
  denied: [],
  warnings: [],
  turns: 0,
  calls: 0,
  tokens: 0,
  cost: 0,
  durationMs: 0,
}

export function resultOf(id: string, fields: Verdict & Partial<RunResult>): RunResult {
  return { ...NOTHING, ...fields, id, code: fields.code ?? fields.outcome, turns: fields.turns ?? 0 }
}

/** The ledger has the totals, over all tries. Those in `result` are larger only if the ledger has missed something. */
export function withTotals(ledger: Ledger, result: RunResult): RunResult {
  const { calls = 0, tokens = 0, cost = 0 } = attempt(() => readRow(ledger, result.id)) ?? {}
  return {
    ...result,
    calls: Math.max(calls, result.calls),
    tokens: Math.max(tokens, result.tokens),
    cost: rounded(Math.max(cost, result.cost)),
  }
}

export const storedResult = (row: Row | undefined): RunResult | undefined =>
  row?.details.result as RunResult | undefined

export const storeResult = (ledger: Ledger, result: RunResult): void =>
  attempt(() => updateDetails(ledger, result.id, { result }))
