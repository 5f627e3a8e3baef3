import { resolve } from "node:path"
import {
  addProgress,
  type Caps,
  freeSlot,
  isStopRequested,
  newRunID,
  readRow,
  refusalFor,
  rounded,
  updateDetails,
} from "@agent-perks/ledger"
import { messageOf, untilAborted } from "@agent-perks/system"
import { captureStart, rootOf } from "@agent-perks/workspace"
import { type Account, attempt, openAccount, subjectOf } from "./account.ts"
import { alertDailyLimit, waitForSlot } from "./admission.ts"
import { claimOrRefuse, describeFailure, promptToEnd, type Reply, shutDown } from "./conversation.ts"
import { failAs, RunError } from "./errors.ts"
import { finishRun } from "./finish.ts"
import { loadAndVerify, loadRunConfig, maskInHost, type RunHost, startRunHost } from "./host.ts"
import { DEFAULT_LIMITS, dailyLimits, type Limits, readLimits, unpricedWarning } from "./limits.ts"
import { RunMonitor } from "./monitor.ts"
import { enterWorkspace, inWorkspace, leaveWorkspace } from "./place.ts"
import type { RunInternals, RunOptions, RunRequest, RunResult, Verdict } from "./types.ts"

/** The longest wait that a timer can hold. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1
const STOP_POLL_MS = 200

/** After these outcomes the agent's work is complete, so a delivery's next try must not pay for it again. */
const FINISHED = ["done", "denied", "blocked", "needs-you", "stalled"]

const NO_REPLY = { text: "", safeText: "", masked: false, warnings: [] }

/** One run, from its row in the ledger to the end of its private host. */
class Run {
  readonly #options: RunRequest
  readonly #account: Account
  readonly #monitor: RunMonitor
  readonly #warnings = new Set<string>()
  /** Aborted, with a verdict as its reason, when something outside the conversation ends the run. */
  readonly #cutoff = new AbortController()
  #limits: Limits = DEFAULT_LIMITS
  #host: RunHost | undefined
  #timer: NodeJS.Timeout | undefined
  /** When the run got its slot, and when its time is up, by `performance.now()`. */
  #began: number | undefined
  #deadline = Number.POSITIVE_INFINITY

