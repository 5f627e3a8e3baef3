import type { TaskState } from "@agent-perks/driver"
import { z } from "zod"
import { definitionSchema, isReview, type Step } from "./settings.ts"

export const stateSchema = z.object({
  task: z.string(),
  /** The steps as they were at the start, so that an edit of the config cannot lose a running loop's place. */
  steps: definitionSchema.shape.steps,
  maxNudges: z.number(),
  /** The command of `--check`, which must pass before each review and at the end. */
  check: z.string().optional(),
  /** The commit that a reviewer compares the work with. */
  base: z.string().optional(),
  /** The current working step, or -1 before the first. */
  at: z.number(),
  /** What the agent was told on entering it. */
  briefing: z.string(),
  visits: z.array(z.number()),
  nudges: z.number(),
  path: z.array(z.string()),
  /** What earlier reviews found. */
  findings: z.array(z.string()),
  /** Set once the loop is to stop at the end of the turn. */
  ending: z.object({ outcome: z.enum(["done", "blocked", "needs-you"]), reason: z.string() }).optional(),
})
export type State = z.infer<typeof stateSchema>

/** Its `name` is the definition's. */
export type Loop = TaskState<State>

/** The first step between two others that could refuse the work, and so must not be skipped. */
export function gateBetween(steps: Step[], from: number, to: number): Step | undefined {
  return steps.slice(from + 1, to).find((step) => isReview(step) || step.check)
}

/** Where a review's findings go. The settings guarantee that there is such a step. */
export function workBefore(steps: Step[], review: number): number {
  const wanted = steps[review]?.back_to
  return steps.findLastIndex((step, index) => index < review && !isReview(step) && (!wanted || step.name === wanted))
}
