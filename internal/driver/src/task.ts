import type { Check, EndCode, Outcome, Starter } from "@agent-perks/ledger"
import type { AgentSelection } from "@agent-perks/opencode"
import { oneLine } from "@agent-perks/system"
import type { z } from "zod"
import type { Limits, Spent } from "./limits.ts"
import type { Turn } from "./turn.ts"

export type TaskKind = "goal" | "loop"

/** A goal or a loop in one session. `State` is what that kind of task adds. */
export interface TaskState<State> {
  sessionID: string
  /** The project that it belongs to. In a workspace, the files that it works on are elsewhere. */
  directory: string
  name: string
  /** A `paused` task can be resumed, whatever stopped it. An `ended` one is cancelled, or done until `perks reply` asks for more. */
  status: "active" | "paused" | "ended"
  stop?: Stop
  /** Set if the host was shutting down when the task stopped, so that the session has not been shown the stop yet. */
  stopNotShown?: boolean
  /** The unattended run that the task is part of. It is stored because, after a kill, another process records the stop. */
  within?: Starter
  /** The agent and model that the user chose. */
  selection: AgentSelection
  /** The agent and model that answer in their place for now, as in a loop's step. */
  override?: AgentSelection
  limits: Limits
  spent: Spent
  /** The part of `spent` that is already in the outcome log. */
  logged: Spent
  /** The model's last words. */
  handoff: string
  lastCheck?: Check
  history: { at: string; text: string }[]
  state: State
}

export interface Stop {
  outcome: Outcome
  code?: EndCode
  reason: string
}

export interface Prompt {
  /** The text for the model. */
  prompt: string
  /** One line for the user. */
  status: string
  /** How long to wait before sending it. */
  waitMs?: number
  /** Whether it is left out of the count against the limit of turns. */
  free?: boolean
}

/** What makes a driver a goal or a loop. */
export interface TaskPolicy<State> {
  kind: TaskKind
  /** The store's path. */
  file: string
  stateSchema: z.ZodType<State>
  /** Text for the system prompt. It must not change from turn to turn, or the provider's prompt cache is lost. */
  system(task: TaskState<State>): string
  /** What a compaction's summary should keep. VibeGuard's hooks never see this, so it holds none of the task's text. */
  keep(task: TaskState<State>): string
  /** Where the work stands, for the model to go on from after a compaction. */
  reminder(task: TaskState<State>): string
  /** The task's progress in a few words, for the status line. Without it, the line shows the number of the turn. */
  position?(task: TaskState<State>): string
  /** The steps that it has gone through, if it has steps. */
  path?(task: TaskState<State>): string[]
  /** Decides what follows a turn that ended by itself. `unsent` is an earlier prompt that a person's message displaced. */
  decide(task: TaskState<State>, turn: Turn, context: { signal: AbortSignal; unsent?: Prompt }): Promise<Prompt | Stop>
}

const HISTORY_ENTRIES = 50

export function addHistory(task: TaskState<unknown>, text: string, now: number): void {
  task.history.push({ at: new Date(now).toISOString(), text: oneLine(text, 300) })
  task.history.splice(0, task.history.length - HISTORY_ENTRIES)
}
