// Carries on whatever a kill, a full disk or a power cut has left of a run, from the stage that its row has reached.

import {
  amendRecord,
  appendToLog,
  type Ledger,
  OUTCOMES,
  type OutcomeRecord,
  openLedger,
  type Row,
  readOutcomes,
  readRow,
  releaseRow,
  restoreRecord,
  setStage,
  takeRow,
  unfinishedRuns,
  updateDetails,
} from "@agent-perks/ledger"
import type { Env } from "@agent-perks/system"
import { recoverKeeps, uncollectedRuns } from "@agent-perks/workspace/start"
import { announce, finishRun } from "./finish.ts"
import { resultOf, storedResult, storeResult, withTotals } from "./result.ts"
import type { RunResult } from "./types.ts"

const KILLED =
  "Its process was killed, or the machine went down. The cost leaves out any model call that was under way."

function resultSoFar(row: Row): RunResult {
  const { id, sessionID, details } = row
  const killed = { outcome: "interrupted", reason: KILLED, masked: true, sessionID, turns: details.turn } as const
  return storedResult(row) ?? resultOf(id, killed)
}

/** Most commands find nothing to collect, and need not load that code. */
const collect = async (ledger: Ledger, row: Row): Promise<RunResult> =>
  (await import("./collect.ts")).collectForGood(ledger, row.id, resultSoFar(row))

async function finishKilled(ledger: Ledger, row: Row): Promise<void> {
  const { id, kind, name, directory, ref, key, details } = row
  storeResult(ledger, resultSoFar(row))
  const result = withTotals(ledger, await collect(ledger, row))
  // The gateway goes on with a delivery whose agent has answered, and finishes it after the post.
  if (key && storedResult(row) && OUTCOMES[resultSoFar(row).outcome].answered) return setStage(ledger, id, "queued")
  // A job with no name is recorded under the start of its prompt, which does not belong in an alert.
  const alertName = kind === "run" ? name : details.starter?.name
  await finishRun({ run: id, kind, name, alertName, directory, id: ref }, result, { env: ledger.env })
}

/** Tries again to collect work that was stranded. Once it is on a branch, the run has the outcome that its agent reached. */
async function collectLate(ledger: Ledger, row: Row): Promise<void> {
  const { outcome, code, reason, warnings, change, verification } = await collect(ledger, row)
  const { id, kind, stage, record } = row
  if (code === "not-collected" || stage !== "ended" || !record) return
  // The gateway has given such a delivery up, so it still needs a person.
  const unposted = { reason: "Its work has since been put on its branch, but its reply was not posted." }
  const reached =
    record.code === "not-collected" && (kind === "delivery" ? unposted : { outcome, code, reason, warnings })
  const amended = { ...record, ...reached, change, verification }
  amendRecord(ledger, id, amended)
  updateDetails(ledger, id, { result: null })
  // The first line has what the run spent, and lines are summed.
  const { turns: _turns, tokens: _tokens, cost: _cost, durationMs: _durationMs, ...news } = amended
  appendToLog({ ...news, at: new Date().toISOString() }, ledger.env)
}

async function carryOn(ledger: Ledger, id: string): Promise<void> {
  const { env } = ledger
  // Its process may have let go of it in good order since it was listed.
  const row = readRow(ledger, id)
  if (!row) return
  const logged = (): OutcomeRecord[] => readOutcomes({ env, since: row.at }).filter(({ run }) => run === id)
  if (row.stage !== "ended" && row.stage !== "queued") {
    // A runner that could no longer write the ledger, as after an upgrade, has still logged its end and sent its alert.
    const wasEnded = logged().some((record) => restoreRecord(ledger, record))
    return wasEnded ? carryOn(ledger, id) : finishKilled(ledger, row)
  }
  const { record } = row
  if (row.announce && record) {
    const isLogged = logged().some(({ at }) => at === record.at)
    await announce(record, row.announce, env, isLogged)
  }
  if (uncollectedRuns(ledger).includes(id)) await collectLate(ledger, row)
}

export const knowsWorkspaces = (ledger: Ledger): boolean => ledger.mark("workspaces recovered") > 0

/**
 * Finishes each run whose process has gone. Of several processes that do this at once, one gets each run. A caller that polls
 * sets `killedOnly`, and so leaves work that is stranded to the user's next command.
 */
export async function recoverRuns(env: Env, { killedOnly = false } = {}): Promise<void> {
  const ledger = openLedger(env)
  if (!knowsWorkspaces(ledger)) {
    const { recoverWorkspaces } = await import("@agent-perks/workspace")
    for (const warning of await recoverWorkspaces(ledger)) process.stderr.write(`perks: warning: ${warning}\n`)
  }
  if (!killedOnly) await recoverKeeps(ledger)
  const ids = new Set([...unfinishedRuns(ledger), ...(killedOnly ? [] : uncollectedRuns(ledger))])
  const abandoned = [...ids].filter((id) => takeRow(ledger, id))
  const results = await Promise.allSettled(
    abandoned.map((id) => carryOn(ledger, id).finally(() => releaseRow(ledger, id))),
  )
  for (const result of results) if (result.status === "rejected") throw result.reason
}
