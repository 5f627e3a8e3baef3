import { expect, test } from "bun:test"
import * as fc from "fast-check"
import { nothingSpent } from "./limits.ts"
import { Machine } from "./machine.ts"

const TOKENS = { input: 10, output: 10, reasoning: 0, cache: { read: 0, write: 0 } }
const GO_ON = { prompt: "Go on", status: "continuing" }
const MINUTE = 60_000
const event = (type, properties = {}) => ({ type: "event", event: { type, properties } })
const BUSY = event("session.status", { status: { type: "busy" } })
const IDLE = event("session.idle")
const spend = (cost) => event("message.part.updated", { part: { type: "step-finish", tokens: TOKENS, cost } })
const finish = (more) => event("message.updated", { info: { role: "assistant", finish: "stop", ...more } })
const failWith = (error) => event("session.error", { error })

/** A machine at time 0, whose first prompt is on its way. `feed` and `waitUntil` return the actions that came of them. */
function start(limits = {}, run = { unattended: false }, outage = undefined) {
  const task = {
    name: "task",
    limits: { maxMinutes: 10, cooldownMs: 1500, quotaMinutes: 0, ...limits },
    spent: nothingSpent(),
    history: [],
  }
  const machine = new Machine(
    task,
    { system: ({ name }) => name, reminder: () => "Reminder" },
    { run, busy: false, now: 0, outage },
  )
  const self = {
    task,
    machine,
    now: 0,
    feed: (...inputs) => inputs.flatMap((input) => machine.step(input, self.now)),
    turn: (cost = 0) => self.feed(BUSY, spend(cost), finish(), IDLE),
    decide: (next = GO_ON) => self.feed({ type: "decision", next }),
    waitUntil(time) {
      const actions = []
      while (machine.wakeAt <= time) {
        self.now = Math.max(self.now, machine.wakeAt)
        actions.push(...self.feed({ type: "timer" }).map((action) => ({ ...action, at: self.now })))
      }
      self.now = time
      return actions
    },
    /** The prompts and stops until a time. */
    until: (time) => self.waitUntil(time).filter(({ type }) => type !== "save"),
  }
  self.feed({ type: "limits" })
  return self
}

test("each finished turn gets one decision, and one prompt after the cooldown", () => {
  const { machine, turn, decide, until } = start()
  expect([turn(), machine.phase]).toMatchObject([[{ type: "decide" }], "idle"])
  decide()
  expect(until(MINUTE)).toMatchObject([{ type: "send", at: 1500, prompt: { prompt: "Go on" } }])
  expect(machine.phase).toBe("prompted")
})

test.each([0, 51, 1400])("a second idle event %d ms after a turn is ignored", (ms) => {
  const { turn, decide, until, feed } = start()
  turn()
  decide()
  until(ms)
  expect([...feed(IDLE), ...until(MINUTE)]).toMatchObject([{ type: "send", at: 1500 }])
})

test.each([GO_ON, { outcome: "done", reason: "" }])("a background subagent is waited for after %j", (next) => {
  const { turn, decide, until, feed } = start()
  feed({ type: "subagent", sessionID: "child", busy: true })
  expect(turn()).toMatchObject([{ turn: { leftWorkRunning: true } }])
  expect([...decide(next), ...until(25_000)].filter(({ type }) => type !== "save")).toEqual([])
  feed({ type: "subagent", sessionID: "child", busy: false })
  expect(until(MINUTE)).toMatchObject([{ type: "send", at: 26_000 }])
})

test("a limit that names its reset in the body is waited for, and an empty account is not", () => {
  const limited = (error) => failWith({ data: { statusCode: 429, responseBody: JSON.stringify({ error }) } })
  const waiting = start({ quotaMinutes: 600 })
  waiting.feed(BUSY, limited({ type: "usage_limit_reached", resets_in_seconds: 231 * 60 }), IDLE)
  expect(waiting.until(232 * MINUTE)).toMatchObject([{ type: "send", at: 231 * MINUTE }])
  expect(start({ quotaMinutes: 600 }).feed(BUSY, limited({ code: "insufficient_quota" }), IDLE)).toMatchObject([
    { stop: { outcome: "failed" } },
  ])
})

test("in a run, a turn that the provider has broken off goes on, and the wait costs no time and no turn", () => {
  let waitedMs = 0
  const outage = { waitedMs: () => waitedMs, goesOn: (_, { data }) => data.statusCode === 503 }
  const { feed, until, task, machine } = start({}, { unattended: true }, outage)
  feed(BUSY)
  for (let minute = 1; minute <= 60; minute++) {
    waitedMs += MINUTE
    expect([...until(minute * MINUTE), ...feed({ type: "request", isRetry: true })]).toEqual([])
  }
  feed(failWith({ data: { statusCode: 503 } }), IDLE)
  expect(until(61 * MINUTE)).toMatchObject([{ type: "send", prompt: { prompt: "Reminder" } }])
  expect(task.spent).toMatchObject({ turns: 0, prompts: 0, quotaMs: 60 * MINUTE })
  expect(until(69 * MINUTE)).toEqual([])
  expect(until(71 * MINUTE)).toMatchObject([{ stop: { outcome: "budget" } }])
  expect(machine.phase).toBe("stopped")
})

