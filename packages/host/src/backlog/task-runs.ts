// The runs that a backlog's process makes for a task: its first, one that goes on after a break, and one that makes its change fit.

import type { PerksConfig } from "@agent-perks/config"
import { type EndCode, findingOf, leadOf, OUTCOMES, type Row } from "@agent-perks/ledger"
import { type RunResult, runUnattended, stopsEveryRun } from "@agent-perks/runs"
import { DEFAULT_TIMEOUT_MS, rebaseOf } from "../runs/actions.ts"
import { resumeOf } from "../runs/resume.ts"
import { type Night, requiredChecks, rowOf } from "./gate.ts"
import { joinSome, leaveOut, type Misfit } from "./join.ts"
import { firstRunOf, optionsOf, STARTER, type TaskOptions } from "./options.ts"
import { type TaskStatus, tasksOf } from "./tasks.ts"

/** With any of these, the next task would end in the same way. */
const SHARED_CODES: EndCode[] = [
  "daily-limit",
  "backlog-cost-limit",
  "invalid-config",
  "load-failed",
  "trial-failed",
  "ledger-failed",
]

export async function runTask(night: Night, { number }: TaskStatus, options: TaskOptions): Promise<RunResult> {
  const { allow, timeoutMs = DEFAULT_TIMEOUT_MS } = optionsOf(rowOf(night))
  const { env } = night.branch.ledger
  const result = await runUnattended({ ...options, starter: STARTER, env, allow, timeoutMs, signal: night.interrupt })
  const { outcome, code, reason, change } = result
  if (stopsEveryRun(result) || SHARED_CODES.includes(code)) night.pause ??= { outcome, code, reason }
  const words = outcome === "done" ? leadOf(result) : `${OUTCOMES[outcome].words}. ${reason}`
  if (outcome !== "done" || !change) night.report({ type: "note", text: `Task ${number}: ${words}` })
  return result
}

/** A rebase onto the branch, with a check that shows the agent why its change does not join. */
function returnOf(night: Night, { task }: TaskStatus, run: Row): TaskOptions {
  const [{ ledger }, row] = [night.branch, rowOf(night)]
  const others = requiredChecks(
    row,
    tasksOf(ledger, row).filter(({ joined }) => joined),
  )
  const checks = [...new Set([task.check || [], others].flat())]
  const check = checks.length > 1 ? checks.map((command) => `(${command})`).join(" && ") : checks[0]
  // A rebase is no goal, so nothing else would hold it to the item's own cap.
  const rebase = rebaseOf(ledger, run)
  const options = { ...rebase, maxCost: rebase.maxCost ?? task.limits.max_cost }
  return check && options.listed ? { ...options, check, listed: { ...options.listed, isExcused: false } } : options
}

/** The options of a task's next run. Nothing that an earlier one has done is paid for again. */
export function nextRunOf(night: Night, task: TaskStatus, config: PerksConfig): TaskOptions {
  const { ledger } = night.branch
  const run = task.runs.at(-1)
  if (!run || task.runs.every(({ calls }) => calls === 0)) return firstRunOf(ledger, rowOf(night), task, config)
  const { details, record } = run
  // Its agent has finished the task, so only the joining or the evidence is missing.
  const isFinished =
    details.isRebase || record?.code === "not-joined" || findingOf(record?.verification, "check-not-run")
  const holder = task.runs.findLast(({ details }) => details.change && !details.settled)
  const row = rowOf(night)
  const options =
    isFinished && holder
      ? returnOf(night, task, holder)
      : { ...resumeOf(ledger, run), check: task.task.check ?? row.details.check }
  // The flags of `perks resume` hold for a task that has begun, too.
  const { model = options.model, agent = options.agent, maxCalls = options.maxCalls } = optionsOf(row)
  return { ...options, model, agent, maxCalls }
}

/** Gives a change one chance to fit. Nothing else joins meanwhile, so the tree that it is made to fit stays the newest. */
export async function sendBack(night: Night, misfit: Misfit): Promise<void> {
  const { task, run, why } = misfit
  if (night.pause) return leaveOut(night, misfit, "not-joined", why)
  night.report({ type: "note", text: `Task ${task.number} goes back to its run. ${why}` })
  const { change } = await runTask(night, task, returnOf(night, task, run))
  // A run that never began has left the change where it was.
  const again = change ? await joinSome(night, task.number) : misfit
  if (again) leaveOut(night, again, "not-joined", again.why)
}
