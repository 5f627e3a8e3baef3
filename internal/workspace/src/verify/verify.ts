// Gathers the evidence about a change, with as few runs of the check as will do.

import type { CheckRun, Verification } from "@agent-perks/ledger"
import type { Checker } from "./checker.ts"
import { type Edits, readEdits } from "./edits.ts"
import { type Evidence, judge, lostTests } from "./judge.ts"

export interface Span {
  base: string
  tip: string
  /** When the run began. A failure of the change from before then is tried again, since its cause may have been mended. */
  since?: number
}

/** The test for a fix of an endless loop never ends on the old code, so that check gets ten times as long as the branch took. */
const limitOnOldCode = (branch: CheckRun): number => Math.max(10 * branch.durationMs, 60_000)

/** Whether the user's own check fails on broken tests. A linter, for one, may never read them. */
async function wouldNotice({ check }: Checker, edits: Edits, before: CheckRun, base: string): Promise<boolean> {
  if (!before.passed) return Boolean(before.counts)
  const broken = await edits.brokenTests(base)
  return Boolean(broken && !(await check("broken-tests", broken)).passed)
}

async function gather(checker: Checker, { base, tip, since }: Span): Promise<Evidence> {
  const { check } = checker
  const edits = await readEdits(checker, base, tip)
  const branch = await check("branch", tip, { rerun: true, since })
  // That the change has mended something must not rest on a failure that was only chance.
  const evidence: Evidence = { edits, branch, base: await check("base", base, { rerun: branch.passed }) }
  if (!branch.passed) return evidence

  const ownCommit = await edits.ownTests()
  if (ownCommit !== tip) evidence.own = await check("own-tests", ownCommit, { since })
  if (lostTests(evidence)) return evidence
  const touchesTests = edits.added.length + edits.edited.length > 0
  const needsOldCode = touchesTests && (evidence.base.passed || evidence.own?.passed === false)
  if (needsOldCode)
    evidence.old = await check("old-code", await edits.oldCode(), { since, limitMs: limitOnOldCode(branch) })

  // A check that has just failed on the old code, under the agent's settings, has shown that it still can.
  const broken = edits.runner.length > 0 && evidence.old?.passed !== false && (await edits.brokenTests(tip))
  if (broken) {
    evidence.broken = await check("broken-tests", broken, { since })
    if (evidence.broken.passed && !(await wouldNotice(checker, edits, evidence.base, base))) evidence.broken = undefined
  } else if (evidence.own?.passed === false && !branch.flaky) {
    evidence.own = await check("own-tests", ownCommit, { rerun: true, since })
  }
  return evidence
}

/** What the record keeps of a check. Only a failure's output explains anything. */
export const forRecord = (run: CheckRun): CheckRun =>
  run.passed || run.on === "broken-tests" ? { ...run, output: "" } : run

/** Judges the change from `base` to `tip` by running the check. No model takes part. */
export async function verifyChange(checker: Checker, span: Span): Promise<Verification> {
  const evidence = await gather(checker, span)
  const { base, branch, own, old, broken } = evidence
  const checks = [base, branch, own, old, broken].flatMap((run) => (run ? forRecord(run) : []))
  return { ...judge(evidence), command: checker.request.command, checks }
}
