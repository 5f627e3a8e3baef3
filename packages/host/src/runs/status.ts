// What the commands that watch and control runs have in common.

import type { Status, StatusModule } from "@agent-perks/builtin"
import { BUILTINS, builtinCommand, loadConfig, withoutProjectConfig } from "@agent-perks/config"
import {
  describeSpending,
  heldRows,
  type Ledger,
  openLedger,
  queuedRows,
  type Row,
  type RunLimits,
  type RunState,
  spentToday,
  titleOf,
  waitingRows,
} from "@agent-perks/ledger"
import { DEFAULT_LIMITS, readLimits } from "@agent-perks/runs/limits"
import { recoverRuns } from "@agent-perks/runs/recover"
import { type Env, headOf, messageOf } from "@agent-perks/system"

/** A run that works or waits. */
export interface ActiveRun {
  id: string
  kind: Row["kind"]
  name: string
  title: string
  command?: string
  project: string
  state: RunState
  turn: number
  cost: number
  calls: number
  tokens: number
  limits?: RunLimits
  /** The tool call that is under way. */
  tool: string | null
  /** Set while it waits for its provider. `until` is the time of the next try. */
  providerWait?: { until: string; model: string; reason: string }
  session: string | null
  /** When it got its slot. */
  startedAt: string | null
}

export interface Today {
  cost: number
  calls: number
  max_daily_cost: number | null
  max_daily_calls: number
}

/** Settles the changes that the user has merged by hand. */
export async function noticeMerges(ledger: Ledger): Promise<void> {
  if (waitingRows(ledger).length > 0) await (await import("@agent-perks/workspace/changes")).recogniseChanges(ledger)
}

/** The ledger, once whatever killed runs have left undone has been done. */
export async function currentLedger(env: Env = process.env): Promise<Ledger> {
  const ledger = openLedger(env)
  try {
    await recoverRuns(env)
  } catch (error) {
    // On a full disk, what the ledger has can still be shown.
    process.stderr.write(`perks: warning: The ledger cannot be updated: ${messageOf(error)}\n`)
  }
  return ledger
}

/** The task's own words, and the builtin's command that it began with, if it began with one. */
export function headingOf(row: Row): Pick<ActiveRun, "title" | "command"> {
  const { kind } = row.details.task ?? {}
  return { title: headOf(titleOf(row), 500), command: builtinCommand(kind) && kind }
}

/** Of the run's limits and those of its goal or loop, the ones that will end it first. */
function nearestLimits({ limits, taskLimits, waitedMs = 0, providerWait }: Row["details"]): RunLimits | undefined {
  if (!limits || !taskLimits) return limits
  const stoppedMs = waitedMs + (providerWait ? Date.now() - providerWait.since : 0)
  const costs = [limits.maxCost, taskLimits.maxCost].filter((cost) => cost !== undefined)
  return {
    ...limits,
    timeoutMs: Math.min(limits.timeoutMs, taskLimits.timeoutMs + stoppedMs),
    maxCost: costs.length > 0 ? Math.min(...costs) : undefined,
    maxTurns: taskLimits.maxTurns,
  }
}

export function toActive(row: Row): ActiveRun {
  const { id, kind, directory, state, cost, calls, tokens, sessionID = null, details } = row
  const { turn = 0, tool = null, startedAt } = details
  const began = startedAt && state !== "waiting" ? new Date(startedAt).toISOString() : null
  const wait = row.stage === "work" || row.stage === "admit" ? details.providerWait : undefined
  return {
    id,
    kind,
    name: details.summary ? titleOf(row) : row.name,
    ...headingOf(row),
    project: directory,
    state: wait ? "waiting" : state,
    turn,
    cost,
    calls,
    tokens,
    limits: nearestLimits(details),
    tool,
    providerWait: wait && { until: new Date(wait.until).toISOString(), model: wait.model, reason: wait.reason },
    session: sessionID,
    startedAt: began,
  }
}

export const activeRuns = (ledger: Ledger): ActiveRun[] => [...heldRows(ledger), ...queuedRows(ledger)].map(toActive)

/** Today's spending, against the limits in the user's own settings. */
export async function today(ledger: Ledger): Promise<Today> {
  const { max_daily_cost, max_daily_calls } = await loadConfig({
    directory: process.cwd(),
    env: withoutProjectConfig(ledger.env),
    wellKnown: [],
  })
    .then(readLimits)
    .then(({ limits }) => limits)
    .catch((error) => {
      process.stderr.write(`perks: warning: ${messageOf(error)}\n`)
      return DEFAULT_LIMITS
    })
  return { ...spentToday(ledger), max_daily_cost, max_daily_calls }
}

export const dollars = (cost: number): string => describeSpending({ cost }) || "$0"

export function describeToday({ cost, calls, max_daily_cost, max_daily_calls }: Today): string {
  const limit = max_daily_cost === null ? "" : ` of $${max_daily_cost}`
  return `Unattended today: ${dollars(cost)}${limit}, and ${calls} of ${max_daily_calls} model requests.`
}

/** What the builtins know of work that the ledger has no row for. */
export async function builtinStatus(
  env: Env,
  options?: { onlyQueued?: boolean },
): Promise<{ queued: string[]; overdue: NonNullable<Status["overdue"]> }> {
  const found = await Promise.all(
    BUILTINS.filter(({ hasStatus }) => hasStatus).map(
      ({ module }): Promise<Status> =>
        import(`${module}/status`)
          .then(({ status }: StatusModule) => status(env, options))
          .catch((error) => ({ queued: messageOf(error) })),
    ),
  )
  return { queued: found.flatMap(({ queued }) => queued ?? []), overdue: found.flatMap(({ overdue }) => overdue ?? []) }
}
