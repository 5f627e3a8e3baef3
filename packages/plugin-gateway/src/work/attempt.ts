// One try of a delivery, and the ways in which a stage leaves it: saved, put back, or ended.

import { setTimeout as sleep } from "node:timers/promises"
import { describeOutcome } from "@agent-perks/ledger"
import type { Ending } from "@agent-perks/runs"
import { messageOf } from "@agent-perks/system"
import type { Setup } from "../config/load.ts"
import { scrub } from "../config/secrets.ts"
import {
  type DeliveryProgress,
  type FinalState,
  type Lease,
  type Log,
  labelOf,
  type Tracked,
  type Tries,
} from "../delivery.ts"
import { historyOf, markQueued, recordEnd, rowFor } from "../history.ts"
import type { RunAgent } from "./agent.ts"
import { sayItGaveUp } from "./post.ts"
import type { PostError } from "./request.ts"

export interface WorkerContext {
  setup: Setup
  runAgent: RunAgent
  log: Log
}

export interface Attempt extends WorkerContext, Tracked {
  lease: Lease
  /** Aborts when the worker stops, or loses its lease. */
  signal: AbortSignal
  /** What this try's run has returned. The ledger has it too, unless the disk is full. */
  result?: Ending
}

export const PAUSE_MS = 5000
/** A forge can answer 404 for an issue that is seconds old, so even that is tried a few times. */
const MAX_LASTING_REFUSALS = 3
const MAX_BACKOFF_MS = 3_600_000

/** On a full disk the worker keeps the delivery and waits. Giving it back unsaved would repeat its run or its post. */
async function untilStored({ delivery, log, signal }: Attempt, store: () => unknown): Promise<void> {
  for (;;) {
    try {
      return void (await store())
    } catch (error) {
      log("warn", `${labelOf(delivery)}: cannot save its progress, so the worker pauses. ${messageOf(error)}`)
      await sleep(PAUSE_MS, undefined, { signal })
    }
  }
}

export function save(attempt: Attempt, progress: DeliveryProgress): Promise<void> {
  attempt.progress = progress
  return untilStored(attempt, () => attempt.lease.save(progress))
}

export async function retry(attempt: Attempt, waitMs: number, tries?: Partial<Tries>): Promise<void> {
  await untilStored(attempt, () => markQueued(attempt.setup, attempt))
  await attempt.lease.retry({ ...attempt.progress, ...tries }, waitMs)
}

/** Counts a failure of the present stage. If it `isRunsOwn`, the run's result already says how the delivery would end. */
export function fail(
  attempt: Attempt,
  why: string,
  how: { refusal?: PostError; isRunsOwn?: true } = {},
): Promise<void> {
  const { setup, delivery, progress, log } = attempt
  const { max_attempts, max_deliver_attempts, retry_seconds } = setup.settings
  const [failures, reason] = [progress.failures + 1, scrub(setup, why)]
  attempt.progress = { ...progress, failures }
  const limit = progress.stage === "run" ? max_attempts : max_deliver_attempts
  if (failures >= limit || (how.refusal?.isLasting && failures >= MAX_LASTING_REFUSALS))
    return end(attempt, "dead", how.isRunsOwn ? {} : { outcome: "failed", reason })
  const backoff = retry_seconds * 1000 * 2 ** (failures - 1)
  const waitMs = Math.min(Math.max(backoff, how.refusal?.retryAfterMs ?? 0), MAX_BACKOFF_MS)
  log("warn", `${labelOf(delivery)}: ${reason} Next try in ${waitMs / 1000} s.`)
  return retry(attempt, waitMs, { reason })
}

/** Ends a delivery with its run's result, and with what `verdict` changes in that. The ledger is told before the queue. */
export async function end(attempt: Attempt, state: FinalState, verdict: Partial<Ending> = {}): Promise<void> {
  const { setup, delivery, progress, lease, log } = attempt
  const { reply } = progress
  const history = attempt.result ?? historyOf(setup.config.env, progress)
  const { outcome = "failed", reason = "" } = { ...history, ...verdict }
  const warnings = [...(history.warnings ?? [])]
  if (state === "dead" && progress.stage === "run")
    await sayItGaveUp(attempt, outcome).catch((error) => {
      warnings.push(`Cannot say on the issue that the run gave up: ${messageOf(error)}`)
    })
  const ending: Ending = {
    ...history,
    // The run may have been on another machine. A replay has no `run`, and so does not count the cost a second time.
    ...(reply && { masked: reply.masked, sessionID: reply.sessionID }),
    cost: history.cost ?? (progress.run ? reply?.cost : undefined),
    outcome,
    code: outcome === history.outcome ? history.code : undefined,
    reason,
    text: reply?.text,
    warnings: warnings.map((warning) => scrub(setup, warning)),
  }
  const problems: string[] = []
  await untilStored(attempt, async () => {
    problems.push(...(await recordEnd(setup, attempt, ending)))
    await lease.finish({ ...progress, run: rowFor(setup, attempt).id, reason: undefined, imported: undefined }, state)
  })
  const label = labelOf(delivery)
  log(state === "dead" ? "error" : "info", `${label}: ${describeOutcome({ ...ending, kind: "delivery" })}. ${reason}`)
  for (const warning of [...(ending.warnings ?? []), ...problems]) log("warn", `${label}: ${warning}`)
}
