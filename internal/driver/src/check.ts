import { processRunner, reportCheck, runCheck } from "@agent-perks/builtin"
import type { PerksConfig } from "@agent-perks/config"
import type { Check } from "@agent-perks/ledger"
import { tailOf } from "@agent-perks/system"
import type { TaskState } from "./task.ts"

export interface TaskCheck extends Check {
  /** The last lines of its output, as evidence. */
  tail: string
  /** The summary and the end of the output, for the model. */
  report: string
}

const running = new WeakMap<TaskState<unknown>, Promise<Check>>()

/** The check that a task is running, if any. Once the task's signal is aborted, it resolves with the output so far. */
export const runningCheck = (task: TaskState<unknown>): Promise<Check | undefined> | undefined =>
  running.get(task)?.catch(() => undefined)

/** Runs a goal's or loop's check, and keeps the result with the task, for the status line and the record. */
export async function checkTask(
  task: TaskState<unknown>,
  command: string,
  config: PerksConfig,
  signal: AbortSignal,
): Promise<TaskCheck> {
  const result = runCheck(command, config, processRunner(config.directory), signal).then(
    ({ passed, summary, output }) => {
      task.lastCheck = { passed, summary, output }
      return task.lastCheck
    },
  )
  running.set(task, result)
  const check = await result.finally(() => running.delete(task))
  signal.throwIfAborted()
  return { ...check, tail: tailOf(check.output.split("\n").slice(-5).join("\n"), 600), report: reportCheck(check) }
}