  constructor(options: RunRequest, account: Account) {
    const { ledger, id } = account
    this.#options = options
    this.#account = account
    this.#monitor = new RunMonitor({
      ...options,
      onProgress(progress) {
        attempt(() => addProgress(ledger, id, progress.type, progress.text))
        options.onProgress?.(progress)
      },
      onActivity: (activity) => attempt(() => updateDetails(ledger, id, activity)),
      onModel: (model) => void this.#checkPrice(model).catch(() => {}),
      onRetry: (at, message) => {
        const reason = `The provider asks to wait until ${new Date(at).toISOString()}, past the timeout: ${message}`
        if (at - Date.now() > this.#deadline - performance.now())
          this.#cutOff({ outcome: "failed", code: "provider-error", reason })
      },
    })
  }

  async execute(): Promise<RunResult> {
    const { ledger, id } = this.#account
    const { signal } = this.#options
    const interrupt = (): void => this.#cutOff({ outcome: "interrupted", reason: "It was stopped from outside." })
    signal?.addEventListener("abort", interrupt)
    if (signal?.aborted) interrupt()
    const poll = setInterval(() => {
      if (attempt(() => isStopRequested(ledger, id)))
        this.#cutOff({ outcome: "cancelled", code: "stopped", reason: "You stopped it." })
    }, STOP_POLL_MS)

    const verdict = await this.#work().catch(
      (error) => this.#cutoff.signal.reason ?? describeFailure(error, this.#host),
    )
    clearTimeout(this.#timer)
    clearInterval(poll)
    signal?.removeEventListener("abort", interrupt)
    return this.#conclude(verdict)
  }

  #cutOff(verdict: Verdict): void {
    this.#cutoff.abort(verdict)
  }

  #warn(warnings: string[]): void {
    for (const warning of warnings) if (!this.#warnings.has(warning)) this.#monitor.report("warning", warning)
    for (const warning of warnings) this.#warnings.add(warning)
  }

  async #checkPrice(model: string): Promise<void> {
    if ((await this.#host?.unpricedModels())?.includes(model)) this.#warn([unpricedWarning(model, this.#limits)])
  }

  /** Waits for a slot, and starts the clock. It returns why the run may not start, if it may not. */
  async #admit(caps: Caps, inPlace: string | undefined): Promise<Verdict | undefined> {
    const { ledger, id } = this.#account
    const { max_parallel: slots } = this.#limits
    const onWait = (): void =>
      this.#monitor.report(
        "waiting",
        `for one of ${slots} slots (runs.max_parallel)${inPlace ? ", or for its turn in this folder" : ""}`,
      )
    const timeoutMs = Math.min(this.#options.timeoutMs, LONGEST_TIMEOUT_MS)
    // A run that waited for its turn would find the session free, and would go on in it unasked.
    if (inPlace && this.#options.sessionID) claimOrRefuse(this.#account, this.#options.sessionID)
    updateDetails(ledger, id, { inPlace, limits: { timeoutMs, maxCost: caps.maxCost, maxCalls: caps.maxCalls } })
    if (!refusalFor(ledger, id, caps)) await waitForSlot(ledger, id, { slots, signal: this.#cutoff.signal, onWait })
    // The runs that it waited for may have used the budget up.
    const refusal = refusalFor(ledger, id, caps)
    if (refusal) return { outcome: "budget", ...refusal }

    updateDetails(ledger, id, { startedAt: Date.now() })
    if (this.#options.sessionID) claimOrRefuse(this.#account, this.#options.sessionID)
    this.#began = performance.now()
    this.#deadline = this.#began + timeoutMs
    const reason = `It did not end within ${timeoutMs / 1000} s.`
    this.#timer = setTimeout(() => this.#cutOff({ outcome: "timed-out", reason }), timeoutMs)
    return undefined
  }

  async #work(): Promise<Verdict> {
    const [options, account, monitor] = [this.#options, this.#account, this.#monitor]
    const { signal } = this.#cutoff
    if (!options.prompt.trim()) throw new RunError("invalid-input", "The prompt is empty.")
    const config = await loadRunConfig(options)
    const { limits, warnings } = await readLimits(config).catch(failAs("invalid-config"))
    this.#limits = { ...limits, max_calls: options.maxCalls ?? limits.max_calls }
    this.#warn(warnings)
    const caps = { ...dailyLimits(limits), maxCost: options.maxCost, maxCalls: this.#limits.max_calls }
    const { place = "clone" } = options
    const wantsClone = place === "clone" || place === "clean-clone"
    const checkout = wantsClone
      ? await captureStart(account.ledger, {
          run: account.id,
          directory: config.directory,
          env: options.env,
          clean: place === "clean-clone",
        }).catch(failAs("workspace-failed"))
      : undefined
    const inPlace = checkout || place === "read-only" ? undefined : rootOf(config.directory)
    const refusal = await this.#admit(caps, inPlace).catch(failAs("ledger-failed"))
    if (refusal) return refusal

    const workspace = checkout && (await enterWorkspace(checkout, { account, options, config, signal }))
    this.#warn(workspace?.warnings ?? [])
    const request = workspace ? inWorkspace(options, workspace) : options
    const allowance = {
      checkout: checkout && { root: checkout.root, directory: config.directory },
      deadline: Date.now() + this.#deadline - performance.now(),
      maxCost: caps.maxCost && rounded(caps.maxCost - (account.earlier?.cost ?? 0)),
      account: { id: account.id, caps },
    }
    const host = await startRunHost(request, workspace ? await loadRunConfig(request) : config, allowance, signal)
    this.#host = host
    const converse = async (): Promise<Verdict> => {
      this.#warn(await loadAndVerify(host, (event) => monitor.onEvent(host, event)))
      signal.throwIfAborted()
      return promptToEnd(host, monitor, request, account)
    }
    return untilAborted(Promise.race([converse(), host.exited]), signal)
  }

  #result(verdict: Verdict, reply: Reply): RunResult {
    const { ledger, id, earlier } = this.#account
    const { spent, sessionID, denied, reply: tracked } = this.#monitor
    const row = attempt(() => readRow(ledger, id))
    return {
      ...reply,
      id,
      outcome: verdict.outcome,
      code: verdict.code ?? verdict.outcome,
      warnings: [...this.#warnings],
      sessionID,
      turns: verdict.turns ?? reply.turns ?? Math.min(spent.calls, 1),
      calls: Math.max(row?.calls ?? 0, spent.calls),
      tokens: (earlier?.tokens ?? 0) + spent.tokens,
      cost: rounded(Math.max(row?.cost ?? 0, (earlier?.cost ?? 0) + spent.cost)),
      durationMs: Math.round(performance.now() - (this.#began ?? performance.now())),
      denied: [...denied],
      ownText: tracked.ownText,
      change: row?.details.change,
    }
  }

  async #conclude(verdict: Verdict): Promise<RunResult> {
    const { ledger, id } = this.#account
    const [options, monitor, { reason }] = [this.#options, this.#monitor, verdict]
    if (options.key && FINISHED.includes(verdict.outcome)) {
      const unmasked = this.#result(verdict, { ...NO_REPLY, reason, text: monitor.reply.text })
      attempt(() => updateDetails(ledger, id, { result: { ...unmasked } }))
    }
    const reply = this.#host ? await shutDown(this.#host, monitor, reason) : { ...NO_REPLY, reason }
    this.#warn(reply.warnings)
    this.#warn(await leaveWorkspace(this.#account, options, verdict))
    attempt(() => {
      freeSlot(ledger, id)
      updateDetails(ledger, id, { tool: null, wanted: [...monitor.wanted].slice(0, 20) })
    })
    if (verdict.code === "daily-limit")
      await alertDailyLimit({ directory: resolve(options.directory), env: options.env }, reason).catch(() => {})
    return this.#result(verdict, reply)
  }
}

/** An earlier try finished the work, and its reply was lost or could not be masked. So only the masking is done again. */
async function maskAgain(options: RunRequest, { ledger, id }: Account, result: RunResult): Promise<RunResult> {
  await leaveWorkspace({ ledger, id }, options, result)
  attempt(() => freeSlot(ledger, id))
  const safe = await maskInHost([result.text, result.reason], { ...options, sessionID: result.sessionID }).catch(
    () => undefined,
  )
  const [safeText = "", reason = result.reason] = safe?.texts ?? []
  const { change } = attempt(() => readRow(ledger, id))?.details ?? {}
  return { ...result, change, safeText, reason, masked: safe?.masked ?? false, turns: 0, durationMs: 0 }
}

/**
 * Runs a prompt in a private OpenCode. Every run starts here, whoever asks for it. This writes its row, waits for a slot,
 * chooses the guards, and checks that they loaded before it prompts. Permission prompts are denied, questions are off, and no
 * process outlives the call or a killed caller. It never rejects. The row stays open until the result, or what the caller
 * makes of it, is recorded with its `id` as `run`.
 */
export async function executeRun(options: RunRequest): Promise<RunResult> {
  const { id = newRunID() } = options
  let account: Account
  try {
    account = openAccount(options, id)
  } catch (error) {
    const nothing = { ...NO_REPLY, ownText: "", denied: [], turns: 0, calls: 0, tokens: 0, cost: 0, durationMs: 0 }
    return { ...nothing, id, outcome: "failed", code: "ledger-failed", reason: messageOf(error) }
  }
  const finished = account.earlier?.details.result as RunResult | undefined
  return finished ? maskAgain(options, account, finished) : new Run(options, account).execute()
}

/**
 * Runs a prompt, a goal or a loop with nobody watching, writes its record to the outcome log, and sends its alert. It never
 * rejects: a run that cannot start has the outcome `failed`, and a record or alert that fails is among the `warnings`.
 *
 * @example
 * const { outcome, text } = await runUnattended({ directory, prompt: "/goal Label the new issues", timeoutMs: 300_000 })
 */
export async function runUnattended(options: RunOptions & RunInternals): Promise<RunResult> {
  const { starter = { kind: "run", name: "perks run" } } = options
  const env = { ...process.env, ...options.env }
  const result = await executeRun({ ...options, starter, env })
  const subject = { ...(options.subject ?? subjectOf(options)), directory: resolve(options.directory), run: result.id }
  // Whoever stopped the run already knows that it has ended.
  const finishing = finishRun(subject, result, {
    env,
    silent: options.signal?.aborted,
  })
  const problems = await finishing.catch((error) => [`Cannot write the outcome log: ${messageOf(error)}`])
  return { ...result, warnings: [...result.warnings, ...problems] }
}
