import type { TaskState } from "@agent-perks/driver"
import { z } from "zod"
import { settingsSchema } from "./settings.ts"

export const stateSchema = z.object({
  check: z.string().optional(),
  settings: settingsSchema,
  /** The report of the last check, if it failed. */
  /** Whether the user chose `max_tokens`, by its flag or in the settings. */
  tokensChosen: z.boolean().optional(),
  failure: z.string().optional(),
  /** Turns in a row that made no progress. */
  stalls: z.number(),
  /** Digests of the latest turns. */
  recent: z.array(z.string()),
  /** A digest of the project's uncommitted state. */
  tree: z.string(),
  waits: z.number(),
  /** The last wait, if the last turn ended in one. */
  waitMs: z.number(),
})
export type State = z.infer<typeof stateSchema>

/** Its `name` is the condition. */
export type Goal = TaskState<State>

export const freshCounters = (): Omit<State, "check" | "settings" | "failure"> => ({
  stalls: 0,
  recent: [],
  tree: "",
  waits: 0,
  waitMs: 0,
})
