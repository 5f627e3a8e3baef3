// From the prompt to the end of the private host.

import { setTimeout as sleep } from "node:timers/promises"
import { claimSession, markAnswered } from "@agent-perks/ledger"
import { messageOf, withDeadline } from "@agent-perks/system"
import { type Account, attempt } from "./account.ts"
import { failAs, RunError } from "./errors.ts"
import type { RunHost } from "./host.ts"
import type { RunMonitor } from "./monitor.ts"
import { preparePrompt } from "./prompt.ts"
import type { RunRequest, RunResult, Verdict } from "./types.ts"

/** How long a host is given for each step of tidying up, before it is killed. */
const GRACE_MS = 5000

/** Two runs in one session would take each other's replies for their own. */
export function claimOrRefuse({ ledger, id }: Account, sessionID: string): void {
  const holder = claimSession(ledger, id, sessionID)
  if (holder)
    throw new RunError(
      "session-busy",
      `The run ${holder} is working in that session. Wait for it, or: perks stop ${holder}`,
    )
}

/** Sends the prompt, and waits until it, or the goal or loop that it starts, has really ended. */
export async function promptToEnd(
  host: RunHost,
  monitor: RunMonitor,
  options: RunRequest,
  account: Account,
): Promise<Verdict> {
  const { sessionID, send } = await preparePrompt(host, options).catch(failAs("invalid-input"))
  claimOrRefuse(account, sessionID)
  monitor.sessionID = sessionID
  monitor.report("session", sessionID)
  const sent = await send().catch(messageOf)
  const refusal = typeof sent === "string" ? sent : undefined
  const answer = typeof sent === "string" ? undefined : sent.commandAnswer
  if (answer?.failed) return { outcome: "failed", code: "invalid-input", reason: answer.text, turns: 0 }
  if (answer) return { outcome: "done", reason: answer.text, turns: 0 }
  if (refusal) await host.abort(sessionID)
  else if (options.starter.kind === "run") attempt(() => markAnswered(account.ledger, sessionID))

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

export async function describeFailure(error: unknown, host: RunHost | undefined): Promise<Verdict> {
  // A broken connection is noticed before the host's exit, whose message says more.
  const exit = host && (await Promise.race([host.exited.catch(messageOf), sleep(300)]))
  const code = error instanceof RunError && !exit ? error.code : "host-failed"
  return { outcome: "failed", code, reason: exit || messageOf(error) }
}

export type Reply = Pick<RunResult, "reason" | "text" | "safeText" | "masked"> & { turns?: number; warnings: string[] }

/** Lets a goal or loop record its stop, has the last reply and the reason masked, and ends the host. */
export async function shutDown(host: RunHost, { sessionID, reply }: RunMonitor, reason: string): Promise<Reply> {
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
