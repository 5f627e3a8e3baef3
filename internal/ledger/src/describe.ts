import { type Change, OUTCOMES, type OutcomeRecord } from "./types.ts"

/** "3 turns, $0.12", or as much of that as is known. */
export function describeSpending({ turns, cost }: { turns?: number; cost?: number }): string {
  const dollars = cost ? `$${cost.toFixed(cost < 0.01 ? 4 : 2)}` : ""
  return [turns ? `${turns} turn${turns === 1 ? "" : "s"}` : "", dollars].filter(Boolean).join(", ")
}

/** "Goal done (3 turns, $0.12)" */
export function describeOutcome(record: Pick<OutcomeRecord, "kind" | "outcome" | "turns" | "cost">): string {
  const spending = describeSpending(record)
  const kind = record.kind.replace(/^./, (letter) => letter.toUpperCase())
  return `${kind} ${OUTCOMES[record.outcome].words}${spending && ` (${spending})`}`
}

/** "until 18:31", in local time, and with the date if that is not within a day. */
export function describeUntil(until: number | string): string {
  // Rounding up keeps a try that is seconds away from looking overdue.
  const time = Math.ceil(new Date(until).getTime() / 60_000) * 60_000
  return `until ${new Date(time).toLocaleString("sv").slice(time - Date.now() < 86_400_000 ? 11 : 0, 16)}`
}

/** "Waiting for the provider until 18:31" */
export const describeWait = ({ until }: { until: number | string }): string =>
  `Waiting for the provider ${describeUntil(until)}`

/** "3 files, +40 -2" */
export const describeSize = ({ files, added, removed }: Pick<Change, "files" | "added" | "removed">): string =>
  `${files} file${files === 1 ? "" : "s"}, +${added} -${removed}`

/** What a run has changed, and the commands that deal with it. It holds none of the agent's own text. */
export function describeChange({ run, change }: Pick<OutcomeRecord, "run" | "change">): string[] {
  if (!change) return []
  const others = change.others.length > 0 ? `, with more on ${change.others.join(", ")}` : ""
  const commands = ["diff", "keep", "discard"].map((verb) => `perks ${verb} ${run}`)
  return [`Changed ${describeSize(change)}, on the branch ${change.branch}${others}.`, commands.join("   ")]
}

/** The verdict's sentence, which every view puts first. There is none where nothing is to be said of a change. */
export function leadOf({
  verification,
  change,
  code,
}: Pick<OutcomeRecord, "verification" | "change" | "code">): string | undefined {
  return change || code === "no-change" || verification?.verdict !== "unchecked" ? verification?.summary : undefined
}

const brokeOff = ({ outcome, code }: OutcomeRecord): boolean =>
  outcome === "failed" || outcome === "interrupted" || (outcome === "budget" && code === "daily-limit")

/** Whether a run, job or backlog has ended with nothing to answer, so that it only has to be tried again. */
export function needsResume(record: OutcomeRecord): boolean {
  const { kind, code, sessionID, options } = record
  if (kind === "backlog") return brokeOff(record) || record.outcome === "budget"
  // A job's tick that started no run has no options.
  const isRun = (kind === "run" || kind === "job") && Boolean(sessionID ?? options)
  return isRun && brokeOff(record) && code !== "invalid-input" && code !== "session-missing"
}

/** The command with which a person carries on work that needs one. */
export function replyCommandOf(record: OutcomeRecord): string | undefined {
  const { run, id, sessionID, kind, outcome, code } = record
  // The gateway tries a killed delivery again by itself. Only the gateway can post a reply.
  if (kind === "delivery" && outcome === "interrupted") return undefined
  if (kind === "delivery" && outcome === "failed" && id) return `perks gateway replay ${id}`
  if (run && needsResume(record)) return `perks resume ${run}`
  const canReply = run && sessionID && code !== "not-collected" && OUTCOMES[outcome].needsPerson
  return canReply ? `perks reply ${run} "<your answer>"` : undefined
}
