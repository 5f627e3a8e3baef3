import { parseTask } from "@agent-perks/config/task"
import { OUTCOMES, type Outcome } from "@agent-perks/ledger"
import { oneLine } from "@agent-perks/system"
import { z } from "zod"
import { fields, gateSchema } from "./fields.ts"
import { BACKENDS, policySchema } from "./settings.ts"

export const tickSchema = z.object({
  at: z.iso.datetime(),
  outcome: z.enum(Object.keys(OUTCOMES) as Outcome[]),
  reason: z.string(),
  /** The gate, the run and the alert each have a status of their own, so that none can hide another's failure. */
  gate: z.enum(["work", "idle", "failed", "bypassed"]).optional(),
  alert: z.string().optional(),
  sessionID: z.string().optional(),
  cost: z.number().optional(),
})
export type Tick = z.output<typeof tickSchema>

const stateSchema = z.object({
  /** Every slot up to this instant has been run, skipped or recorded as missed. */
  claimed: z.iso.datetime(),
  /** The tick that has been claimed and whose result has not been counted yet. `run` names its row, once it has one. */
  tick: z.object({ since: z.iso.datetime(), run: z.string() }).optional(),
  failures: z.int().default(0),
  gateFailures: z.int().default(0),
  /** Why the policy paused it. */
  paused: z.string().optional(),
  /** Set if the day did not begin at midnight, as after a change of zone, or if the user has been `told` of the daily cap. */
  day: z.object({ date: z.string(), began: z.number(), told: z.boolean().optional() }).optional(),
  /** `recorded` is when a skipped tick last went into the ledger, and `count` is how many were skipped since. */
  skips: z.object({ count: z.int(), recorded: z.number(), last: tickSchema.optional() }).optional(),
  notes: z.string().optional(),
  sessionID: z.string().optional(),
})

export const definitionSchema = z
  .strictObject({
    ...fields,
    gate: gateSchema.partial(),
    policy: policySchema,
    in_place: z.boolean(),
    check: z.string().trim().min(1).max(4000),
  })
  .partial({ check: true, prompt: true, name: true, agent: true, model: true })

export const jobSchema = definitionSchema.extend({
  id: z.string(),
  directory: z.string(),
  created: z.iso.datetime(),
  backend: z.enum(BACKENDS),
  state: stateSchema,
})
export type Job = z.output<typeof jobSchema>
export type Gate = Job["gate"]

export const titleOf = (job: Job): string =>
  job.name ?? oneLine((parseTask(job.prompt ?? "").text || job.prompt || job.checklist[0] || job.id).slice(0, 200), 60)
