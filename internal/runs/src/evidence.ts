// What a run's result says about its change where no check is run. Any process can work this out.

import { type Change, type FindingCode, OUTCOMES, type RunDetails, type Verification } from "@agent-perks/ledger"
import type { RunResult } from "./types.ts"

export const NO_CHANGE = "Nothing was changed"

export const unchecked = (code: FindingCode, summary: string, text = summary): Verification => ({
  verdict: "unchecked",
  summary,
  findings: [{ code, text }],
  checks: [],
})

/** A run's change, unless it has commits alone, as when the agent has taken its edits back. */
export const changedFiles = ({ change }: RunResult): Change | undefined =>
  change && change.files + change.others.length > 0 ? change : undefined

/** Whether nobody would be asked to look at the work. A routine may change files, and still have nothing to report. */
export const passesForDone = ({ outcome, change }: RunResult): boolean =>
  outcome === "done" || (outcome === "quiet" && change !== undefined)

/** Whether the agent's work is offered as whole, and so has to stand up to the check. */
export const isClaimed = (result: RunResult): boolean =>
  passesForDone(result) || Boolean(OUTCOMES[result.outcome].complete)

/** A change that was to be verified, and was not, must not pass for done. */
export function notVerified(result: RunResult, why: string): RunResult {
  const summary = "Not checked: the check could not be run on its change."
  const verification = unchecked("check-not-run", summary, why)
  return { ...result, verification, outcome: "needs-you", code: "not-verified", reason: `${summary} ${why}` }
}

export const withNoChange = (result: RunResult, verification: Verification): RunResult => ({
  ...result,
  verification,
  code: result.outcome === "done" ? "no-change" : result.code,
})

/** `result` with the reason why it has no evidence, unless it has some. */
export function withoutEvidence(result: RunResult, details: RunDetails = {}): RunResult {
  if (result.verification || result.code === "not-collected") return result
  const because = (code: FindingCode, words: string): RunResult => ({
    ...result,
    verification: unchecked(code, `Not checked: ${words}.`),
  })
  if (!result.sessionID) return result
  if (!details.workspace) return because("in-place", "it did not work in a clone")
  if (details.check && isClaimed(result)) return notVerified(result, "The run was cut off before that.")
  if (!changedFiles(result)) return withNoChange(result, unchecked("no-change", `${NO_CHANGE}.`))
  if (details.check) return because("not-finished", "the work is not finished")
  return because("no-check", "the project has no check. Set workspace.check in tfcode.json")
}
