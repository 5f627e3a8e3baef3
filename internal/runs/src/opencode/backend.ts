// The backend that we ship: a private OpenCode, from its start to its end.

import { setTimeout as sleep } from "node:timers/promises"
import { endLeftovers, moveSession } from "@agent-perks/opencode/sessions"
import { messageOf, untilAborted, withDeadline } from "@agent-perks/system"
import type { Agent, AgentReport, Assignment, Backend } from "../backend.ts"
import { failAs, RunError, verdictOf } from "../errors.ts"
import type { Verdict } from "../types.ts"
import { loadAndVerify, type RunHost, startRunHost } from "./host.ts"
import { RunMonitor } from "./monitor.ts"
import { preparePrompt } from "./prompt.ts"

/** How long a host is given for each step of tidying up, before it is killed. */
const GRACE_MS = 5000

/** Sends the prompt, and waits until it, or the goal or loop that it starts, has really ended. */
async function promptToEnd(host: RunHost, monitor: RunMonitor, assignment: Assignment): Promise<Verdict> {
  const { sessionID, send } = await preparePrompt(host, assignment).catch(failAs("invalid-input"))
  monitor.sessionID = sessionID
  assignment.onProgress({ type: "session", text: sessionID })
  const sent = await send().catch(messageOf)
  const refusal = typeof sent === "string" ? sent : undefined
  const answer = typeof sent === "string" ? undefined : sent.commandAnswer
  if (answer?.failed) return { outcome: "failed", code: "invalid-input", reason: answer.text, turns: 0 }
  if (answer) return { outcome: "done", reason: answer.text, turns: 0 }
  if (refusal) await host.abort(sessionID)

  const { record, halt, refusals } = await host.settle({ sessionID })
  for (const refused of refusals) monitor.denied.add(refused)
  // A provider's own error says more than that the retries led nowhere.
  if (halt?.outcome === "stalled" && monitor.retrying)
    return { outcome: "failed", code: "provider-error", reason: `${monitor.retrying} (${halt.reason})` }
  if (halt) return { ...halt, turns: record?.turns }
  if (record && !refusal) return record
  if (monitor.error) return { outcome: "failed", code: "provider-error", reason: monitor.error }
  if (refusal || monitor.spent.calls === 0)
    return { outcome: "failed", reason: refusal ?? "The model was never called." }
  if (!monitor.hasActed) return { outcome: "failed", code: "empty-reply", reason: "The model's reply was empty." }
  if (monitor.denied.size > 0)
    return { outcome: "denied", reason: `Nobody could approve: ${[...monitor.denied].join("; ")}` }
  return { outcome: "done", code: "answered", reason: "The agent answered." }
}

/** Gives the host the fallbacks that it can use, and passes on what it has to say of its provider from then on. */
async function outlastProvider(host: RunHost, monitor: RunMonitor, { outage, onOutage }: Assignment): Promise<void> {
  const known = outage.fallbacks.length > 0 ? await host.models() : []
  for (const model of outage.fallbacks.filter((name) => !known.includes(name)))
    onOutage({
      warning: `runs.fallback_models lists ${model}, which OpenCode does not know or has no login for. It is left out.`,
    })
  await host.outlast({ ...outage, fallbacks: outage.fallbacks.filter((name) => known.includes(name)) })
  async function listen(): Promise<never> {
    for (;;) {
      const news = await host.news(null)
      if ("wait" in news) monitor.isWaiting = news.wait !== null
      onOutage(news)
    }
  }
  listen().catch(() => {})
}

async function describeFailure(error: unknown, host: RunHost | undefined): Promise<Verdict> {
  // A broken connection is noticed before the host's exit, whose message says more.
  const exit = host && (await Promise.race([host.exited.catch(messageOf), sleep(300)]))
  return verdictOf(exit ? new RunError("host-failed", exit) : error, "host-failed")
}

function start(assignment: Assignment): Agent {
  const { signal, onProgress, onUnpriced } = assignment
  let host: RunHost | undefined
  const warn = (text: string): void => onProgress({ type: "warning", text })
  const monitor = new RunMonitor({
    ...assignment,
    allow: assignment.request.allow,
    onModel: (model) =>
      void briefly((running) => running.unpricedModels()).then((free) => free?.includes(model) && onUnpriced(model)),
  })

  /** Calls a host that may hang or have exited. */
  async function briefly<Result>(call: (running: RunHost) => Promise<Result>): Promise<Result | undefined> {
    if (!host?.loaded) return undefined
    return withDeadline(Promise.race([call(host), host.exited]), GRACE_MS, "").catch(() => undefined)
  }

  async function converse(running: RunHost): Promise<Verdict> {
    for (const warning of await loadAndVerify(running, (event) => monitor.onEvent(running, event))) warn(warning)
    await outlastProvider(running, monitor, assignment)
    signal.throwIfAborted()
    return promptToEnd(running, monitor, assignment)
  }

  async function reachVerdict(): Promise<Verdict> {
    host = await startRunHost(assignment, signal)
    return untilAborted(Promise.race([converse(host), host.exited]), signal)
  }

  /** Lets a goal or loop record its stop, and asks the guards what they know. */
  async function report({ outcome, code, reason, turns }: Verdict): Promise<AgentReport> {
    const { sessionID, reply, spent, denied, wanted } = monitor
    const settled = sessionID
      ? await briefly((running) => running.abort(sessionID).then(() => running.settle({ sessionID })))
      : undefined
    const secrets = await briefly((running) => running.secrets({ sessionID }))
    for (const { level, message } of (await briefly((running) => running.status(null)))?.problems ?? [])
      if (level === "warn") warn(message)
    return {
      outcome,
      code,
      reason,
      sessionID,
      spent,
      secrets,
      turns: turns ?? settled?.record?.turns,
      text: reply.text || (settled?.record?.handoff ?? ""),
      ownText: reply.ownText,
      models: [...monitor.answeredBy],
      denied: [...denied],
      wanted: [...wanted],
    }
  }

  return {
    ended: reachVerdict()
      .catch((error) => signal.reason ?? describeFailure(error, host))
      .then(report),
    async stop() {
      await briefly((running) => running.dispose())
      await host?.stop()
    },
  }
}

export const backend: Backend = { start, moveSession, endLeftovers }
