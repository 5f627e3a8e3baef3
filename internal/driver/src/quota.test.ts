import { expect, test } from "bun:test"
import { nothingSpent } from "./limits.ts"
import { quotaWait } from "./quota.ts"

const MINUTE = 60_000

test.each([
  [{ message: "Rate limit reached. Please try again in 3h51m0.0s. Need more?" }, 231 * MINUTE],
  [{ message: "Your quota will reset after 2h5m." }, 125 * MINUTE],
  [{ responseHeaders: { "x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "4h" } }, 240 * MINUTE],
  [{ message: "Slow down" }, 15 * MINUTE],
  [{ message: "Insufficient balance. Please recharge." }, undefined],
  [{ responseBody: '{"error":{"type":"exceeded_current_quota_error"}}' }, undefined],
  [{ statusCode: 402, message: "You have no quota" }, undefined],
])("after %j the wait is %p", (data, ms) => {
  const task = { limits: { quotaMinutes: 600 }, spent: nothingSpent() }
  expect(quotaWait({ data: { statusCode: 429, ...data } }, task, Date.now())).toBe(ms)
})
