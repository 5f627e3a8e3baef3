// A goal in a person's own session waits for a quota only if they have allowed it. An unattended run does its own waiting.

import { type Trouble, type TurnError, troubleOf } from "@agent-perks/opencode"
import type { TaskState } from "./task.ts"

const MAX_RESUMES = 3
/** The first wait for a provider that does not say when its quota resets. */
const GUESS_MS = 15 * 60_000

const isLimit = (trouble?: Trouble): trouble is Trouble => trouble?.kind === "quota" || trouble?.kind === "rate-limit"

/** A retry event has no status code. But the host waits a minute or more only when the provider has told it to. */
export const isQuotaRetry = (message: string, waitMs: number): boolean =>
  waitMs >= 60_000 || isLimit(troubleOf({ name: "APIError", data: { message } }, 0))

/** Leaves a wait out of the time limit, if the minutes that the user allowed for quotas cover it. */
export function creditQuotaWait(ms: number, { limits, spent }: TaskState<unknown>): boolean {
  if (spent.quotaMs + ms > limits.quotaMinutes * 60_000) return false
  spent.quotaMs += ms
  return true
}

/** How long to wait after this error before resuming, if it is about a quota and the wait is allowed. */
export function quotaWait(error: TurnError, task: TaskState<unknown>, now: number): number | undefined {
  const { spent } = task
  const trouble = troubleOf(error, now)
  if (!isLimit(trouble) || spent.quotaResumes >= MAX_RESUMES) return undefined
  const ms = trouble.waitMs ?? GUESS_MS * 2 ** spent.quotaResumes
  if (!creditQuotaWait(ms, task)) return undefined
  spent.quotaResumes++
  return ms
}
