import { afterEach, expect, setSystemTime, test } from "bun:test"
import { systemClock } from "./clock.ts"
import { SessionController } from "./controller.ts"
import { nothingSpent } from "./limits.ts"

const HOUR = 3_600_000
afterEach(() => setSystemTime())

test.each([-8 * HOUR, 8 * HOUR])("a clock that is stepped by %d ms neither ends a task nor uses its time", (step) => {
  const limits = { maxMinutes: 60, cooldownMs: 0, quotaMinutes: 0 }
  const task = { name: "task", limits, spent: nothingSpent(), history: [] }
  const clock = { ...systemClock, after: () => () => {} }
  const controller = new SessionController(task, { policy: {}, run: { unattended: false }, registry: {}, clock }, true)
  setSystemTime(Date.now() + step)
  controller.feed({ type: "limits" })
  // A provider names the time of its retry by the calendar.
  const status = { type: "retry", next: Date.now() + 1000, message: "Overloaded" }
  controller.feed({ type: "event", event: { type: "session.status", properties: { status } } })
  expect(controller.signal.aborted).toBe(false)
  expect(task.spent.ms).toBeWithin(0, HOUR)
})
