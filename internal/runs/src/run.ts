import { resolve } from "node:path"
import { allowanceEnv, unattendedEnv } from "@agent-perks/builtin"
import { despiteCollision } from "@agent-perks/opencode"
import type { Outcome } from "@agent-perks/outcomes"
import { messageOf, withDeadline } from "@agent-perks/system"
import { type PrivateHost, startPrivateHost } from "./private-host.ts"
import { sendPrompt } from "./send.ts"
import type { Progress, RunOptions, RunResult } from "./types.ts"
import { Watch } from "./watch.ts"
import type { Answers } from "./wire.ts"

interface Ending {
  outcome: Outcome
  reason: string
  turns?: number
}

/** A timer holds at most this much. */
const LONGEST_MS = 2 ** 31 - 1
/** How long a host may take to tidy up before it is killed. */
const GRACE_MS = 5000

async function converse(
  host: PrivateHost,
  watch: Watch,
  options: RunOptions,
  report: (progress: Progress) => void,
): Promise<Ending> {
  await host.ready
  await host.listen((event) => watch.hear(event))
  // This loads the project's plugins. Without the companion, the spending cap would not hold.
  await host.call("GET", "/config")
  await withDeadline(
    watch.ask("settle", { sessionID: "" }),
    30_000,
    "OpenCode did not load the runner's plugin. Is OPENCODE_PURE set?",
  )

  let refusal: string | undefined
  const sent = await sendPrompt(host, options, (sessionID) => {
    watch.sessionID = sessionID
    report({ type: "session", text: sessionID })
  }).catch((error) => {
    if (!watch.sessionID) throw error
    refusal = messageOf(error)
  })
  const answer = sent?.perksAnswer
  if (answer) return { outcome: answer.failed ? "failed" : "done", reason: answer.text, turns: 0 }
  if (refusal) await host.call("POST", `/session/${watch.sessionID}/abort`)

  const { record, capped } = await watch.ask("settle", { sessionID: watch.sessionID as string })
  if (capped) return { ...record, outcome: "budget", reason: `The spending cap of $${options.maxCost} is reached.` }
  const error = watch.error ?? refusal
  if (record && !refusal) return record
  if (error) return { outcome: "failed", reason: error }
  if (watch.spent.calls === 0) return { outcome: "failed", reason: "The model was never called." }
  if (watch.denied.size > 0)
    return { outcome: "denied", reason: `Nobody could approve: ${[...watch.denied].join("; ")}` }
  return { outcome: "done", reason: "The agent answered." }
}

/** Lets the host store what it has, and a goal or loop record its stop. */
async function interrupt(host: PrivateHost, watch: Watch, sessionID: string): Promise<Answers["settle"]> {
  await host.call("POST", `/session/${sessionID}/abort`)
  return watch.ask("settle", { sessionID })
}

/**
 * Runs a prompt in a private OpenCode until it, or the goal or loop that it starts, has really ended. Permission prompts
 * are denied, questions are off, and no process outlives the call or a killed caller. It never rejects: a host that does
 * not start is the outcome `failed`. The caller writes the one record (`recordOutcome`) and alerts (`alertOutcome`).
 *
 * @example
 * const result = await runUnattended({
 *   directory, starter: { kind: "job", name: "triage" }, timeoutMs: 300_000,
 *   prompt: "/goal Label the new issues --max-turns 5", outside: [{ label: "the new issues", text }],
 * })
 */
export async function runUnattended(options: RunOptions): Promise<RunResult> {
  const started = Date.now()
  const timeoutMs = Math.min(options.timeoutMs, LONGEST_MS)
  const deadline = started + timeoutMs
  const { signal, maxCost } = options
  const cut = Promise.withResolvers<Ending>()
  const timer = setTimeout(cut.resolve, timeoutMs, {
    outcome: "timed-out",
    reason: `It did not end within ${timeoutMs / 1000} s.`,
  })
  const abort = (): void => cut.resolve({ outcome: "interrupted", reason: "It was stopped from outside." })
  signal?.addEventListener("abort", abort)
  if (signal?.aborted) abort()
  function report(progress: Progress): void {
    try {
      options.onProgress?.(progress)
    } catch {
      // A log that cannot be written must not keep us from denying prompts and ending the host.
    }
  }

  let host: PrivateHost | undefined
  let watch: Watch | undefined
  let ending: Ending
  try {
    if (!options.prompt.trim()) throw new Error("The prompt is empty.")
    const env = {
      ...process.env,
      ...options.env,
      ...unattendedEnv(options.starter),
      ...allowanceEnv({ deadline, maxCost }),
    }
    host = await despiteCollision(async () => {
      const starting = await startPrivateHost(resolve(options.directory), env, options.plugins ?? [])
      await Promise.race([cut.promise, starting.ready, starting.gone])
      return starting
    })
    watch = new Watch(host, report)
    watch.onCost = options.onCost
    watch.onRetry = (at, message) => {
      if (at > deadline)
        cut.resolve({
          outcome: "failed",
          reason: `The provider asks to wait until ${new Date(at).toISOString()}, past the timeout: ${message}`,
        })
    }
    ending = await Promise.race([cut.promise, host.gone, converse(host, watch, options, report)])
  } catch (error) {
    // A broken connection is noticed before the host's end, which says more.
    const cause = host ? await withDeadline(host.gone, 300, messageOf(error)).catch((reason) => reason) : error
    ending = { outcome: "failed", reason: messageOf(cause) }
  }
  clearTimeout(timer)
  signal?.removeEventListener("abort", abort)

  const sessionID = watch?.sessionID
  let text = watch?.reply.text ?? ""
  let safe: Answers["mask"] | undefined
  if (host && watch && sessionID) {
    const { gone } = host
    const briefly = <Result>(work: Promise<Result>): Promise<Result | undefined> =>
      withDeadline(Promise.race([work, gone]), GRACE_MS, "").catch(() => undefined)
    const { record } = (await briefly(interrupt(host, watch, sessionID))) ?? {}
    ending.turns ??= record?.turns
    text = watch.reply.text || (record?.handoff ?? "")
    safe = await briefly(watch.ask("mask", { sessionID, texts: [text, ending.reason] }))
    // OpenCode runs no `dispose` hook on a signal.
    await briefly(host.call("POST", "/global/dispose"))
  }
  await host?.stop()

  const spent = watch?.spent ?? { calls: 0, tokens: 0, cost: 0 }
  return {
    outcome: ending.outcome,
    reason: safe?.texts[1] ?? ending.reason,
    sessionID,
    turns: ending.turns ?? Math.min(spent.calls, 1),
    ...spent,
    cost: Number(spent.cost.toFixed(8)),
    durationMs: Date.now() - started,
    denied: [...(watch?.denied ?? [])],
    ownText: watch?.reply.ownText ?? "",
    text,
    safeText: safe?.texts[0] ?? "",
    masked: safe?.masked ?? false,
  }
}
