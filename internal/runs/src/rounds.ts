// The stages that hold a slot: prepare, work, collect and verify. A change that is not accepted goes through them once more.

import { workspaceSettings } from "@agent-perks/builtin"
import { builtinCommand, parseTask } from "@agent-perks/config"
import { type CheckRun, isRejected, OUTCOMES, readRow, refusalFor, setStage, updateDetails } from "@agent-perks/ledger"
import type { Start } from "@agent-perks/workspace/start"
import type { Admitted } from "./admit.ts"
import { collect } from "./collect.ts"
import { attempt, failAs, verdictOf } from "./errors.ts"
import { isClaimed } from "./evidence.ts"
import { earlierWork, noWorkspace, prepare } from "./prepare.ts"
import { asRebase, hasConflicts, withMovedChange, withoutAgent } from "./rebase.ts"
import { withTotals } from "./result.ts"
import type { Run } from "./run.ts"
import type { Checking } from "./verify.ts"
import { type Worked, work } from "./work.ts"

const withInstructions = ({ request, ...run }: Run, text: string): Run => ({
  ...run,
  request: { ...request, instructions: [request.instructions, text].filter(Boolean).join("\n\n") },
})

/** Has the agent work in its place. Only this counts against the run's timeout, since a check has a limit of its own. */
function prepareAndWork(run: Run, admitted: Admitted, start: Start | undefined, leftMs: number): Promise<Worked> {
  const reason = `It did not end within ${admitted.timeoutMs / 1000} s.`
  const timer = setTimeout(() => run.cutOff({ outcome: "timed-out", reason }), leftMs)
  const began = performance.now()
  return prepare(run, admitted.config, start)
    .catch(failAs("workspace-failed"))
    .then((place) => work(run, admitted, place, Date.now() + leftMs - (performance.now() - began)))
    .finally(() => clearTimeout(timer))
}

const needsNoAgent = (run: Run): boolean => run.moved !== undefined && !hasConflicts(run)

async function firstRound(run: Run, admitted: Admitted, start: Start | undefined): Promise<Worked> {
  if (!needsNoAgent(run)) return prepareAndWork(run, admitted, start, admitted.timeoutMs)
  await prepare(run, admitted.config, start).catch(failAs("workspace-failed"))
  return { result: withoutAgent(run) }
}

async function checkingOf(run: Run, { config }: Admitted, start: Start | undefined): Promise<Checking | undefined> {
  const own = run.row.details.task?.check
  const { check: command } = own === undefined ? await workspaceSettings(config) : { check: own }
  if (own && !start && !builtinCommand(run.task.kind))
    run.report({ type: "warning", text: "Its check is not run, since it does not work in a clone." })
  if (!command || !start) return undefined
  updateDetails(run.ledger, run.row.id, { check: command })
  return { command, start, config }
}

/** The run as it goes on in its session with `objection`, and what is left of its limits. There is none if nothing is left. */
function secondRound(run: Run, admitted: Admitted, { result }: Worked, objection: string, usedMs: number) {
  const { ledger, request, row } = run
  const earlier = readRow(ledger, row.id)
  const own = earlier?.details.taskLimits
  // A goal or loop starts its own count afresh when it is resumed, so the run has to hold it to its limits.
  const costs = [admitted.caps.maxCost, own?.maxCost && own.maxCost + (run.earlier?.cost ?? 0)].filter(
    Boolean,
  ) as number[]
  const caps = { ...admitted.caps, maxCost: costs.length > 0 ? Math.min(...costs) : undefined }
  const ownMs = (own?.timeoutMs ?? Number.POSITIVE_INFINITY) + (earlier?.details.waitedMs ?? 0)
  const leftMs = Math.min(admitted.timeoutMs, ownMs) - usedMs
  if (leftMs <= 0 || refusalFor(ledger, row.id, caps)) return undefined

  const kind = builtinCommand(row.details.task?.kind) && run.task.command && row.details.task?.kind
  const prompt = kind ? `/${kind} resume` : objection
  const next = { ...request, prompt, sessionID: result.sessionID, outside: [], answer: undefined }
  const again = { ...run, earlier, task: parseTask(prompt), request: next }
  return { run: kind ? withInstructions(again, objection) : again, admitted: { ...admitted, caps }, leftMs }
}

