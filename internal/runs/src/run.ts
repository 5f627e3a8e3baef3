import { resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { messageOf, untilAborted, withDeadline } from "@agent-perks/system"
import { failAs, RunError } from "./errors.ts"
import { finishRun } from "./finish.ts"
import { loadAndVerify, type RunHost, startRunHost } from "./host.ts"
import { RunMonitor } from "./monitor.ts"
import { preparePrompt } from "./prompt.ts"
import type { Ending, RunOptions, RunRequest, RunResult } from "./types.ts"

type Verdict = Pick<Ending, "outcome" | "code" | "reason" | "turns">

/** The longest wait that a timer can hold. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1
/** How long a host is given for each step of tidying up, before it is killed. */
const GRACE_MS = 5000

/** Sends the prompt, and waits until it, or the goal or loop that it starts, has really ended. */
async function promptToEnd(host: RunHost, monitor: RunMonitor, options: RunRequest): Promise<Verdict> {
  const { sessionID, send } = await preparePrompt(host, options).catch(failAs("invalid-input"))
  monitor.sessionID = sessionID
  monitor.report("session", sessionID)
  const sent = await send().catch(messageOf)
  const refusal = typeof sent === "string" ? sent : undefined
  const answer = typeof sent === "string" ? undefined : sent.commandAnswer
  if (answer?.failed) return { outcome: "failed", code: "invalid-input", reason: answer.text, turns: 0 }
  if (answer) return { outcome: "done", reason: answer.text, turns: 0 }
  if (refusal) await host.abort(sessionID)

  const { record, capped, refusals } = await host.settle({ sessionID })
  for (const refused of refusals) monitor.denied.add(refused)
  if (capped)
    return { outcome: "budget", code: "run-cost-limit", reason: `The spending cap of $${options.maxCost} is reached.` }
  if (record && !refusal) return record
  if (monitor.error) return { outcome: "failed", code: "provider-error", reason: monitor.error }
  if (refusal || monitor.spent.calls === 0)
    return { outcome: "failed", reason: refusal ?? "The model was never called." }
  if (monitor.denied.size > 0)
    return { outcome: "denied", reason: `Nobody could approve: ${[...monitor.denied].join("; ")}` }
  return { outcome: "done", code: "answered", reason: "The agent answered." }
}

async function describeFailure(error: unknown, host: RunHost | undefined): Promise<Verdict> {
  // A broken connection is noticed before the host's exit, whose message says more.
  const exit = host && (await Promise.race([host.exited.catch(messageOf), sleep(300)]))
  const code = error instanceof RunError && !exit ? error.code : "host-failed"
  return { outcome: "failed", code, reason: exit || messageOf(error) }
}

type Reply = Pick<RunResult, "reason" | "text" | "safeText" | "masked"> & { turns?: number; warnings: string[] }

/** Lets a goal or loop record its stop, has the last reply and the reason masked, and ends the host. */
async function shutDown(host: RunHost, { sessionID, reply }: RunMonitor, reason: string): Promise<Reply> {
  const briefly = <Result>(work: Promise<Result>): Promise<Result | undefined> =>
    withDeadline(Promise.race([work, host.exited]), GRACE_MS, "").catch(() => undefined)
  const settled = sessionID ? await briefly(host.abort(sessionID).then(() => host.settle({ sessionID }))) : undefined
  const text = reply.text || (settled?.record?.handoff ?? "")
  const safe = host.loaded ? await briefly(host.mask({ sessionID, texts: [text, reason] })) : undefined
  const status = host.loaded ? await briefly(host.status(null)) : undefined
  const warnings = status?.problems.filter(({ level }) => level === "warn").map(({ message }) => message) ?? []
  if (host.loaded) await briefly(host.dispose())
  await host.stop()
  const [safeText = "", safeReason = reason] = safe?.texts ?? []
  return { reason: safeReason, text, safeText, masked: safe?.masked ?? false, turns: settled?.record?.turns, warnings }
}

/**
 * Runs a prompt in a private OpenCode. Every run starts here, whoever asks for it. This chooses the guards, and checks that
 * they loaded before it prompts. Permission prompts are denied, questions are off, and no process outlives the call or a
 * killed caller. It never rejects. Pass its result, or what the caller makes of it, to `finishRun`.
 */
export async function executeRun(options: RunRequest): Promise<RunResult> {
  const started = Date.now()
  const timeoutMs = Math.min(options.timeoutMs, LONGEST_TIMEOUT_MS)
  const deadline = started + timeoutMs
  /** Aborted, with a verdict as its reason, when something outside the conversation ends the run. */
  const cutoff = new AbortController()
  const cutOff = (verdict: Verdict): void => cutoff.abort(verdict)
  const timer = setTimeout(cutOff, timeoutMs, {
    outcome: "timed-out",
    reason: `It did not end within ${timeoutMs / 1000} s.`,
  })
  const interrupt = (): void => cutOff({ outcome: "interrupted", reason: "It was stopped from outside." })
  options.signal?.addEventListener("abort", interrupt)
  if (options.signal?.aborted) interrupt()
  const monitor = new RunMonitor({
    ...options,
    onRetry(at, message) {
      const reason = `The provider asks to wait until ${new Date(at).toISOString()}, past the timeout: ${message}`
      if (at > deadline) cutOff({ outcome: "failed", code: "provider-error", reason })
    },
  })

  let warnings: string[] = []
  async function runIn(host: RunHost): Promise<Verdict> {
    warnings = await loadAndVerify(host, (event) => monitor.onEvent(host, event))
    for (const warning of warnings) monitor.report("warning", warning)
    cutoff.signal.throwIfAborted()
    return promptToEnd(host, monitor, options)
  }

  let host: RunHost | undefined
  let verdict: Verdict
  try {
    if (!options.prompt.trim()) throw new RunError("invalid-input", "The prompt is empty.")
    host = await startRunHost(options, { deadline, maxCost: options.maxCost }, cutoff.signal)
    verdict = await untilAborted(Promise.race([runIn(host), host.exited]), cutoff.signal)
  } catch (error) {
    verdict = cutoff.signal.reason ?? (await describeFailure(error, host))
  }
  clearTimeout(timer)
  options.signal?.removeEventListener("abort", interrupt)

  const { outcome, code = outcome, reason } = verdict
  const reply: Reply = host
    ? await shutDown(host, monitor, reason)
    : { reason, text: "", safeText: "", masked: false, warnings: [] }
  const later = reply.warnings.filter((warning) => !warnings.includes(warning))
  for (const warning of later) monitor.report("warning", warning)
  const { calls, tokens, cost } = monitor.spent
  return {
    ...reply,
    outcome,
    code,
    warnings: [...warnings, ...later],
    sessionID: monitor.sessionID,
    turns: verdict.turns ?? reply.turns ?? Math.min(calls, 1),
    calls,
    tokens,
    cost: Number(cost.toFixed(8)),
    durationMs: Date.now() - started,
    denied: [...monitor.denied],
    ownText: monitor.reply.ownText,
  }
}

/**
 * Runs a prompt, a goal or a loop with nobody watching, writes its record to the outcome log, and sends its alert. It never
 * rejects: a run that cannot start has the outcome `failed`, and a record or alert that fails is among the `warnings`.
 *
 * @example
 * const { outcome, text } = await runUnattended({ directory, prompt: "/goal Label the new issues", timeoutMs: 300_000 })
 */
export async function runUnattended(options: RunOptions): Promise<RunResult> {
  const { starter = { kind: "run", name: "perks run" } } = options
  const env = { ...process.env, ...options.env }
  const result = await executeRun({ ...options, starter, env })
  const { kind, name } = starter
  const subject = {
    kind: kind === "route" ? "delivery" : kind,
    name: kind === "run" ? options.prompt : name,
    directory: resolve(options.directory),
  } as const
  // Whoever stopped the run already knows that it has ended.
  const finishing = finishRun(subject, result, {
    env,
    silent: options.signal?.aborted,
  })
  const problems = await finishing.catch((error) => [`Cannot write the outcome log: ${messageOf(error)}`])
  return { ...result, warnings: [...result.warnings, ...problems] }
}
