// What running a project's check has shown about a run's change.

import type { Check } from "./types.ts"

export type Verdict = "verified" | "passes" | "tests-changed" | "suspect" | "fails" | "unchecked"

export type FindingCode =
  | "no-change"
  | "no-check"
  | "in-place"
  | "not-finished"
  | "check-not-run"
  | "failed-before"
  | "flaky"
  | "tests-added"
  | "tests-edited"
  | "runner-edited"
  | "own-tests-fail"
  | "new-tests-fail-before"
  | "tests-skipped"
  | "tests-removed"
  | "tests-weakened"
  | "check-muted"

export interface Finding {
  code: FindingCode
  /** One sentence. It may name files. */
  text: string
  files?: string[]
  /** The lines of existing tests that were changed, as a diff. */
  lines?: string
}

/** What a test runner has printed about its tests. */
export type Counts = Record<"passed" | "failed" | "skipped", number>

/** One run of the check. */
export interface CheckRun extends Check {
  /**
   * What it ran on: the starting commit, the branch, the new code with the user's `own-tests`, the agent's tests with the
   * `old-code`, or `broken-tests` that have to fail. A keep runs it on the user's files `together` with the change, and `without`.
   */
  on: "base" | "branch" | "own-tests" | "old-code" | "broken-tests" | "together" | "without"
  /** The id of git's tree. */
  tree: string
  durationMs: number
  counts?: Counts
  /** Set if an earlier result for the same tree, command and dependencies was used. */
  remembered?: boolean
  /** Set if it failed, and passed when it was run again. */
  flaky?: boolean
}

export interface Verification {
  verdict: Verdict
  /** The verdict as one sentence. It holds no text of the user's, the agent's or the check's, so it needs no masking. */
  summary: string
  command?: string
  findings: Finding[]
  checks: CheckRun[]
}

/** Whether a change must not be taken for finished work. */
export const isRejected = (verification?: Pick<Verification, "verdict">): boolean =>
  verification?.verdict === "suspect" || verification?.verdict === "fails"

export const findingOf = (verification: Verification | undefined, code: FindingCode): Finding | undefined =>
  verification?.findings.find((finding) => finding.code === code)

/** What each check was run on, in words. */
export const CHECK_PLACES: Record<CheckRun["on"], string> = {
  base: "on the starting commit",
  branch: "on the branch, in a fresh workspace",
  "own-tests": "with your own tests on the new code",
  "old-code": "with the agent's tests on the old code",
  "broken-tests": "with the tests broken on purpose",
  together: "on your files with the change",
  without: "on your files without the change",
}

/** "41 passed, 2 skipped" */
export const describeCounts = ({ counts }: Pick<CheckRun, "counts">): string =>
  Object.entries(counts ?? {})
    .flatMap(([word, count]) => (count > 0 ? `${count} ${word}` : []))
    .join(", ")

/** "`npm test` passed on the starting commit (41 passed, 2 skipped)" */
export function describeCheckRun({ on, summary, counts, flaky }: CheckRun): string {
  const notes = [describeCounts({ counts }), flaky && "at the second try"].filter(Boolean).join(", ")
  return `${summary} ${CHECK_PLACES[on]}${notes && ` (${notes})`}`
}

/** The failure that speaks against a change, if there is one. */
export const failureOf = (verification: Verification | undefined): CheckRun | undefined =>
  verification?.checks.findLast(({ on, passed }) => !passed && (on === "branch" || on === "own-tests"))