async function workAndVerify(run: Run, admitted: Admitted, checking: Checking): Promise<Worked> {
  const { ledger, row } = run
  const { briefAgent, checkBefore, objectionTo, verify, withVerdict } = await import("./verify.ts")
  const { start } = checking
  const earlier = run.moved ? undefined : await earlierWork(run, start)
  const before: CheckRun = await checkBefore(run, checking, earlier?.tip ?? start.commit).catch(noWorkspace)
  async function collectAndVerify({ result, masker }: Worked, always = false): Promise<Worked> {
    const collected = await collect(ledger, row.id, result, { keepsStart: true })
    const isDue = collected.code !== "not-collected" && !run.signal.aborted && (always || isClaimed(collected))
    return { masker, result: isDue ? await verify(run, checking, collected) : collected }
  }

  const began = performance.now()
  const briefed = withInstructions(run, briefAgent(run, checking, before))
  const worked = await firstRound(briefed, admitted, start)
  const usedMs = performance.now() - began
  const first = await collectAndVerify(worked)
  // The agent has already answered for what it did to the tests, so a rebase calls it only for a check that fails.
  const isFinal = needsNoAgent(run) && first.result.verification?.verdict !== "fails"
  const objection = !isFinal && objectionTo(run, first.result)
  const next = objection && secondRound(run, admitted, first, objection, usedMs)
  if (!next) return { ...first, result: withVerdict(first.result) }

  run.report({ type: "note", text: `Back to the agent. ${first.result.verification?.summary}` })
  // If the run is killed from here on, the first result must not be taken for its end.
  updateDetails(ledger, row.id, { from: row.id, result: null })
  setStage(ledger, row.id, "prepare")
  const second = await prepareAndWork(next.run, next.admitted, start, next.leftMs).then(
    (more) => collectAndVerify(more, true),
    (error): Worked => ({ result: { ...first.result, ...(run.signal.reason ?? verdictOf(error, "ledger-failed")) } }),
  )
  const { outcome, reason, verification, change } = second.result
  // What the first try was denied, and the ignored files that it wrote, are still the user's to know.
  const [warnings = [], denied = []] = (["warnings", "denied"] as const).map((field) => [
    ...new Set([...first.result[field], ...second.result[field]]),
  ])
  const masker = second.masker ?? first.masker
  const isUnsettled = !OUTCOMES[outcome].answered && !run.signal.aborted && (isRejected(verification) || !change)
  if (!isUnsettled) return { masker, result: withVerdict({ ...second.result, warnings, denied }) }
  // The first answer stands, since the second try has led to nothing better.
  const cut = `Its second try did not finish (${OUTCOMES[outcome].words}): ${reason}`
  const { models = first.result.models } = second.result
  const result = { ...first.result, change, verification, denied, models, warnings: [...warnings, cut] }
  return { masker, result: withVerdict(withTotals(ledger, result)) }
}

/** Takes a run that has a slot to the end of its work, and through its verification if it has a check. */
export async function workInSlot(given: Run, admitted: Admitted, start: Start | undefined): Promise<Worked> {
  const run = given.request.isRebase
    ? asRebase(await withMovedChange(given, start).catch(failAs("workspace-failed")))
    : given
  const checking = await checkingOf(run, admitted, start).catch(failAs("invalid-config"))
  if (checking) return workAndVerify(run, admitted, checking)
  attempt(() => updateDetails(run.ledger, run.row.id, { check: null }))
  return firstRound(run, admitted, start)
}
