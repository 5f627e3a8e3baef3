import type { PerksConfig } from "@agent-perks/config"
import { hint } from "@agent-perks/config"
import { MAX_MINUTES } from "@agent-perks/driver"
import { z } from "zod"
import { withReadyLoops } from "./ready.ts"

/** The words after `/loop` that cannot be a loop's name. */
export const VERBS = ["list", "status", "stop", "pause", "resume", "help"]

const text = z.string().trim().min(1)

const stepSchema = z.strictObject({
  name: text.describe("What loop_next calls this step."),
  prompt: text.describe("What the agent, or the reviewer, is told on entering the step."),
  agent: text.optional().describe("The agent for this step. Default: the user's."),
  model_swap: text
    .regex(/^[^/]+\/.+$/, "expected provider/model")
    .optional()
    .describe("The model for this step, as provider/model. Default: the step's agent's, else the user's."),
  compaction: z
    .union([z.boolean(), text], { error: "expected true, false or what the summary should keep" })
    .optional()
    .describe("Compact the session on entering the step. A string says what the summary should keep."),
  skills: z.array(text).optional().describe("Skills whose text comes with the step's prompt."),
  review: z.boolean().optional().describe("A reviewer judges the work, read-only and in a fresh session."),
  reviewer: text.optional().describe("The agent that reviews. It implies review."),
  back_to: text.optional().describe("The step that a review's findings go to. Default: the working step before it."),
  check: text.optional().describe("A shell command that must pass before the loop moves on from this step."),
  max_visits: z
    .int()
    .positive()
    .default(5)
    .describe("How often the step may be entered. A failed check counts as a visit."),
})
export type Step = z.output<typeof stepSchema>

export const isReview = (step: Step): boolean => step.review ?? step.reviewer !== undefined

function checkSteps(steps: Step[], context: z.RefinementCtx): void {
  for (const [index, step] of steps.entries()) {
    const reject = (key: keyof Step, message: string): void =>
      context.addIssue({ code: "custom", path: [index, key], message })
    const earlier = steps.slice(0, index)
    const work = earlier.filter((other) => !isReview(other)).map(({ name }) => name)
    if (earlier.some(({ name }) => name === step.name)) reject("name", `two steps are called "${step.name}"`)
    if (!isReview(step)) {
      for (const key of ["reviewer", "back_to"] as const) if (step[key]) reject(key, "only a review step takes this")
      continue
    }
    if (work.length === 0) reject("review", "a review needs a working step before it, for its findings to go to")
    else if (step.back_to && !work.includes(step.back_to))
      reject("back_to", `no earlier working step is called "${step.back_to}"; ${hint(step.back_to, work)}`)
    if (step.compaction) reject("compaction", "a review runs in a fresh session, which has nothing to compact")
    if (step.agent && step.reviewer) reject("agent", "give a review either agent or reviewer")
  }
}

const limits = {
  max_minutes: z.number().positive().max(MAX_MINUTES).describe("How long a loop may run."),
  max_cost: z.number().positive().describe("How many dollars a loop may spend, reviewers and subagents included."),
  max_nudges: z.int().min(0).describe("How often an agent that goes idle in the middle of a step is prompted."),
}

export const definitionSchema = z.strictObject({
  description: text.optional().describe("What the loop is for. The user and the agent see it."),
  steps: z.array(stepSchema).min(1).max(200).superRefine(checkSteps).describe("The steps, in order."),
  ...z.object(limits).partial().shape,
})
export type Definition = z.output<typeof definitionSchema>

/** The `loops` section. */
export const settingsSchema = z.strictObject({
  definitions: z
    .record(z.string(), definitionSchema)
    .superRefine((definitions, context) => {
      for (const name of Object.keys(definitions))
        if (!/^\S+$/.test(name) || VERBS.includes(name.toLowerCase()))
          context.addIssue({
            code: "custom",
            path: [name],
            message: `a loop's name is one word, and none of ${VERBS.join(", ")}`,
          })
    })
    .default({})
    .describe("The loops, by name."),
  max_minutes: limits.max_minutes.default(60),
  max_cost: limits.max_cost.optional(),
  max_nudges: limits.max_nudges.default(2),
  cooldown_ms: z.int().min(0).max(86_400_000).default(1500).describe("The pause before a nudge."),
})
export type Settings = z.output<typeof settingsSchema>

/** The loops that can be started in a project. */
export const definitionNames = (config: PerksConfig): string[] =>
  Object.keys(withReadyLoops(config.section("loops", settingsSchema, config.builtin("loops").options)).definitions)
