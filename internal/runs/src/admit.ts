// The second stage: whether a run may start, by the day's budget and the free slots.

import { setTimeout as sleep } from "node:timers/promises"
import { unattendedEnv } from "@agent-perks/builtin/run-context"
import { loadConfig, type PerksConfig } from "@agent-perks/config"
import {
  type Caps,
  dailyRefusal,
  describeUntil,
  hasFreeSlot,
  heldRows,
  type Ledger,
  openLedger,
  type ProviderWait,
  type Refusal,
  readRow,
  refusalFor,
  setStage,
  takeSlot,
  updateDetails,
} from "@agent-perks/ledger"
import { failAs, RunError } from "./errors.ts"
import { dailyLimits, type RunLimits, readLimits } from "./limits.ts"
import { recoverRuns } from "./recover.ts"
import type { Run } from "./run.ts"
import type { RunRequest } from "./types.ts"

const POLL_MS = 100
/** Looking for killed runs takes a lock for each row, so a waiting run does it only at every so many polls. */
const POLLS_PER_SWEEP = 15
/** One request can be the cause of its own 500s. So after this long, the next run starts and sees for itself. */
const LONGEST_HOLD_MS = 15 * 60_000
/** The longest wait that a timer can hold. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1

export interface Admitted {
  config: PerksConfig
  limits: RunLimits
  caps: Caps
  timeoutMs: number
}

/** The settings that a run has in a folder. */
export const loadRunConfig = (
  { env, starter }: Pick<RunRequest, "env" | "starter">,
  directory: string,
): Promise<PerksConfig> =>
  loadConfig({ directory, env: { ...env, ...unattendedEnv(starter) } }).catch(failAs("invalid-config"))

/** Why the day's budget lets no run start in this project, if it does not. The first such refusal of a day alerts. */
export async function checkDailyBudget(config: PerksConfig): Promise<Refusal | undefined> {
  const refusal = dailyRefusal(openLedger(config.env), dailyLimits((await readLimits(config)).limits))
  if (refusal) await (await import("./alerts.ts")).alertDailyLimit(config, refusal.reason)
  return refusal
}

/** Whether a run that came now would get a slot at once, with `ahead` more that are about to come. */
export async function isSlotFree(config: PerksConfig, ahead = 0): Promise<boolean> {
  await recoverRuns(config.env, { killedOnly: true })
  return hasFreeSlot(openLedger(config.env), (await readLimits(config)).limits.max_parallel - ahead)
}

const providerOf = (model: unknown): string | undefined => (typeof model === "string" ? model.split("/")[0] : undefined)

/** The newest wait of a run at work that this one would only join. A run that names no model is taken to use its project's default. */
function outageAhead(ledger: Ledger, { request: { model }, row: { directory } }: Run): ProviderWait | undefined {
  const waits = heldRows(ledger).flatMap(({ stage, details: { providerWait: wait, carryOver }, ...other }) => {
    const isShared = model
      ? providerOf(model) === providerOf(wait?.model)
      : !carryOver?.model && other.directory === directory
    return stage === "work" && wait && isShared && Date.now() - wait.since < LONGEST_HOLD_MS ? [wait] : []
  })
  return waits.sort((a, b) => b.since - a.since)[0]
}

async function waitForSlot(run: Run, slots: number): Promise<void> {
  const { request, signal, report } = run
  const [{ env }, { id }] = [request, run.row]
  let held: ProviderWait | undefined
  for (let poll = 0; ; poll++) {
    const ledger = openLedger(env)
    // A killed run's slot is freed at once. Bringing its work back may take long, and need not be waited for.
    if (poll % POLLS_PER_SWEEP === 0) recoverRuns(env, { killedOnly: poll > 0 }).catch(() => {})
    signal.throwIfAborted()
    const wait = poll % POLLS_PER_SWEEP === 0 ? outageAhead(ledger, run) : held
    if (wait?.until !== held?.until) updateDetails(ledger, id, { providerWait: wait ?? null })
    if (wait && !held)
      report({ type: "waiting", text: `for the provider ${describeUntil(wait.until)}: ${wait.reason}` })
    held = wait
    if (takeSlot(ledger, id, slots)) return
    const row = readRow(ledger, id)
    if (!row) throw new Error("The ledger was lost while the run waited.")
    const turn = row.details.inPlace ? ", or for its turn in this folder" : ""
    if (poll === 0 && !held) report({ type: "waiting", text: `for one of ${slots} slots (runs.max_parallel)${turn}` })
    await sleep(POLL_MS, undefined, { signal })
  }
}

/** Resolves once the run has a slot. */
export async function admit(run: Run): Promise<Admitted> {
  const { ledger, request, row } = run
  const config = await loadRunConfig(request, row.directory)
  const settings = await readLimits(config).catch(failAs("invalid-config"))
  for (const text of settings.warnings) run.report({ type: "warning", text })
  const limits = { ...settings.limits, max_calls: request.maxCalls ?? settings.limits.max_calls }
  const caps = {
    ...dailyLimits(limits),
    maxCost: request.maxCost,
    maxCalls: limits.max_calls,
    backlog: request.listed?.cap,
  }
  if (!(request.timeoutMs >= 0))
    throw new RunError("invalid-input", "Give timeoutMs, the number of milliseconds that the run may take.")
  const timeoutMs = Math.min(request.timeoutMs, LONGEST_TIMEOUT_MS)
  updateDetails(ledger, row.id, { limits: { timeoutMs, maxCost: caps.maxCost, maxCalls: caps.maxCalls } })
  setStage(ledger, row.id, "admit")
  if (!refusalFor(ledger, row.id, caps)) await waitForSlot(run, limits.max_parallel)
  // The runs that it waited for may have used the budget up.
  const refusal = refusalFor(ledger, row.id, caps)
  if (refusal) throw new RunError(refusal.code, refusal.reason, "budget")
  updateDetails(ledger, row.id, { startedAt: Date.now() })
  return { config, limits, caps, timeoutMs }
}
