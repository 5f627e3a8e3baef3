// Decides whether a backlog's branch may move to a commit, by running checks.

import { CHECK_PLACES, type CheckRun, type Row, readRow, updateDetails } from "@agent-perks/ledger"
import type { Progress, Verdict } from "@agent-perks/runs"
import { checkBaseline } from "@agent-perks/runs/baseline"
import { guardsOf } from "@agent-perks/runs/check"
import type { BacklogBranch } from "@agent-perks/workspace/backlog"
import { type Checker, openChecker } from "@agent-perks/workspace/verify"
import { withoutCheck } from "./options.ts"
import type { TaskStatus } from "./tasks.ts"

/** What a backlog's process works with. */
export interface Night {
  branch: BacklogBranch
  /** Aborted by Ctrl-C and the like. */
  interrupt: AbortSignal
  /** Aborted by that, and by `perks stop`. */
  signal: AbortSignal
  /** Why no further task may start before `perks resume`. */
  pause?: Verdict
  report(progress: Progress): void
}

export const rowOf = ({ branch: { ledger, id } }: Night): Row => readRow(ledger, id) as Row

async function checkerOf(night: Night, command: string): Promise<Checker> {
  const { branch, signal, report } = night
  const onStart = (on: CheckRun["on"]): void => report({ type: "check", text: `\`${command}\` ${CHECK_PLACES[on]}` })
  const guards = await guardsOf(rowOf(night), branch.ledger.env)
  return openChecker({ ...guards, command, run: branch.id, start: branch.start, signal, onStart })
}

export async function checkOn(night: Night, command: string, commit: string): Promise<CheckRun> {
  await using checker = await checkerOf(night, command)
  return await checker.check("branch", commit, { rerun: true, since: rowOf(night).details.startedAt })
}

/** Runs the list's check on the branch as it is, before any spending. */
export async function checkAtStart(night: Night, tip: string): Promise<void> {
  const { branch, report } = night
  const { check, hasPassed } = rowOf(night).details
  if (!check) {
    const { config } = await guardsOf(rowOf(night), branch.ledger.env)
    return report({ type: "warning", text: withoutCheck(config) })
  }
  if (hasPassed) return
  await using checker = await checkerOf(night, check)
  if ((await checkBaseline(checker, tip, report)).passed) updateDetails(branch.ledger, branch.id, { hasPassed: true })
  else
    report({
      type: "warning",
      text: "The list's check fails already. It counts from when it first passes, and until then each task's own --check does.",
    })
}

/** What has to pass with these tasks on the branch: the list's check once that has passed, and until then each task's own. */
export function requiredChecks({ details }: Row, tasks: TaskStatus[]): string[] {
  const own = tasks.flatMap(({ task }) => task.check || [])
  return details.check && details.hasPassed ? [details.check] : [...new Set(own)]
}

export interface Judgement {
  /** The check that keeps the branch from moving there. */
  failure?: CheckRun
  hasPassed?: boolean
}

/** `tasks` are all that `commit` holds. */
export async function judge(night: Night, commit: string, tasks: TaskStatus[]): Promise<Judgement> {
  const row = rowOf(night)
  const { check, hasPassed } = row.details
  if (check && !hasPassed && (await checkOn(night, check, commit)).passed) return { hasPassed: true }
  for (const command of requiredChecks(row, tasks)) {
    const run = await checkOn(night, command, commit)
    if (!run.passed) return { failure: run }
  }
  return {}
}
