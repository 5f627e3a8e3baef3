// The check before the work, and the stage that verifies the change after it.

import { reportCheck } from "@agent-perks/builtin"
import { builtinCommand, type PerksConfig } from "@agent-perks/config"
import {
  CHECK_PLACES,
  type Change,
  type CheckRun,
  failureOf,
  findingOf,
  isRejected,
  readRow,
  setStage,
  type Verification,
} from "@agent-perks/ledger"
import { messageOf } from "@agent-perks/system"
import { readWorkspace } from "@agent-perks/workspace"
import type { Start } from "@agent-perks/workspace/start"
import { type Checker, FLAKY, forRecord, openChecker, verifyChange } from "@agent-perks/workspace/verify"
import { checkBaseline } from "./baseline.ts"
import { changedFiles, NO_CHANGE, notVerified, passesForDone, unchecked, withNoChange } from "./evidence.ts"
import { cloneRequest } from "./prepare.ts"
import type { Run } from "./run.ts"
import type { RunResult } from "./types.ts"

/** What a run is verified with. */
export interface Checking {
  command: string
  start: Start
  config: PerksConfig
  /** Set by the first check. The later ones get the same files from the checkout. */
  plan?: Checker["plan"]
}

async function checkerFor(run: Run, checking: Checking): Promise<Checker> {
  const { command, start, config, plan } = checking
  const onStart = (on: CheckRun["on"]): void =>
    run.report({ type: "check", text: `\`${command}\` ${CHECK_PLACES[on]}` })
  const stored = readWorkspace(run.ledger, run.row.id)
  const known = { plan, survey: stored?.stage === "captured" ? stored.survey : undefined }
  const checker = await openChecker({
    ...cloneRequest(run, config, start),
    ...known,
    run: run.row.id,
    command,
    onStart,
  })
  checking.plan = checker.plan
  return checker
}

export async function checkBefore(run: Run, checking: Checking, commit: string): Promise<CheckRun> {
  await using checker = await checkerFor(run, checking)
  return await checkBaseline(checker, commit, run.report)
}

const isExcused = ({ request }: Run, before: CheckRun): boolean => Boolean(request.listed?.isExcused) && !before.passed

/** A check that has failed all along says nothing against a backlog's task, unless more tests fail now. */
function excuse(run: Run, verification: Verification): Verification {
  const [before, after] = ["base", "branch"].map((place) => verification.checks.find(({ on }) => on === place))
  if (!before || !isExcused(run, before)) return verification
  const isWorse = before.counts && after && (after.counts?.failed ?? Number.POSITIVE_INFINITY) > before.counts.failed
  if (verification.verdict !== "fails" || isWorse) return verification
  const summary = after ? "Not checked: the check fails with the change, as it did before." : verification.summary
  return { ...verification, verdict: "unchecked", summary }
}

/** What the agent is told of the check, with its task. */
export function briefAgent(run: Run, { command }: Checking, before: CheckRun): string {
  if (isExcused(run, before))
    return `The project's check, \`${command}\`, fails already. Mend it only if that is your task, and make no further test fail. ${reportCheck(before)}`
  const rule = `If you change anything, \`${command}\` has to pass afterwards, in a fresh copy of your work. Skipping, removing or weakening tests does not count.`
  return before.passed ? rule : `${rule} It fails now: ${reportCheck(before)}`
}

/** Whether the task itself asks for the check to pass, and may not be a mere question. */
const demandsCheck = ({ row }: Run): boolean =>
  Boolean(row.details.task?.check || builtinCommand(row.details.task?.kind))

function aboutNoChange(run: Run, { command }: Checking, base: CheckRun): Verification {
  const words = base.flaky
    ? ". The check is flaky: it failed before the run, and passes now"
    : base.passed
      ? ". The check passed before the run, too"
      : ", and the check still fails"
  const verdict = base.passed ? "passes" : demandsCheck(run) ? "fails" : "unchecked"
  const verification = unchecked("no-change", `${NO_CHANGE}${words}.`)
  if (base.flaky) verification.findings.push(FLAKY)
  return { ...verification, verdict, command, checks: [forRecord(base)] }
}

async function evidenceFor(run: Run, checking: Checking, change: Change | undefined) {
  setStage(run.ledger, run.row.id, "verify")
  await using checker = await checkerFor(run, checking)
  const since = readRow(run.ledger, run.row.id)?.details.startedAt
  if (!change) {
    // A failure that is to count against the run may have been chance, or have had a cause that the user has since removed.
    const options = demandsCheck(run) ? { rerun: true, since } : {}
    return aboutNoChange(run, checking, await checker.check("base", checking.start.commit, options))
  }
  const tip = await checker.git(["rev-parse", `refs/heads/${change.branch}`])
  return await verifyChange(checker, { base: change.base, tip, since })
}

/** `result` with its verification. */
export async function verify(run: Run, checking: Checking, result: RunResult): Promise<RunResult> {
  try {
    const verification = excuse(run, await evidenceFor(run, checking, changedFiles(result)))
    return changedFiles(result) ? { ...result, verification } : withNoChange(result, verification)
  } catch (error) {
    const stopped = run.signal.reason && { ...run.signal.reason, code: run.signal.reason.code ?? "interrupted" }
    return { ...notVerified(result, stopped ? "The run was stopped." : messageOf(error)), ...stopped }
  }
}

/** What the agent has to be told, once, before a result that is done may stand. */
export function objectionTo(run: Run, result: RunResult): string | undefined {
  const { verification } = result
  if (!passesForDone(result) || !verification) return undefined
  const { summary, findings, checks } = verification
  const closing = "Your last reply is all that the user reads, so make it cover the whole task."
  if (findingOf(verification, "no-change") && verification.verdict === "passes")
    return builtinCommand(run.row.details.task?.kind)?.doneMarker
      ? `You have changed no file, and the check passed before you began, so it shows nothing about the goal. Make the change now, or say why none is needed. ${closing}`
      : undefined
  if (!isRejected(verification)) return undefined
  const failed = failureOf(verification) ?? checks[0]
  return [
    `Your work was checked in a fresh workspace, with the user's own dependencies, and is not accepted. ${summary}`,
    findings.flatMap(({ text, files }) => (files ? text : [])).join(" "),
    failed &&
      !failed.passed &&
      `${CHECK_PLACES[failed.on].replace(/^./, (first) => first.toUpperCase())}, ${reportCheck(failed)}`,
    result.change &&
      `Your work so far has been committed. The files as they were before it are in ${result.change.base.slice(0, 12)}.`,
    "This is your one further try. Fix the code, and put back any test or test setting that you have skipped, removed or weakened. Edits to files that git ignores are gone. If the task itself needs those tests to go, or cannot be done, change nothing more and say why.",
    closing,
  ]
    .filter(Boolean)
    .join("\n\n")
}

/** A change that the evidence speaks against needs a person. */
export function withVerdict(result: RunResult): RunResult {
  const { verification } = result
  if (!passesForDone(result) || !verification || !isRejected(verification)) return result
  const code = !changedFiles(result) ? "no-change" : verification.verdict === "fails" ? "check-fails" : "suspect"
  return { ...result, outcome: "needs-you", code, reason: verification.summary }
}
