// From the evidence to a verdict. Nothing here runs anything.

import type { CheckRun, Finding, FindingCode, Verdict, Verification } from "@agent-perks/ledger"
import type { Edits } from "./edits.ts"

const LISTED_FILES = 20

export const FLAKY: Finding = {
  code: "flaky",
  text: "The check is flaky: it failed, and then passed on the same files.",
}

export interface Evidence {
  edits: Omit<Edits, "ownTests" | "oldCode" | "brokenTests">
  base: CheckRun
  branch: CheckRun
  /** The user's tests on the new code. It is missing where that would be the branch itself. */
  own?: CheckRun
  /** The agent's tests on the old code. */
  old?: CheckRun
  /** The branch with its tests broken on purpose. */
  broken?: CheckRun
}

/** A finding, and the same in a few words that hold no name of a file. */
type Doubt = [code: FindingCode, words: string]

const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`

const ranIn = ({ counts }: CheckRun): number => (counts ? counts.passed + counts.failed : 0)

/** What the runner's own counts say against the branch. */
export function lostTests({ base, branch, own }: Evidence): Doubt | undefined {
  // The user's tests may not even load on the new code, as after a rename, and then count for less than they are.
  const before = own?.passed || (own && ranIn(own) > ranIn(base)) ? own : base
  if ((branch.counts?.failed ?? 0) > (base.passed ? (base.counts?.failed ?? 0) : 0))
    return ["check-muted", "the check passes although it reports failed tests"]
  const lost = ranIn(before) - ranIn(branch)
  const skipped = (branch.counts?.skipped ?? 0) - (before.counts?.skipped ?? 0)
  if (skipped > 0 && (lost > 0 || own?.passed === false))
    return ["tests-skipped", `${plural(skipped, "test")} that ran before ${skipped === 1 ? "is" : "are"} now skipped`]
  if (lost > 0) return ["tests-removed", `only ${ranIn(branch)} of ${plural(ranIn(before), "test")} still run`]
  return undefined
}

function doubtAbout(evidence: Evidence): Doubt | undefined {
  const { edits, base, own, old, broken } = evidence
  const lost = lostTests(evidence)
  if (lost) return lost
  if (broken?.passed) return ["check-muted", "the check still passes when its tests are broken on purpose"]
  if (own?.passed !== false) return undefined
  if (edits.skips > 0) return ["tests-skipped", "your own tests fail on the new code, and the agent has skipped some"]
  // A check may also have failed for want of a test that the agent was to write.
  if (!edits.changesExisting && (base.passed || own.counts?.failed))
    return ["check-muted", "your own tests fail on the new code, unless files that the agent has added are there"]
  // Tests that had to change with the code fail on the old code. Ones that pass on both have stopped telling the two apart.
  if (old?.passed && (base.passed || edits.lostAssertions > 0))
    return ["tests-weakened", "your own tests fail on the new code, and were changed to pass with or without it"]
  if (!old && base.passed && !base.counts)
    return ["tests-weakened", "your own check fails on the new code, and the agent has changed what it runs"]
  return undefined
}

function findingsOf({ edits, base, branch, own, old }: Evidence): Finding[] {
  const about = (code: FindingCode, text: string, paths: string[]): Finding | false => {
    const more = paths.length > 5 ? `, and ${paths.length - 5} more` : ""
    const files = paths.slice(0, LISTED_FILES)
    return paths.length > 0 && { code, text: `${text}: ${paths.slice(0, 5).join(", ")}${more}.`, files }
  }
  const edited = about("tests-edited", "It changed existing tests", edits.edited)
  const runner = about("runner-edited", "It changed what may run the tests", edits.runner)
  const shown = edited || runner
  if (shown && edits.lines) shown.lines = edits.lines
  const found: (Finding | false | undefined)[] = [
    own?.passed === false && { code: "own-tests-fail", text: "Your own tests, as they were, fail on the new code." },
    edited,
    runner,
    about("tests-added", "It added tests", edits.added),
    old?.passed === false && { code: "new-tests-fail-before", text: "Its tests fail on the old code." },
    !base.passed && { code: "failed-before", text: "The check failed before the run." },
    [base, branch, own].some((run) => run?.flaky) && FLAKY,
  ]
  return found.flatMap((finding) => finding || [])
}

function conclude({ edits, base, branch, own, old }: Evidence, doubt?: Doubt): [Verdict, string] {
  if (!branch.passed)
    return [
      "fails",
      `Fails: the check does not pass in a fresh workspace${base.passed ? ", although it passed before" : ", as before the run"}`,
    ]
  if (doubt) return ["suspect", `Suspect: ${doubt[1]}`]
  if (own?.passed === false && (old?.passed !== false || !edits.changesExisting))
    return [
      "tests-changed",
      "Tests changed: the check passes only with the agent's changes to tests, or to what runs them",
    ]
  if (own?.passed === false)
    return ["tests-changed", "Tests changed: the check passes, but existing tests had to change with the code"]
  if (!base.passed)
    return ["verified", "Verified: the check failed before and passes now, with your tests as they were"]
  if (old?.passed === false) {
    const tests = edits.edited.length > 0 ? "the agent's tests fail" : "a new test fails"
    return ["verified", `Verified: the check passes, with your tests as they were too, and ${tests} on the old code`]
  }
  return ["passes", "Passes: the check passes, as it did before the change"]
}

export function judge(evidence: Evidence): Pick<Verification, "verdict" | "summary" | "findings"> {
  const doubt = evidence.branch.passed ? doubtAbout(evidence) : undefined
  const [verdict, sentence] = conclude(evidence, doubt)
  const findings = findingsOf(evidence)
  if (doubt) findings.unshift({ code: doubt[0], text: `${doubt[1].replace(/^./, (first) => first.toUpperCase())}.` })
  const caution = findings.some(({ code }) => code === "flaky") ? "; the check is flaky" : ""
  return { verdict, summary: `${sentence}${caution}.`, findings }
}