test("a rate limit is waited for within the allowed minutes, which its repeated idle event does not interrupt", () => {
  const { feed, until, task } = start({ quotaMinutes: 60 })
  const limited = failWith({ name: "APIError", data: { statusCode: 429, responseHeaders: { "retry-after": "1800" } } })
  expect(feed(BUSY, limited, IDLE)).toEqual([{ type: "save" }])
  until(2000)
  expect(feed(IDLE)).toEqual([])
  expect(until(31 * MINUTE)).toMatchObject([{ type: "send", at: 30 * MINUTE, prompt: { prompt: "Reminder" } }])
  expect(task.spent.prompts).toBe(0)
})

test.each([
  [{ unattended: false }, { name: "MessageAbortedError" }, "paused"],
  [{ unattended: true }, { name: "MessageAbortedError" }, "interrupted"],
  [{ unattended: false }, { name: "APIError", data: { statusCode: 401 } }, "failed"],
])("in %j, a turn that ends in %j stops the task as %s", (run, error, outcome) => {
  expect(start({}, run).feed(BUSY, failWith(error), IDLE)).toMatchObject([
    { type: "stop", stop: { outcome }, abortTurn: false },
  ])
})

test("a person's message goes first, and our prompt follows a second later if no turn comes of it", () => {
  const { turn, decide, until, feed } = start()
  turn()
  decide()
  until(1400)
  feed({ type: "message", author: "user" })
  expect(until(MINUTE)).toMatchObject([{ type: "send", at: 2400 }])
})

test("a prompt that a person's turn displaced is offered to the next decision", () => {
  const { turn, decide, feed } = start()
  turn()
  decide()
  feed({ type: "message", author: "user" })
  expect(turn()).toMatchObject([{ type: "decide", unsent: GO_ON, turn: { author: "user" } }])
})

test("the time limit aborts a running turn", () => {
  const { feed, until } = start()
  feed(BUSY)
  expect(until(11 * MINUTE)).toMatchObject([
    { type: "stop", at: 10 * MINUTE + 1, abortTurn: true, stop: { outcome: "budget" } },
  ])
})

test("a wait ends in time to wrap up, and the turn after it is the last", () => {
  const { turn, decide, until } = start()
  turn()
  decide({ ...GO_ON, waitMs: 60 * MINUTE })
  expect(until(9 * MINUTE)).toMatchObject([
    { at: 8 * MINUTE + 5, prompt: { prompt: expect.stringContaining("Wrap up now") } },
  ])
  turn()
  expect(decide({ outcome: "stalled", reason: "short" })).toMatchObject([{ stop: { outcome: "budget" } }])
})

test("no request is admitted at the run's cost limit, which has a code of its own", () => {
  const { feed } = start({}, { unattended: true, maxCost: 1 })
  expect(feed(BUSY, spend(0.5), { type: "request" })).toEqual([])
  expect(feed(spend(0.5), { type: "request" })).toMatchObject([{ stop: { outcome: "budget", code: "run-cost-limit" } }])
})

test("a 'done' about a task that has since been edited does not count", () => {
  const { machine, task, turn, decide, until } = start()
  machine.shownToModel = task.name
  turn()
  task.name = "edited"
  decide({ outcome: "done", reason: "" })
  expect(until(MINUTE)).toMatchObject([{ type: "send", prompt: { prompt: "Reminder" } }])
})

test("whatever happens, it prompts only when idle and within its limits, stops once, and stops by its time limit", () => {
  const step = fc.oneof(
    { weight: 6, arbitrary: fc.constantFrom("turn", "decide") },
    { weight: 4, arbitrary: fc.integer({ min: 1, max: 3000 }) },
    {
      weight: 2,
      arbitrary: fc.constantFrom(BUSY, spend(0.1), finish(), { type: "message", author: "user" }, { type: "request" }),
    },
    {
      weight: 1,
      arbitrary: fc.constantFrom(IDLE, 3 * MINUTE, failWith({ name: "APIError", data: { statusCode: 429 } })),
    },
  )
  let promptsSeen = 0
  fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
      const { machine, task, ...run } = start({ maxTurns: 4, maxCost: 2, cooldownMs: 500, quotaMinutes: 20 })
      const actions = []
      let [clock, decisions] = [0, 0]
      const count = (type) => actions.filter((action) => action.type === type).length
      for (const step of [...steps, 60 * MINUTE]) {
        const [phase, sent] = [machine.phase, count("send")]
        if (typeof step === "number") clock += step
        if (typeof step === "number") actions.push(...run.waitUntil(clock))
        else if (step === "turn") actions.push(...run.turn(0.1))
        else if (step !== "decide") actions.push(...run.feed(step))
        else if (count("decide") > decisions && ++decisions) actions.push(...run.decide())
        if (count("send") > sent) expect([phase, count("send") - sent, task.spent.cost < 2]).toEqual(["idle", 1, true])
        expect(count("decide") - decisions).toBeLessThanOrEqual(1)
      }
      promptsSeen += count("send")
      expect([count("stop"), actions.at(-1).type]).toEqual([1, "stop"])
      expect(count("send")).toBeLessThanOrEqual(task.spent.turns)
      expect(task.spent.prompts).toBeLessThanOrEqual(4)
      expect(task.spent.ms - task.spent.quotaMs).toBeLessThanOrEqual(10 * MINUTE + 1)
    }),
    { seed: 1, numRuns: 500 },
  )
  expect(promptsSeen).toBeGreaterThan(100)
})
