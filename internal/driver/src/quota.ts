import type { TurnError } from "@agent-perks/opencode"
import { askedWaitMs, parseDuration } from "@agent-perks/system"
import type { TaskState } from "./task.ts"

const QUOTA = /quota|rate.?limit|usage.?limit|limit (reached|exceeded)|too many requests/i
/** An account with no credit left, which no wait refills. */
const NO_CREDIT =
  /insufficient[_ ](quota|balance|credits|funds)|exceeded_current_quota_error|check your plan and billing details\. For more information on this error, read the docs|credit balance is too low/i
const MAX_RESUMES = 3
/** The first wait for a provider that does not say when its quota resets. */
const GUESS_MS = 15 * 60_000

/** A retry event has no status code. But the host waits a minute or more only when the provider has told it to. */
export const isQuotaRetry = (message: string, waitMs: number): boolean => QUOTA.test(message) || waitMs >= 60_000

/** Leaves a wait out of the time limit, if the minutes that the user allowed for quotas cover it. */
export function creditQuotaWait(ms: number, { limits, spent }: TaskState<unknown>): boolean {
  if (spent.quotaMs + ms > limits.quotaMinutes * 60_000) return false
  spent.quotaMs += ms
  return true
}

/** How long to wait after this error before resuming, if it is about a quota and the wait is allowed. */
export function quotaWait({ data }: TurnError, task: TaskState<unknown>, now: number): number | undefined {
  const { spent } = task
  if ((data?.statusCode !== 429 && !QUOTA.test(data?.message ?? "")) || spent.quotaResumes >= MAX_RESUMES)
    return undefined
  const said = `${data?.message} ${data?.responseBody}`
  if (NO_CREDIT.test(said)) return undefined
  const inBody = (name: string): number => Number(new RegExp(`"${name}"\\s*:\\s*"?([\\d.]+)`).exec(said)?.[1]) * 1000
  const inWords = /(?:try again|retry|resets?) (?:in|after) ((?:[\d.]+(?:ms|[hms]))+)\b/i.exec(said)?.[1] ?? ""
  const asked =
    askedWaitMs(Object.entries(data?.responseHeaders ?? {}), now) ||
    inBody("resets_in_seconds") ||
    inBody("resets_at") - now ||
    inBody("retryDelay") ||
    (parseDuration(inWords) ?? 0)
  // "Payment required" is worth a wait only if the provider says when its quota is renewed.
  if (data?.statusCode === 402 && !(asked > 0)) return undefined
  const ms = asked > 0 ? asked : GUESS_MS * 2 ** spent.quotaResumes
  if (!creditQuotaWait(ms, task)) return undefined
  spent.quotaResumes++
  return ms
}
