import { existsSync } from "node:fs"
import { loadConfig } from "@agent-perks/config"
import type { Progress } from "@agent-perks/runs"
import { messageOf } from "@agent-perks/system"
import { environmentOf } from "../environment.ts"
import type { Job } from "../job.ts"
import { writeLog } from "../log.ts"
import { changeJob, locateJob } from "../store.ts"
import { type Cursor, checkGate, readChecklist, type Verdict, withinActiveHours } from "./gate.ts"
import { charge, type Ending, spentToday } from "./ledger.ts"

/** `slot`: the schedule. `manual`: a person, at any hour. `test`: a trial, which passes the gate by and changes nothing. */
export type Trigger = "slot" | "manual" | "test"

export interface Worked extends Ending {
  cursor?: Cursor
  notes?: string
  /** The daily cap stopped it, which is no fault of the job's. */
  capped?: boolean
}

async function callAgent(job: Job, verdict: Verdict, now: number, outer: AbortSignal): Promise<Worked> {
  const { id, directory, policy } = job
  const { cost, told } = spentToday(job, now)
  const cap = policy.max_daily_cost
  const capReason = `The job has reached its daily cap of $${cap}, and goes on tomorrow.`
  if (cap !== null && cost >= cap)
    return { outcome: told ? "skipped" : "budget", reason: capReason, capped: true, masked: true }

  const env = environmentOf(id)
  const [config, { runAgent }] = await Promise.all([loadConfig({ directory, env }), import("./agent.ts")])
  const deleted = new AbortController()
  const watch = setInterval(() => locateJob(id) ?? deleted.abort(), 1000)
  function onProgress({ type, text }: Progress): void {
    writeLog(id, type, text)
    // So that a run that is killed can still be looked into.
    if (type === "session")
      changeJob(id, ({ state }) => Object.assign(state.running ?? {}, { sessionID: text })).catch(() => {})
  }
  function onCost(total: number): void {
    changeJob(id, (stored) => {
      if (stored.state.running?.since === job.state.running?.since) charge(stored, total)
    }).catch(() => {})
  }
  const maxCost = cap === null ? undefined : Number((cap - cost).toFixed(8))
  const signal = AbortSignal.any([outer, deleted.signal])
  const result = await runAgent(job, { env, config, verdict, maxCost, signal, onProgress, onCost }).finally(() =>
    clearInterval(watch),
  )
  // A goal or a loop wraps up a little before the cap.
  const spentAll = maxCost !== undefined && (result.cost >= maxCost || result.reason.includes("the run's cost limit"))
  const capped = result.outcome === "budget" && spentAll
  return {
    ...result,
    capped,
    reason: capped && result.cost >= (maxCost ?? 0) ? capReason : result.reason,
    cursor: verdict.cursor,
  }
}

export async function isSwitchedOff({ id, directory }: Job): Promise<boolean> {
  // An idle tick asks no server for settings, and leaves it to a real run to complain of broken ones.
  const config = await loadConfig({ directory, env: environmentOf(id), wellKnown: [] }).catch(() => undefined)
  return config?.perks.get("scheduler")?.on === false
}

/** The gate and then, if there is work, the agent. It never rejects. */
export async function work(job: Job, trigger: Trigger, now: number, signal: AbortSignal): Promise<Worked> {
  let gate: Ending["gate"]
  try {
    if (!existsSync(job.directory)) throw new Error(`The project folder ${job.directory} is gone.`)
    if (await isSwitchedOff(job)) return { outcome: "skipped", reason: "perks.scheduler is false." }
    if (trigger === "slot" && !withinActiveHours(job, now))
      return { outcome: "skipped", reason: `It is outside the active hours, ${job.gate.active_hours}.` }

    gate = "failed"
    const verdict: Verdict =
      trigger === "test"
        ? { outside: [], items: readChecklist(job), cursor: {} }
        : await checkGate(job, environmentOf(job.id), signal)
    if (verdict.idle) return { outcome: "skipped", reason: verdict.idle, gate: "idle" }
    gate = trigger === "test" ? "bypassed" : job.kind === "routine" ? "work" : undefined
    writeLog(job.id, "start", { slot: "On schedule.", manual: "By hand.", test: "A test, without the gate." }[trigger])
    return { ...(await callAgent(job, verdict, now, signal)), gate }
  } catch (error) {
    if (signal.aborted) return { outcome: "interrupted", reason: "It was stopped from outside.", masked: true }
    return { outcome: "failed", gate, reason: `${gate === "failed" ? "The gate failed: " : ""}${messageOf(error)}` }
  }
}
