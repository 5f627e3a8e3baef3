import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { bash, DONE, fresh, startGoals } from "./goal.fixture.ts"

setDefaultTimeout(120_000)

describe.each(["alone", "hub"])("%s", async (way) => {
  const opencode = await startGoals(way)
  afterAll(() => opencode.dispose())
  const { pursue } = opencode
  const outcomes = async (id) => (await opencode.alertsOf(id)).map(({ outcome }) => outcome)

  test("a check refuses a false claim, and the goal then finishes with proof", async () => {
    const script = [DONE, bash("echo 'export const sum = (a, b) => a + b' > sum.js"), DONE]
    const goal = await pursue(`Fix sum --check "'${process.execPath}' test"`, script)
    expect(goal).toMatchObject({
      kind: "goal",
      name: "Fix sum",
      outcome: "done",
      turns: 2,
      tokens: 600,
      cost: 0.0009,
      handoff: DONE,
    })
    expect(goal.reason).toMatch(/test` passed.*1 pass/s)
    expect(goal.requests).toHaveLength(3)
    expect(goal.requests[1].last).toMatch(/check failed.*Received: -1/s)
    expect(goal.requests[0].system).toContain("<goal_objective>\nFix sum\n</goal_objective>")
    expect(new Set(goal.requests.map(({ system }) => system)).size).toBe(1)
    expect(await outcomes(goal.sessionID)).toEqual(["done"])
    const after = await opencode.prompt("Thanks", ["Welcome"], { sessionID: goal.sessionID })
    expect(after.requests[0].system).not.toContain("goal_objective")
  })

  const sized = (input) => fresh({ usage: { input } })
  const tools = (count) => Array.from({ length: count }, (_, index) => bash(`echo ${index}`))
  // The limit is set once the call is under way, because a loaded machine may take any time to get there.
  async function hang({ sessionID }) {
    const began = (await opencode.session(sessionID)).time.created
    await opencode.ask(sessionID, "goal", `edit --max-minutes ${((Date.now() - began + 500) / 60_000).toFixed(4)}`)
    return { delayMs: 60_000 }
  }
  test.each([
    ["--max-turns 3", [], 4, "budget", "3 continuations"],
    ["--max-tokens 1000", [sized(500), sized(500), sized(700), sized(800)], 4, "budget", "wrapped up near"],
    ["--max-tokens 1000", [sized(900)], 1, "budget", "reached the limit of 1000"],
    [
      "--max-tokens 1000",
      [bash("true"), bash("echo", { usage: { input: 950 } })],
      2,
      "budget",
      "reached the limit of 1000",
    ],
    ["--max-cost 0.0009", tools(9), 3, "budget", "cost limit"],
    ["--max-minutes 1", [hang], 1, "budget", "time limit"],
    ["--max-minutes 5", [{ error: { status: 429, headers: { "retry-after": "3600" } } }], 1, "budget", "next try"],
    [
      "--no-progress-turns 3",
      [fresh(), ...[1, 2, 3].map(() => fresh({ usage: { output: 49 } }))],
      4,
      "stalled",
      "fewer than 50",
    ],
    [
      "--no-progress-turns 2",
      [1, 2, 3].flatMap(() => [bash("echo same"), fresh({ usage: { output: 9000 } })]),
      6,
      "stalled",
      "repeated",
    ],
  ])("%s stops after exactly the allowed calls (%#), with one alert", async (flags, script, calls, outcome, reason) => {
    const goal = await pursue(`Work ${flags}`, script)
    expect(goal).toMatchObject({ outcome, reason: expect.stringContaining(reason) })
    expect(await outcomes(goal.sessionID)).toEqual([outcome])
    expect(opencode.calls(goal.sessionID)).toHaveLength(calls)
  })
})
