// Tells the user where a goal or loop stands, without being asked.

import type { RunContext } from "@agent-perks/builtin"
import { openLedger, rounded, updateDetails } from "@agent-perks/ledger"
import { pruneStatuses, showStatus } from "@agent-perks/opencode"
import type { Env } from "@agent-perks/system"
import type { SessionController } from "./controller.ts"
import { describeStatus } from "./describe.ts"
import type { TaskPolicy, TaskState } from "./task.ts"

const EVERY_MS = 1000
/** How long a line stays. One that is active is written again long before that. */
const SHOWN_MS = { active: 10_000, paused: 7 * 86_400_000, ended: 60_000 }

const minutes = (ms: number): string =>
  `${Math.floor(ms / 60_000)}:${String(Math.floor(ms / 1000) % 60).padStart(2, "0")}`

/** "Goal · turn 2 of 11 · 3:05 of 15 min · $0.12 of $5 · check failed" */
function statusLine<State>({ kind, position }: TaskPolicy<State>, task: TaskState<State>): string {
  const { status, limits, spent, lastCheck } = task
  const turn = `turn ${spent.prompts + 1}${limits.maxTurns === undefined ? "" : ` of ${limits.maxTurns + 1}`}`
  const parts = [
    `${kind === "goal" ? "Goal" : "Loop"}${status === "active" ? "" : ` ${describeStatus(task)}`}`,
    position?.(task) ?? turn,
    `${minutes(Math.max(0, spent.ms - spent.quotaMs))} of ${limits.maxMinutes} min`,
    `$${spent.cost.toFixed(2)}${limits.maxCost ? ` of $${limits.maxCost}` : ""}`,
    lastCheck && `check ${lastCheck.passed ? "passed" : "failed"}`,
  ]
  return parts.filter(Boolean).join(" · ")
}

export interface StatusLines<State> {
  /** Keeps a task's line up to date until it stops. */
  follow(controller: SessionController<State>): void
  show(task: TaskState<State>): void
}

/** An unattended run has no TUI. Its row in the ledger gets the task's limits, for `perks ps` and the page. */
function inLedger<State>(env: Env, { account }: RunContext): StatusLines<State> {
  return {
    show() {},
    follow({ task: { limits, spent } }) {
      const taskLimits = {
        timeoutMs: limits.maxMinutes * 60_000 - Math.trunc((spent.ms - spent.quotaMs) / 1000) * 1000,
        maxCost: limits.maxCost && rounded(limits.maxCost - spent.cost),
        maxTurns: limits.maxTurns && limits.maxTurns + 1 - spent.prompts,
      }
      try {
        if (account) updateDetails(openLedger(env), account.id, { taskLimits })
      } catch {
        // A ledger that cannot be written ends the run at its next request, which says why.
      }
    },
  }
}

export function statusLines<State>(
  policy: TaskPolicy<State>,
  env: Env,
  run: RunContext,
  now: () => number,
): StatusLines<State> {
  if (run.unattended) return inLedger(env, run)
  function show(task: TaskState<State>): void {
    try {
      showStatus(
        env,
        task.sessionID,
        statusLine(policy, task),
        task.stop?.outcome === "cancelled" ? 0 : SHOWN_MS[task.status],
      )
      if (task.status !== "active") pruneStatuses(env)
    } catch {
      // The task's own store is on the same disk, and reports it if that is full.
    }
  }
  return {
    show,
    follow({ task, machine, signal }) {
      const timer = setInterval(() => {
        machine.meter.updateTime(now())
        show(task)
      }, EVERY_MS).unref()
      signal.addEventListener("abort", () => clearInterval(timer))
      show(task)
    },
  }
}
