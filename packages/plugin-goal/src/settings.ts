import { type Limits, MAX_MINUTES } from "@agent-perks/driver"
import { z } from "zod"

/** The `goal` section: the defaults of the flags of the same names. */
export const settingsSchema = z.strictObject({
  max_turns: z.int().min(0).default(10).describe("How many times the agent is prompted to go on."),
  max_minutes: z.number().positive().max(MAX_MINUTES).default(15).describe("How long a goal may run."),
  max_tokens: z.int().positive().default(200_000).describe("How large the context may grow. Not a running total."),
  max_cost: z.number().positive().optional().describe("How many dollars a goal may spend, subagents included."),
  cooldown_ms: z
    .int()
    .min(0)
    .max(86_400_000)
    .default(1500)
    .describe("The pause between a turn's end and the next prompt."),
  no_progress_threshold: z.int().min(0).default(50).describe("A turn with fewer output tokens made no progress."),
  no_progress_turns: z.int().positive().default(2).describe("How many turns in a row without progress pause the goal."),
  quota_wait_minutes: z
    .number()
    .min(0)
    .max(MAX_MINUTES)
    .default(0)
    .describe("How long, in all, a goal may wait for a provider's quota to reset. The clock stops meanwhile."),
})
export type Settings = z.output<typeof settingsSchema>

/** With `compacts`, `max_tokens` is no reason to stop: the session is compacted as it comes near. */
export function limitsOf(settings: Settings, compacts: boolean): Limits {
  return {
    maxTurns: settings.max_turns,
    maxMinutes: settings.max_minutes,
    ...(compacts ? { compactAt: settings.max_tokens * 0.8 } : { maxTokens: settings.max_tokens }),
    maxCost: settings.max_cost,
    cooldownMs: settings.cooldown_ms,
    quotaMinutes: settings.quota_wait_minutes,
  }
}
