// The seam between a run and the agent that does its work. OpenCode is the backend that we ship, and tests have a scripted one.

import type { Allowance, Handover } from "@agent-perks/builtin"
import type { PerksConfig, Task } from "@agent-perks/config"
import type { Env } from "@agent-perks/system"
import type { OutageNews, OutageSettings } from "./outage.ts"
import type { Progress, RunRequest, Verdict } from "./types.ts"

export interface Assignment {
  /** Its `directory` is where the agent works, which may be a clone. */
  request: RunRequest
  /** The request's prompt, parsed. */
  task: Task
  /** The settings of that directory. */
  config: PerksConfig
  /** The backend admits each model request in the ledger before it is sent, and charges it when its reply ends. */
  allowance: Required<Pick<Allowance, "account" | "deadline">> & Allowance
  /** The backend outlasts trouble with the provider as `Outage` says, and passes its news on. */
  outage: OutageSettings
  onOutage(news: OutageNews): void
  /** Ends the work. Its reason is the verdict. */
  signal: AbortSignal
  /** A `session` is reported before the first request. */
  onProgress(progress: Progress): void
  onActivity(activity: { turn?: number; tool?: string | null }): void
  /** Called with a model that has answered, and whose calls count as costing nothing. */
  onUnpriced(model: string): void
}

export interface AgentReport extends Verdict {
  /** Missing if the agent was never prompted. */
  sessionID?: string
  /** The last reply as it is stored, and as the model streamed it. */
  text: string
  ownText: string
  /** What the backend has seen spent. It counts only if the ledger has been lost. */
  spent: { calls: number; tokens: number; cost: number }
  /** The models that have answered. */
  models: string[]
  denied: string[]
  /** The grants that would have let through what was denied. */
  wanted: string[]
  /** Set if the agent's guards could be asked what they know. `handover` is missing where no redactor ran. */
  secrets?: { handover?: Handover }
}

export interface Agent {
  /** Resolves when the work has really ended, or could not begin. It never rejects. */
  ended: Promise<AgentReport>
  /** Resolves when nothing that the agent started can make a request or change a file any more. */
  stop(): Promise<void>
}

export interface Backend {
  start(assignment: Assignment): Agent
  /** Makes an idle session work in another folder of its repository. */
  moveSession(env: Env, sessionID: string, directory: string): unknown
  /** Ends the processes of runs that were killed before they could. */
  endLeftovers(env: Env): void
}

/** `PERKS_BACKEND` is the URL of a module that exports another `backend`. */
export async function loadBackend({ PERKS_BACKEND }: Env): Promise<Backend> {
  return (await (PERKS_BACKEND ? import(PERKS_BACKEND) : import("./opencode/backend.ts"))).backend
}
