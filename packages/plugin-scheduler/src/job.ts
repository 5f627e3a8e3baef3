import { OUTCOMES, type Outcome } from "@agent-perks/ledger"
import { oneLine } from "@agent-perks/system"
import { z } from "zod"
import { fields, gateSchema } from "./fields.ts"
import { BACKENDS, policySchema } from "./settings.ts"

const tickSchema = z.object({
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
  running: z
    .object({
      since: z.iso.datetime(),
      run: z.string().optional(),
      sessionID: z.string().optional(),
      cost: z.number().optional(),
    })
    .optional(),
  failures: z.int().default(0),
  gateFailures: z.int().default(0),
  /** Why the policy paused it. */
  paused: z.string().optional(),
  /** One day's cost. `told` means that the user has been alerted that the daily cap was reached. */
  spent: z.object({ day: z.string(), cost: z.number(), told: z.boolean().optional() }).optional(),
  /** `recorded` is when a skipped tick last went into the outcome log, and `count` is how many were skipped since. */
  skips: z.object({ count: z.int(), recorded: z.number() }).optional(),
  notes: z.string().optional(),
  sessionID: z.string().optional(),
  last: tickSchema.optional(),
  /** The newest ticks that were not skipped, newest first. */
  recent: z.array(tickSchema).default([]),
})

/** A job that was stored before there were workspaces lacks this field, and goes on working in its checkout. */
const inPlace = z.boolean().default(true)

export const definitionSchema = z
  .strictObject({ ...fields, gate: gateSchema.partial(), policy: policySchema, in_place: inPlace })
  .partial({ prompt: true, name: true, agent: true, model: true })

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
  job.name ?? oneLine((job.prompt ?? job.checklist[0] ?? job.id).slice(0, 200), 60)
