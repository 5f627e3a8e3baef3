// One run, stage by stage: submit, admit, prepare, work, collect, verify and finish.

import {
  addProgress,
  charge,
  isStopRequested,
  newRunID,
  OUTCOMES,
  openLedger,
  openRow,
  readRow,
  releaseRow,
  setSession,
  setStage,
  updateDetails,
} from "@agent-perks/ledger"
import { messageOf } from "@agent-perks/system"
import type { Moved } from "@agent-perks/workspace/rebase"
import { admit } from "./admit.ts"
import { attempt, failAs, RunError, verdictOf } from "./errors.ts"
import { finishRun } from "./finish.ts"
import { resultOf, storedResult, storeResult, withTotals } from "./result.ts"
import { hold, type Submitted, subjectOf, submit, writeRow } from "./submit.ts"
import type { Progress, RunInternals, RunOptions, RunRequest, RunResult, Verdict } from "./types.ts"
import type { Worked } from "./work.ts"

const STOP_POLL_MS = 200

/** What each stage is given. */
export interface Run extends Submitted {
  /** Aborted, with a verdict as its reason, when something outside the agent ends the run. */
  signal: AbortSignal
  /** Set in a rebase: the earlier change, on top of this run's start. */
  moved?: Moved
  cutOff(verdict: Verdict): void
  report(progress: Progress): void
  /** Makes the run's result out of how its work ended, and stores it. */
  conclude(fields: Verdict & Partial<RunResult>): RunResult
}

/** Takes a run as far as the end of its work and its verification, or of whichever stage fails. */
async function runToEndOfWork(submitted: Submitted): Promise<Worked> {
  const { ledger, request, row, earlier } = submitted
  const cutoff = new AbortController()
  const cutOff = (verdict: Verdict): void => cutoff.abort(verdict)
  const warnings = new Set<string>()
  const before = storedResult(earlier)
  let turns = before?.turns ?? 0
  const models = new Set(before?.models)
  let began: number | undefined
  const run: Run = {
    ...submitted,
    signal: cutoff.signal,
    cutOff,
    report(progress) {
      const { type, text } = progress
      if (type === "warning" && warnings.size === warnings.add(text).size) return
      // A log that cannot be written must not keep us from denying prompts and ending the agent.
      attempt(() => addProgress(ledger, row.id, type, text))
      attempt(() => request.onProgress?.(progress))
    },
    conclude(fields) {
      turns += fields.turns ?? 0
      const durationMs = (before?.durationMs ?? 0) + Math.round(performance.now() - (began ?? performance.now()))
      for (const model of fields.models ?? []) models.add(model)
      const totals = { turns, durationMs, warnings: [...warnings], models: models.size > 0 ? [...models] : undefined }
      const plain = withTotals(ledger, resultOf(row.id, { ...fields, ...totals }))
      const result = request.interpret?.(plain) ?? plain
      // The ledger may have been lost and replaced meanwhile.
      attempt(() => {
        if (readRow(openLedger(request.env), row.id)) return
        openRow(ledger, row)
        setSession(ledger, row.id, result.sessionID)
        charge(ledger, row.id, result)
      })
      storeResult(ledger, result)
      return result
    },
  }

  const interrupt = (): void => cutOff({ outcome: "interrupted", reason: "It was stopped from outside." })
  request.signal?.addEventListener("abort", interrupt)
  if (request.signal?.aborted) interrupt()
  const poll = setInterval(() => {
    if (attempt(() => isStopRequested(ledger, row.id)))
      cutOff({ outcome: "cancelled", code: "stopped", reason: "You stopped it." })
  }, STOP_POLL_MS)
  try {
    let start = await submit(run)
    const admitted = await admit(run)
    if (request.listed?.start) {
      start = await request.listed.start().catch(failAs("workspace-failed"))
      updateDetails(ledger, row.id, { start })
    }
    began = performance.now()
    // A run that has to wait for a slot says so before it loads the code of the later stages.
    return await (await import("./rounds.ts")).workInSlot(run, admitted, start)
  } catch (error) {
    return { result: run.conclude(cutoff.signal.reason ?? verdictOf(error, "ledger-failed")) }
  } finally {
    clearInterval(poll)
    request.signal?.removeEventListener("abort", interrupt)
  }
}

async function collectAndScreen({ ledger, request }: Submitted, { result, masker }: Worked): Promise<RunResult> {
  const { id } = result
  let collected = withTotals(ledger, await (await import("./collect.ts")).collectForGood(ledger, id, result))
  if (collected.change && masker && request.screen)
    collected = { ...collected, screening: await request.screen(collected.change, masker).catch(() => undefined) }
  // The stored result stays the agent's own until its work has been collected.
  if (collected.code !== "not-collected") storeResult(ledger, collected)
  // A delivery is finished after its last try and its post, perhaps by another process.
  attempt(() => setStage(ledger, id, request.key ? "queued" : "finish"))
  if (request.key) releaseRow(ledger, id)
  return collected
}

/**
 * Runs a prompt. Every run starts here, whoever asks for it. This writes its row, waits for a slot, chooses the guards, and
 * checks that they loaded before it prompts. Permission prompts are denied, questions are off, and no process outlives the
 * call or a killed caller. It rejects only to refuse a reply. The row stays open until `finishRun` is called.
 */
export async function executeRun(request: RunRequest): Promise<RunResult> {
  let submitted: Submitted
  try {
    submitted = await hold(request)
    const { earlier } = submitted
    const before = storedResult(earlier)
    // A delivery's later try does not pay again for work that is done, or that is still in its clone.
    if (before && (OUTCOMES[before.outcome].answered || earlier?.details.stranded || request.onlyCollects))
      return await collectAndScreen(submitted, { result: before })
    writeRow(submitted)
  } catch (error) {
    if (error instanceof RunError) throw error
    const reason = `The run did not start, because the ledger cannot be written: ${messageOf(error)}`
    return resultOf(request.id ?? newRunID(), { outcome: "failed", code: "ledger-failed", reason })
  }
  const result = await collectAndScreen(submitted, await runToEndOfWork(submitted))
  const { directory } = submitted.row
  if (result.code === "daily-limit")
    await (await import("./alerts.ts")).alertDailyLimit({ directory, env: request.env }, result.reason).catch(() => {})
  return result
}

/**
 * Runs a prompt, a goal or a loop with nobody watching, writes its record to the outcome log, and sends its alert. It never
 * rejects: a run that cannot start has the outcome `failed`, and a record or alert that fails is among the `warnings`.
 *
 * @example
 * const { outcome, text } = await runUnattended({ directory, prompt: "/goal Label the new issues", timeoutMs: 300_000 })
 */
export async function runUnattended(options: RunOptions & RunInternals): Promise<RunResult> {
  const { starter = { kind: "run", name: "perks run" } } = options
  const request = { ...options, starter, env: { ...process.env, ...options.env } }
  const result = await executeRun(request)
  // Whoever stopped the run already knows that it has ended.
  const how = { env: request.env, silent: options.signal?.aborted }
  const { problems } = await finishRun({ ...subjectOf(request), run: result.id }, result, how)
  return { ...result, warnings: [...result.warnings, ...problems] }
}
