// How a backlog has ended, and what its branch's check has shown.

import type { Ledger } from "@agent-perks/ledger"
import { backlogTotals, type Verdict as CheckVerdict, type Row, type Verification } from "@agent-perks/ledger"
import type { Verdict } from "@agent-perks/runs"
import { readTip } from "@agent-perks/workspace/backlog"
import { forRecord } from "@agent-perks/workspace/verify"
import { dollars } from "../runs/status.ts"
import { checkOn, type Night, rowOf } from "./gate.ts"
import { type TaskStatus, tasksOf } from "./tasks.ts"
import { stateWords, verdictOf } from "./view.ts"

const NAMED_TASKS = 10

const SUMMARIES = {
  verified: "Verified: the check passes on the branch, and each task that has joined it is verified.",
  passes: "Passes: the check passes on the branch, with all the tasks that have joined it.",
  "tests-changed": "Tests changed: the check passes on the branch, but a task had to change existing tests.",
  fails: "Fails: the list's check does not pass on the branch.",
} satisfies Partial<Record<CheckVerdict, string>>

/** The verdict on the branch as a whole. Its check has been run when the last task joined, and is remembered. */
export async function verifyBranch(night: Night): Promise<Verification | undefined> {
  const row = rowOf(night)
  const { check: command, change, hasPassed } = row.details
  if (!change) return undefined
  if (!command) {
    const summary = "Not checked: the list has no check."
    return { verdict: "unchecked", summary, findings: [{ code: "no-check", text: summary }], checks: [] }
  }
  const checks = night.signal.aborted
    ? []
    : [forRecord(await checkOn(night, command, (await readTip(night.branch)).commit))]
  const own = tasksOf(night.branch.ledger, row).flatMap((task) => (task.joined ? verdictOf(task) : []))
  const best = own.includes("tests-changed")
    ? "tests-changed"
    : own.every((one) => one === "verified")
      ? "verified"
      : "passes"
  const verdict = (checks[0]?.passed ?? hasPassed) ? best : "fails"
  const summary =
    verdict === "fails" && !hasPassed
      ? "Fails: the list's check failed before the first task, and still does."
      : SUMMARIES[verdict]
  return { verdict, summary, command, findings: [], checks }
}

const isSettled = ({ state }: TaskStatus): boolean => state === "joined" || state === "kept" || state === "discarded"

/** `cause` is why it has ended before its tasks had, if it has. */
export function endingOf(ledger: Ledger, row: Row, cause?: Verdict, verification?: Verification): Verdict {
  const tasks = tasksOf(ledger, row).filter(({ state }) => state !== "kept")
  const left = tasks.filter((task) => !isSettled(task))
  const named = left.slice(0, NAMED_TASKS).map((task) => `task ${task.number} (${stateWords(task)})`)
  const more = left.length > NAMED_TASKS ? `, and ${left.length - NAMED_TASKS} more` : ""
  const joined = tasks.filter((task) => task.joined).length
  const { cost } = backlogTotals(ledger, [row.id])
  const reason = [
    cause?.reason,
    `${joined} of ${tasks.length} tasks ${joined === 1 ? "has" : "have"} joined, for ${dollars(cost)}.`,
    left.length > 0 && `Left: ${named.join(", ")}${more}.`,
  ]
  const outcome = left.length > 0 || verification?.verdict === "fails" ? "needs-you" : "done"
  return { outcome, ...cause, reason: reason.filter(Boolean).join(" ") }
}
