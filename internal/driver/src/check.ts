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

/** Runs a goal's or loop's check, and keeps the result with the task, for the status line and the record. */
export async function checkTask(
  task: TaskState<unknown>,
  command: string,
  config: PerksConfig,
  signal: AbortSignal,
): Promise<TaskCheck> {
  // A task that reaches a limit during its check is recorded at once, before the check has been ended.
  task.lastCheck = { passed: false, summary: `\`${command}\` had not ended`, output: "" }
  const { passed, summary, output } = await runCheck(command, config, processRunner(config.directory), signal)
  task.lastCheck = { passed, summary, output }
  signal.throwIfAborted()
  const tail = tailOf(output.split("\n").slice(-5).join("\n"), 600)
  return { passed, summary, output, tail, report: reportCheck(task.lastCheck) }
}
