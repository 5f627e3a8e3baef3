import { existsSync } from "node:fs"
import { loadConfig, type PerksConfig } from "@agent-perks/config"
import type { RunResult } from "@agent-perks/runs"
import { type Env, messageOf } from "@agent-perks/system"
import { declaration } from "../declaration.ts"
import { jobEnvironment } from "../environment.ts"
import { dayOf, spentToday } from "../history.ts"
import type { Job } from "../job.ts"
import { writeLog } from "../log.ts"
import { locateJob } from "../store.ts"
import { checkGate, type GateResult, readChecklist, withinActiveHours } from "./gate.ts"
import type { TickResult } from "./record.ts"

/** `slot` comes from the schedule. `manual` ignores the active hours. `test` also skips the gate, and keeps the cursor. */
export type Trigger = "slot" | "manual" | "test"

const START_MESSAGES: Record<Trigger, string> = {
  slot: "On schedule.",
  manual: "Started manually.",
  test: "A test, without the gate.",
}

/** `wellKnown: []` keeps an idle tick off the network. */
async function settingsOf(env: Env, { id, directory }: Job): Promise<PerksConfig> {
  return loadConfig({ directory, env: jobEnvironment(env, id), wellKnown: [] })
}

async function runWithinCap(
  env: Env,
  job: Job,
  gateResult: GateResult,
  now: number,
  stop: AbortSignal,
): Promise<TickResult> {
  const { id, policy } = job
  const [cost, { told }] = [spentToday(env, job, now), dayOf(job, now)]
  const cap = policy.max_daily_cost
  const capReason = `The job has reached its daily cap of $${cap}, and continues tomorrow.`
  if (cap !== null && cost >= cap)
    return { outcome: told ? "skipped" : "budget", reason: capReason, capped: true, masked: true }

  const jobEnv = jobEnvironment(env, id)
  const { checkDailyBudget } = await import("@agent-perks/runs/admit")
  // Settings that cannot be read, and a ledger that cannot be opened, are reported by the run.
  const refusal = await settingsOf(env, job)
    .then(checkDailyBudget)
    .catch(() => undefined)
  if (refusal) return { outcome: "skipped", ...refusal }

  const { applyMarkers, runAgent } = await import("./agent.ts")
  const deleted = new AbortController()
  const deletionPoll = setInterval(() => locateJob(env, id) ?? deleted.abort(), 1000)
  const maxCost = cap === null ? undefined : Number((cap - cost).toFixed(8))
  function interpret(result: RunResult): RunResult & Pick<TickResult, "capped" | "notes"> {
    const spentAll = result.cost >= (maxCost ?? Number.POSITIVE_INFINITY)
    // A goal or a loop wraps up a little before the cap.
    const capped = result.outcome === "budget" && (spentAll || result.code === "run-cost-limit")
    return { ...applyMarkers(result, job.kind === "routine"), capped, ...(capped && spentAll && { reason: capReason }) }
  }
  const result = await runAgent(job, gateResult, {
    env: jobEnv,
    maxCost,
    replyMaxCost: cap ?? undefined,
    interpret,
    signal: AbortSignal.any([stop, deleted.signal]),
    onProgress: ({ type, text }) => writeLog(env, id, type, text),
  }).finally(() => clearInterval(deletionPoll))
  return { ...result, run: result.id, cursor: gateResult.cursor }
}

export async function isSwitchedOff(env: Env, job: Job): Promise<boolean> {
  // Broken settings are ignored here, and reported by the run.
  const config = await settingsOf(env, job).catch(() => undefined)
  return config?.builtin(declaration.perk).perk === false
}

/** Checks the gate and, if there is work, runs the agent. It never rejects: an error becomes the result. */
export async function executeTick(
  env: Env,
  job: Job,
  trigger: Trigger,
  now: number,
  signal: AbortSignal,
): Promise<TickResult> {
  let gate: TickResult["gate"]
  try {
    if (!existsSync(job.directory)) throw new Error(`The project folder ${job.directory} no longer exists.`)
    if (await isSwitchedOff(env, job)) return { outcome: "skipped", reason: "perks.scheduler is false." }
    if (trigger === "slot" && !withinActiveHours(job, now))
      return { outcome: "skipped", reason: `It is outside the active hours, ${job.gate.active_hours}.` }

    // The status stays "failed" if the gate throws.
    gate = "failed"
    const gateResult: GateResult =
      trigger === "test" ? { outside: [], items: readChecklist(job), cursor: {} } : await checkGate(env, job, signal)
    if (gateResult.idle) return { outcome: "skipped", reason: gateResult.idle, gate: "idle" }
    gate = trigger === "test" ? "bypassed" : job.kind === "routine" ? "work" : undefined
    writeLog(env, job.id, "start", START_MESSAGES[trigger])
    return { ...(await runWithinCap(env, job, gateResult, now, signal)), gate }
  } catch (error) {
    if (signal.aborted) return { outcome: "interrupted", reason: "It was stopped from outside.", masked: true }
    return { outcome: "failed", gate, reason: `${gate === "failed" ? "The gate failed: " : ""}${messageOf(error)}` }
  }
}
