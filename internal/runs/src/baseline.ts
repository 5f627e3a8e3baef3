// The check before any spending.

import { type CheckRun, describeCounts, LINE_CHARACTERS } from "@agent-perks/ledger"
import { tailOf } from "@agent-perks/system"
import { type Checker, ObstacleError } from "@agent-perks/workspace/verify"
import { RunError } from "./errors.ts"
import type { Progress } from "./types.ts"

/** Runs the check on the commit that work is to start from. It throws if the check could never pass in a workspace. */
export async function checkBaseline(
  checker: Checker,
  commit: string,
  report: (progress: Progress) => void,
): Promise<CheckRun> {
  // What an earlier run has broken is for this one to mend, and says nothing of the workspace.
  const diagnose = commit === checker.request.start.commit
  const found = await checker.check("base", commit, { diagnose }).catch((error) => {
    if (!(error instanceof ObstacleError)) throw error
    const { summary, output } = error.check
    const reason = `The check cannot work in a workspace, so nothing was spent. ${summary}. ${error.message}`
    throw new RunError("check-cannot-work", `${reason}\n${tailOf(output, 1000)}`.trim())
  })
  const notes = [describeCounts(found), found.remembered && "remembered from an earlier run"].filter(Boolean).join("; ")
  const result = `Before the work, ${found.summary}${notes && ` (${notes})`}`
  // A line of progress is cut at its end, which is where a runner says what has failed.
  const output = found.passed ? "" : tailOf(found.output, Math.max(LINE_CHARACTERS - result.length - 2, 100))
  report({ type: "baseline", text: output ? `${result}:\n${output}` : `${result}.` })
  return found
}
