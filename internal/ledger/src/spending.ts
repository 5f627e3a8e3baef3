import { backlogTotals } from "./backlogs.ts"
import type { Ledger } from "./database.ts"
import { rounded } from "./rows.ts"

export interface Spent {
  cost: number
  calls: number
}

/** `null` means no limit. */
export interface DailyLimits {
  maxDailyCost: number | null
  maxDailyCalls: number
}

export interface Caps extends DailyLimits {
  maxCost?: number
  maxCalls: number
  /** The cap that all tasks of the backlogs `ids` share. */
  backlog?: { ids: string[]; maxCost: number }
}

/** Why no more model requests may start. */
export interface Refusal {
  code: "run-cost-limit" | "run-call-limit" | "backlog-cost-limit" | "daily-limit"
  reason: string
}

const QUARTER_HOUR_MS = 900_000

const midnight = (): number => new Date(Date.now()).setHours(0, 0, 0, 0)

/** What all unattended work has used since midnight. That includes any later time, so a clock that is set back frees nothing. */
export function spentToday(ledger: Ledger): Spent {
  const sum = "SELECT total(cost) AS cost, total(calls) AS calls FROM spending WHERE at >= ? AND at < ?"
  // Anything more than two days ahead was dated by a wrong clock, and would otherwise count for as long as that was wrong by.
  const [{ cost, calls }] = ledger.query<Spent>(sum, midnight(), midnight() + 3 * 86_400_000) as [Spent]
  return { cost: rounded(cost), calls }
}

export function dailyRefusal(ledger: Ledger, { maxDailyCost, maxDailyCalls }: DailyLimits): Refusal | undefined {
  const { cost, calls } = spentToday(ledger)
  const limit =
    maxDailyCost !== null && cost >= maxDailyCost
      ? `$${maxDailyCost} (runs.max_daily_cost)`
      : calls >= maxDailyCalls && `${maxDailyCalls} model requests (runs.max_daily_calls)`
  return limit ? { code: "daily-limit", reason: `Unattended work has reached its daily limit of ${limit}.` } : undefined
}

function runRefusal({ cost, calls }: Spent, { maxCost, maxCalls }: Caps): Refusal | undefined {
  if (maxCost !== undefined && rounded(cost) >= maxCost)
    return { code: "run-cost-limit", reason: `The spending cap of $${maxCost} is reached.` }
  const reason = `The limit of ${maxCalls} model requests for one run is reached.`
  return calls >= maxCalls ? { code: "run-call-limit", reason } : undefined
}

export function backlogRefusal(ledger: Ledger, cap: Caps["backlog"]): Refusal | undefined {
  if (!cap || backlogTotals(ledger, cap.ids).cost < cap.maxCost) return undefined
  return { code: "backlog-cost-limit", reason: `The backlog's spending cap of $${cap.maxCost} is reached.` }
}

/** Why a run may start no request now. Its own caps hold over all of its tries. */
export function refusalFor(ledger: Ledger, id: string, caps: Caps): Refusal | undefined {
  const [spent] = ledger.query<Spent>("SELECT cost, calls FROM runs WHERE id = ?", id)
  if (!spent) throw new Error(`it has no row for the run ${id}`)
  return runRefusal(spent, caps) ?? backlogRefusal(ledger, caps.backlog) ?? dailyRefusal(ledger, caps)
}

/** Adds to the spending of the day and the project that a row's work belongs to. */
export function addSpending(ledger: Ledger, id: string, { cost, calls }: Spent, at: number): void {
  ledger.query(
    `INSERT INTO spending SELECT ?, directory, ?, ? FROM runs WHERE id = ?
     ON CONFLICT DO UPDATE SET cost = cost + excluded.cost, calls = calls + excluded.calls`,
    ...[Math.floor(at / QUARTER_HOUR_MS) * QUARTER_HOUR_MS, cost, calls, id],
  )
}

function add(ledger: Ledger, id: string, cost: number, calls: number, tokens: number): void {
  const update = "UPDATE runs SET cost = cost + ?, calls = calls + ?, tokens = tokens + ? WHERE id = ?"
  ledger.query(update, cost, calls, tokens, id)
  addSpending(ledger, id, { cost, calls }, Date.now())
}

/** Counts a model request that is about to start, or says why it must not. */
export function admitRequest(ledger: Ledger, id: string, caps: Caps): Refusal | undefined {
  return ledger.transaction(() => {
    // An OpenCode that has outlived its run, as when its supervisor was killed too, must not go on spending.
    if (ledger.query("SELECT 1 FROM runs WHERE id = ? AND stage != 'work'", id).length > 0)
      throw new Error(`the run ${id} has ended`)
    const refusal = refusalFor(ledger, id, caps)
    if (!refusal) add(ledger, id, 0, 1, 0)
    return refusal
  })
}

/** Adds what a request that has ended used. */
export function charge(ledger: Ledger, id: string, { cost, tokens }: { cost: number; tokens: number }): void {
  ledger.transaction(() => add(ledger, id, cost, 0, tokens))
}

/** Returns true to one caller a day, who then sends the alert about the daily limit. */
export function claimDailyAlert(ledger: Ledger): boolean {
  return ledger.transaction(() => {
    // Processes in different time zones have different midnights, so the time of the alert is kept and not its day.
    const last = ledger.mark("daily alert")
    if (last >= midnight() && last < midnight() + 3 * 86_400_000) return false
    ledger.setMark("daily alert", Date.now())
    return true
  })
}
