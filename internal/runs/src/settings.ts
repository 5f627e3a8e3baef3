import { z } from "zod"
import { DEFAULT_LIMITS as DEFAULTS } from "./limits.ts"

/** The `runs` section. */
export const settingsSchema = z.strictObject({
  max_daily_cost: z
    .number()
    .positive()
    .nullable()
    .default(DEFAULTS.max_daily_cost)
    .describe("Dollars a day for all unattended work on this machine. null: no limit."),
  max_daily_calls: z
    .int()
    .positive()
    .default(DEFAULTS.max_daily_calls)
    .describe("Model requests a day for all unattended work."),
  max_calls: z.int().positive().default(DEFAULTS.max_calls).describe("Model requests for one run."),
  max_parallel: z
    .int()
    .positive()
    .default(DEFAULTS.max_parallel)
    .describe("How many runs work at once. Further ones wait."),
  max_silence_seconds: z
    .number()
    .positive()
    .max(86_400)
    .default(DEFAULTS.max_silence_seconds)
    .describe("How long a model's reply may send nothing before it is cut off and asked for again."),
  fallback_models: z
    .array(z.string().regex(/^[^/\s]+\/\S+$/, "expected provider/model"))
    .default([])
    .describe(
      "Models that take a run over, in order, after a minute of provider trouble or a spent quota. They are sent your code.",
    ),
  allow_tools: z
    .array(z.string())
    .default([])
    .describe("Tools of OpenCode that a run is offered although Perks does not know them. * is a wildcard."),
})
