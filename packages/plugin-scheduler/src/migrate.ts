// In format 1, a job's file had its own copy of the job's history, spending and running work. Those belong to the ledger.

import {
  charge,
  dismissRow,
  type Ledger,
  openLedger,
  openRow,
  type Row,
  readRow,
  restoreRecord,
  rowsWithRef,
  setSession,
  updateDetails,
} from "@agent-perks/ledger"
import type { Env } from "@agent-perks/system"
import { z } from "zod"
import { type Job, jobSchema, type Tick, tickSchema, titleOf } from "./job.ts"
import { midnightBefore } from "./zone.ts"

const format1 = z.object({
  running: z
    .object({ since: z.string(), run: z.string(), sessionID: z.string(), cost: z.number() })
    .partial({ run: true, sessionID: true, cost: true })
    .optional(),
  spent: z.object({ day: z.string(), told: z.boolean().optional() }).optional(),
  last: tickSchema.optional(),
  recent: z.array(tickSchema).default([]),
})

/** A tick's record was dated a moment after its copy in the job's file. */
const SAME_TICK_MS = 10_000

function moveTick(ledger: Ledger, job: Job, { gate, alert, ...tick }: Tick): void {
  const isSame = ({ at, record }: Row): boolean =>
    record?.outcome === tick.outcome && at >= Date.parse(tick.at) && at < Date.parse(tick.at) + SAME_TICK_MS
  const find = (): Row | undefined => rowsWithRef(ledger, job.id, -1).findLast(isSame)
  let row = find()
  if (!row) {
    restoreRecord(ledger, { ...tick, kind: "job", id: job.id, name: titleOf(job), directory: job.directory })
    row = find()
    // The ledger and the log have both dropped it for its age, so it is no news.
    if (row) dismissRow(ledger, { ...row, ref: undefined })
  }
  if (row) updateDetails(ledger, row.id, { gate, alert })
}

/** This is repeated at each reading until the file is next written, and changes the ledger only the first time. */
export function migrateFormat1(env: Env, stored: { state: object }): Job {
  // A job that was stored before there were workspaces goes on working in its checkout.
  const job = jobSchema.parse({ in_place: true, ...stored })
  const { running, spent, last, recent } = format1.parse(stored.state)
  const { id, directory, state, timezone } = job
  const ledger = openLedger(env)
  for (const tick of recent.toReversed()) moveTick(ledger, job, tick)
  if (last?.outcome === "skipped") state.skips = { count: 0, recorded: 0, ...state.skips, last }
  if (spent?.told) state.day = { date: spent.day, began: midnightBefore(timezone, Date.now()), told: true }
  if (!running) return job

  const { since, run = id, sessionID, cost = 0 } = running
  state.tick = { since, run }
  if (readRow(ledger, run)) return job
  const starter = { kind: "job", name: job.name ?? id } as const
  openRow(ledger, { id: run, kind: "job", name: titleOf(job), directory, ref: id, details: { starter } })
  setSession(ledger, run, sessionID)
  charge(ledger, run, { cost, tokens: 0 })
  return job
}
