import type { Limits, Spent } from "./limits.ts"
import type { HostError } from "./turn.ts"

const QUOTA = /quota|rate.?limit|usage.?limit|limit (reached|exceeded)|too many requests/i
const MAX_RESUMES = 3
/** For a provider that does not say when its quota resets. */
const GUESS_MS = 15 * 60_000

/** A retry comes with no status code. Only a provider's own word makes the host wait as long as a minute. */
export const isQuotaRetry = (message: string, waitMs: number): boolean => QUOTA.test(message) || waitMs >= 60_000

/** Takes a wait off the clock, if the minutes that the user allowed for quotas cover it. */
export function excuseWait(ms: number, limits: Limits, spent: Spent): boolean {
  if (spent.quotaMs + ms > limits.quotaMinutes * 60_000) return false
  spent.quotaMs += ms
  return true
}

/** How long to wait after this error before resuming, if it is about a quota and the wait is allowed. */
export function quotaWait({ data }: HostError, limits: Limits, spent: Spent): number | undefined {
  if ((data?.statusCode !== 429 && !QUOTA.test(data?.message ?? "")) || spent.quotaResumes >= MAX_RESUMES)
    return undefined
  const after = data?.responseHeaders?.["retry-after"] ?? ""
  const told = Number(after) * 1000 || Date.parse(after) - Date.now()
  const ms = told > 0 ? told : GUESS_MS * 2 ** spent.quotaResumes
  if (!excuseWait(ms, limits, spent)) return undefined
  spent.quotaResumes++
  return ms
}
