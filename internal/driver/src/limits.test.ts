import { expect, test } from "bun:test"
import { nothingSpent, readGauges } from "./limits.ts"

test("an unattended run's cap counts from the resume, and a goal's own from its start", () => {
  const limits = { maxMinutes: 15, maxCost: 10, cooldownMs: 0, quotaMinutes: 0 }
  const gauges = readGauges(limits, { ...nothingSpent(), cost: 5 }, { maxCost: 4 }, { at: 0, cost: 4 }, 0)
  expect(gauges.slice(0, 2).map(({ limit, share }) => [limit, share.toFixed(2)])).toEqual([
    ["the cost limit of $10", "0.50"],
    ["the run's cost limit of $4", "0.25"],
  ])
})
