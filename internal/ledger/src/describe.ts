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

/** "3 files, +40 -2" */
export const describeSize = ({ files, added, removed }: Change): string =>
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

/** The command with which a person answers work that needs one. */
export function replyCommandOf({ run, sessionID, kind, outcome, code }: OutcomeRecord): string | undefined {
  // The gateway tries a killed delivery again by itself.
  if (kind === "delivery" && outcome === "interrupted") return undefined
  const canReply = run && sessionID && code !== "not-collected" && OUTCOMES[outcome].needsPerson
  return canReply ? `perks reply ${run} "<your answer>"` : undefined
}
