// A rebase is a run that starts from an earlier change, moved onto the checkout. It needs its agent only if that does not work.

import { type EndCode, markAnswered, OUTCOMES, type Row } from "@agent-perks/ledger"
import { type Env, gitIn } from "@agent-perks/system"
import { markedFiles, moveChange } from "@agent-perks/workspace/rebase"
import type { Start } from "@agent-perks/workspace/start"
import { RunError } from "./errors.ts"
import { earlierWork, messageFor, predecessorOf } from "./prepare.ts"
import type { Run } from "./run.ts"
import type { RunResult, Verdict } from "./types.ts"

/** With these, the agent had called its work done, and only the evidence spoke against it. */
const CLAIMED: (EndCode | undefined)[] = ["check-fails", "suspect", "not-verified", "conflicts", "not-joined"]

const placeOf = ({ request }: Run): string => (request.listed?.start ? "the backlog's branch" : "your checkout")

export const hasConflicts = ({ moved }: Run): boolean => Boolean(moved?.marked.length || moved?.unmarked.length)

/** The run with the moved change, and with what its agent has to know of that. */
export async function withMovedChange(run: Run, start: Start | undefined): Promise<Run> {
  const earlier = start && (await earlierWork(run, start))
  if (!start || !earlier) throw new RunError("invalid-input", "There is no waiting change to rebase.")
  const { request, row } = run
  const moved = await moveChange(request.env, row.id, start, {
    ...earlier,
    branch: earlier.change.branch,
    message: messageFor(run),
  })
  const { marked, unmarked } = moved
  const instructions = [
    request.instructions,
    `${request.listed?.start ? "Other tasks have changed the project" : "The user's checkout has changed"} since your earlier work, and that work has been moved on top of that. It is this clone's last commit. Keep what others have changed, and make your work fit it.`,
    marked.length > 0 &&
      `Remove the conflict markers from these files. The side named checkout is not yours:\n${marked.join("\n")}`,
    unmarked.length > 0 &&
      `These conflict too, but can have no markers. They are as the other side has them, and yours are in the commit HEAD^2:\n${unmarked.join("\n")}`,
  ]
  const next = { ...run, moved, request: { ...request, instructions: instructions.filter(Boolean).join("\n\n") } }
  if (hasConflicts(next)) run.report({ type: "note", text: `Conflicts in: ${[...marked, ...unmarked].join(", ")}` })
  return next
}

/** Moving work that was never finished does not finish it. */
function unfinished(run: Run): Verdict | undefined {
  const { outcome = "done", code } = predecessorOf(run)?.record ?? {}
  if (OUTCOMES[outcome].complete || CLAIMED.includes(code)) return undefined
  return {
    outcome: "needs-you",
    reason: `Its change is now on top of ${placeOf(run)}, but the work is not finished: ${OUTCOMES[outcome].words}.`,
  }
}

/** The run, whose agent's answer counts as done only if the earlier work was. */
export function asRebase(run: Run): Run {
  const instead = unfinished(run)
  if (!instead) return run
  return {
    ...run,
    conclude: (fields) => run.conclude(fields.outcome === "done" ? { ...fields, code: undefined, ...instead } : fields),
  }
}

/** The result of a rebase that has nothing for its agent to do. */
export function withoutAgent(run: Run): RunResult {
  const { sessionID = "" } = run.request
  markAnswered(run.ledger, sessionID)
  const reason = `Its change is now on top of ${placeOf(run)}. There was no conflict, and no model was called.`
  return run.conclude({ outcome: "done", reason, sessionID, masked: true })
}

/** A change that still has conflict markers needs a person, whatever its agent has said. */
export async function unlessMarked(result: RunResult, { details }: Row, env: Env): Promise<RunResult> {
  const { change, outcome } = result
  if (!change || !details.start || !OUTCOMES[outcome].answered) return result
  const marked = await markedFiles(gitIn(details.start.root, env), change.base, `refs/heads/${change.branch}`)
  if (marked.length === 0) return result
  const reason = `Its agent has left conflict markers in: ${marked.slice(0, 10).join(", ")}`
  return { ...result, outcome: "needs-you", code: "conflicts", reason }
}
