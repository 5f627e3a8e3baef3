import type { Voice } from "@agent-perks/builtin"
import { describeSpending, OUTCOMES, type Outcome } from "@agent-perks/outcomes"
import { oneLine, tailOf } from "@agent-perks/system"
import { z } from "zod"
import { limitsSchema, spentSchema } from "./limits.ts"
import type { Turn } from "./turn.ts"

const voiceSchema = z.object({
  agent: z.string(),
  model: z.object({ providerID: z.string(), modelID: z.string() }),
  variant: z.string().optional(),
}) satisfies z.ZodType<Voice>

export const runSchema = z.object({
  sessionID: z.string(),
  directory: z.string(),
  name: z.string(),
  /** `paused` can be resumed, whatever stopped it. `ended` is done or cancelled. */
  status: z.enum(["active", "paused", "ended"]),
  stop: z.object({ outcome: z.enum(Object.keys(OUTCOMES) as Outcome[]), reason: z.string() }).optional(),
  /** Set while the session has yet to be shown the stop, because the host was going down. */
  untold: z.boolean().optional(),
  /** The unattended run that it is part of. It is stored, because after a kill another process records the stop. */
  within: z.object({ kind: z.enum(["run", "job", "route"]), name: z.string() }).optional(),
  /** The user's own choice. */
  voice: voiceSchema,
  /** Who answers for now instead. */
  swap: voiceSchema.optional(),
  limits: limitsSchema,
  spent: spentSchema,
  /** What the outcome log already holds of `spent`. */
  logged: spentSchema,
  handoff: z.string(),
  history: z.array(z.object({ at: z.string(), text: z.string() })),
})

/** A goal or a loop, as it is stored. */
export type Run<State> = z.infer<typeof runSchema> & { state: State }

export interface Stop {
  outcome: Outcome
  reason: string
}

export interface Prompt {
  /** For the model. */
  prompt: string
  /** One line for the user. */
  status: string
  /** Sends it this much later. */
  waitMs?: number
  /** It uses up no turn. */
  free?: boolean
}

/** What makes a driver a goal or a loop. */
export interface Program<State> {
  kind: "goal" | "loop"
  /** The store's path. */
  file: string
  stateSchema: z.ZodType<State>
  /** For the system prompt. It must not change from turn to turn, or the provider's prompt cache is lost. */
  system(run: Run<State>): string
  /** What a compaction's summary should keep. VibeGuard's hooks never see this, so it holds none of the task's text. */
  keep(run: Run<State>): string
  /** Where the work stands, for the model to go on from after a compaction. */
  reminder(run: Run<State>): string
  /** Decides after each turn that ended by itself. `unsent` is an earlier decision that a person's message overtook. */
  judge(run: Run<State>, turn: Turn, context: { signal: AbortSignal; unsent?: Prompt }): Promise<Prompt | Stop>
}

const HISTORY = 50

export function addHistory(run: Run<unknown>, text: string): void {
  run.history.push({ at: new Date().toISOString(), text: oneLine(text, 300) })
  run.history.splice(0, run.history.length - HISTORY)
}

/** "active", "done", or "paused (stalled)". */
export function describeStatus({ status, stop }: Run<unknown>): string {
  if (!stop) return status
  return status === "ended" || stop.outcome === "paused" ? OUTCOMES[stop.outcome] : `paused (${OUTCOMES[stop.outcome]})`
}

/** Why it stopped, what it has used of each limit, and the last handoff. */
export function describeProgress({ stop, limits, spent, handoff }: Run<unknown>): string[] {
  const used = [
    limits.maxTurns === undefined
      ? describeSpending({ turns: spent.turns })
      : `${spent.prompts} of ${limits.maxTurns} continuations`,
    `${(Math.max(0, spent.ms - spent.quotaMs) / 60_000).toFixed(1)} of ${limits.maxMinutes} min`,
    limits.maxTokens ? `${spent.context} of ${limits.maxTokens} context tokens` : "",
    `${describeSpending({ cost: spent.cost }) || "$0"}${limits.maxCost ? ` of $${limits.maxCost}` : ""}`,
  ]
  return [
    ...(stop ? [`Why: ${stop.reason}`] : []),
    `Used: ${used.filter(Boolean).join(", ")}`,
    ...(stop && handoff ? [`Last words: ${tailOf(handoff, 600)}`] : []),
  ]
}
