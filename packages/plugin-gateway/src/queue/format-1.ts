// Format 1, in the database and in SQS, had no stage, and kept a copy of the run's result in each delivery's progress.

import type { Ending } from "@agent-perks/runs"
import type { DeliveryProgress } from "../delivery.ts"

export interface OldProgress extends Partial<Ending>, Partial<Record<"failures" | "crashes" | "refusals", number>> {
  reply?: string
  postingSince?: number
  forPullRequest?: Pick<Ending, "change">
}

export function fromFormat1(old: OldProgress): DeliveryProgress {
  const { run, failures = 0, crashes, refusals, reply: text, postingSince, forPullRequest, ...rest } = old
  const { outcome, reason = "", sessionID, cost, masked = false } = rest
  const tries = {
    run,
    failures,
    crashes,
    refusals,
    reason: old.reason,
    imported: outcome && { ...rest, outcome, reason },
  }
  if (text === undefined) return { stage: "run", ...tries }
  // The draft has no screening, so it is held for a person.
  const draft = forPullRequest?.change && { change: forPullRequest.change }
  const reply = { text, masked, outcome: outcome ?? "done", sessionID, cost, draft }
  return { stage: "post", ...tries, reply, postingSince }
}
