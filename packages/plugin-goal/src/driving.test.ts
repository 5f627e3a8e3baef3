import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { serve, summary, waitFor } from "@agent-perks/testkit"
import { bash, DONE, fresh, startGoals } from "./goal.fixture.ts"

setDefaultTimeout(120_000)

const opencode = await startGoals("alone", { config: { permission: { bash: { "*": "allow", "rm *": "ask" } } } })
afterAll(() => opencode.dispose())
const { pursue, calls, stopped } = opencode
const ask = (sessionID, args) => opencode.ask(sessionID, "goal", args)
const abort = ({ sessionID }) => opencode.abort(sessionID).then(() => "too late")
/** A context that is compacted, and that still fits in the request for the summary. */
const FULL = opencode.line === 1 ? 990_000 : 950_000
/** A goal that has had its first turn and will not be continued for a long while. */
const cooling = async (name = "Work") => (await opencode.command("goal", `${name} --cooldown-ms 600000`, [])).sessionID

describe("continuations", () => {
  test("keep the agent, model and variant, and are marked as ours", async () => {
    const { sessionID } = await pursue("Plan it", [fresh(), DONE], { agent: "plan", model: "mock/m2", variant: "high" })
    const messages = await opencode.messages(sessionID)
    expect(messages.filter(({ info }) => info.role === "assistant")).toMatchObject(
      Array(2).fill({ info: { agent: "plan", modelID: "m2", variant: "high" } }),
    )
    expect(await opencode.session(sessionID)).toMatchObject({ agent: "plan", model: { id: "m2", variant: "high" } })
    const ours = messages.filter(({ parts }) => parts[0]?.metadata?.perksStatus)
    expect(ours.map(({ parts }) => parts.map(({ metadata }) => metadata.perksAuthor))).toEqual([["perks", "perks"]])
  })

  test("warn near a limit, and ask for a handoff at 80%", async () => {
    const { requests, handoff } = await pursue("Work --max-tokens 1000", [
      fresh({ usage: { input: 600 } }),
      fresh({ usage: { input: 700 } }),
      "Left: tests",
    ])
    expect(requests[1].last).toContain("Warning: 70%")
    expect(requests[2].last).toContain("Wrap up now")
    expect(handoff).toBe("Left: tests")
  })

  test("ask for the handoff in the middle of a turn too", async () => {
    const { requests, outcome } = await pursue("Work --max-tokens 1000", [
      bash("true", { usage: { input: 750 } }),
      "Left: all",
    ])
    expect(requests.map(({ last }) => last.startsWith("Wrap up now"))).toEqual([false, true])
    expect(outcome).toBe("budget")
  })

  test("let a person's message go first, then carry on", async () => {
    const note = ({ sessionID }) => ask(sessionID, "edit --cooldown-ms 0").then(() => "Noted")
    const { sessionID } = await opencode.command("goal", "Work --cooldown-ms 600000", [fresh(), note, DONE])
    await opencode.prompt("Use tabs", undefined, { sessionID })
    expect(await stopped(sessionID)).toMatchObject({ outcome: "done", turns: 3 })
    expect(calls(sessionID).map(({ last }) => last.slice(0, 8))).toEqual(["/goal Wo", "Use tabs", "Goal: co"])
  })

  test("go to no other session, and to no subagent, whose cost counts", async () => {
    const task = { tool: "task", args: { description: "Look", prompt: "Look", subagent_type: "general" } }
    const goal = await pursue("Work", [task, DONE, fresh(), DONE])
    expect(goal).toMatchObject({ outcome: "done", turns: 2, tokens: 800 })
    const [child] = await opencode.children(goal.sessionID)
    expect(calls(child.id).map(({ system }) => system.includes("<goal_objective>"))).toEqual([false])
    expect(await ask(child.id, "Work")).toContain("subagent")
  })

  test("survive a compaction", async () => {
    const script = [
      fresh({ text: "Half is done" }),
      bash("true", { usage: { input: FULL } }),
      summary("A summary\n[goal:complete]"),
      bash("echo more"),
      fresh(),
      DONE,
    ]
    const { requests, outcome } = await pursue("Work --max-tokens 9m", script)
    expect(requests[2].raw).toContain("A goal is being worked on")
    expect(requests[3].last).toContain("Half is done")
    expect(requests[3].system).toBe(requests[0].system)
    expect(requests[4].messages.slice(0, -2)).toEqual(requests[3].messages)
    expect([outcome, requests.length]).toEqual(["done", 6])
  })
})

describe("it stops", () => {
  test("on Esc, silently, until it is resumed", async () => {
    const { sessionID, outcome } = await pursue("Work", [abort])
    expect(outcome).toBe("paused")
    expect(await opencode.alertsOf(sessionID)).toEqual([])
    expect(calls(sessionID)).toHaveLength(1)
    await opencode.command("goal", "resume", [DONE], { sessionID })
    expect(await stopped(sessionID, 2)).toMatchObject({ outcome: "done", turns: 1, tokens: 200 })
  })

  // OpenCode 2 interrupts only a session that is working, and sends no event otherwise.
  test("when the user refuses a permission", async () => {
    const goal = pursue("Work", [bash("rm sum.js")])
    await opencode.reply(await opencode.event("permission.asked"), "reject", "")
    expect(await goal).toMatchObject({ outcome: "paused", requests: { length: 1 } })
  })

  test("after a provider's error, with one alert", async () => {
    const goal = await pursue("Work", [{ error: { status: 400, message: "Usage limit reached" } }])
    expect(goal).toMatchObject({ outcome: "failed", reason: "Usage limit reached" })
    expect(await opencode.alertsOf(goal.sessionID)).toHaveLength(1)
    expect(calls(goal.sessionID)).toHaveLength(1)
  })

  test("when blocked, and the alert holds the question", async () => {
    const goal = await pursue("Deploy", ["I tried.\n\nMay I use the production key?\n[goal:blocked]"])
    expect((await opencode.alertsOf(goal.sessionID)).map(({ body }) => body)).toEqual([
      "Goal blocked (1 turn, $0.0003)\nDeploy\nMay I use the production key?",
    ])
  })

  test("when blocked on a choice, and the alert holds the options too", async () => {
    const question = "There are two ways:\n\n1. Drop the column\n\n2. Keep it\n\nWhich one?"
    const goal = await pursue("Migrate", [`I tried.\n\n${question}\n[goal:blocked]`])
    const [{ body }] = await opencode.alertsOf(goal.sessionID)
    expect(body).toEndWith("\nMigrate\nThere are two ways:\n1. Drop the column\n2. Keep it\nWhich one?")
  })

  test("a turn in which one tool call fails for ever", async () => {
    const goal = await pursue("Work", Array(30).fill({ tool: "read", args: { filePath: "absent" } }))
    expect(goal).toMatchObject({ outcome: "stalled", requests: { length: 10 } })
  })

  test("a turn that compacts and starts again for ever", async () => {
    const round = [bash("true", { usage: { input: FULL } }), summary("A summary")]
    expect(await pursue("Work --max-tokens 9m", Array(9).fill(round).flat())).toMatchObject({
      outcome: "stalled",
      requests: { length: 8 },
    })
  })

  test("but not when the same turn keeps changing files", async () => {
    const script = [1, 2, 3, 4].flatMap(() => [bash("echo more >> notes"), "Added"])
    expect((await pursue("Work", [...script, DONE])).outcome).toBe("done")
  })

  test("at the time limit while its check hangs, which is then ended, and named with its output", async () => {
    const check = "echo Watching, CI=$CI; echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600"
    const { sessionID } = await opencode.command("goal", `Work --check "${check}"`, [DONE])
    await waitFor(() => existsSync(opencode.path("pid")))
    await ask(sessionID, "edit --max-minutes 0.02")
    expect(await stopped(sessionID)).toMatchObject({
      outcome: "budget",
      reason: expect.stringContaining(`\`${check}\` had not ended`),
      check: { passed: false, output: "Watching, CI=true" },
    })
    await waitFor(() => Bun.spawnSync(["ps", "-p", opencode.read("pid").trim()]).exitCode !== 0)
  })
})

describe("waiting", () => {
  test("costs no turn, and each wait in a row is twice as long", async () => {
    const goal = await pursue("Work --max-turns 0", ["[goal:wait 1s]", DONE])
    expect(goal.outcome).toBe("done")
    expect(goal.requests[1].last).toContain("The wait is over")

    const { sessionID } = await opencode.command("goal", "Work", ["[goal:wait 1s]", "[goal:wait 1s]"])
    await waitFor(async () => calls(sessionID).length === 2 && (await ask(sessionID, "status")).includes("waiting 2 s"))
    await ask(sessionID, "clear")
  })

  test("for a quota is opt-in, and happens three times at most", async () => {
    const refusal = { error: { status: 402, message: "Quota exceeded", headers: { "retry-after": "0.1" } } }
    expect((await pursue("Work --quota-wait-minutes 1", [refusal, DONE])).outcome).toBe("done")
    expect(await pursue("Work --quota-wait-minutes 1", Array(9).fill(refusal))).toMatchObject({
      outcome: "failed",
      requests: { length: 4 },
    })
  })
})

test("a wait that the host makes for a quota is taken off the clock, if the user allows it", async () => {
  const sessionID = await opencode.newSession()
  const script = [{ error: { status: 429, headers: { "retry-after": "3600" } } }]
  const turn = opencode.command("goal", "Work --max-minutes 5 --quota-wait-minutes 90", script, { sessionID })
  await waitFor(() =>
    opencode.events.some(
      ({ properties }) => properties?.sessionID === sessionID && properties.status?.type === "retry",
    ),
  )
  expect(await ask(sessionID, "status")).toStartWith("Goal active")
  await ask(sessionID, "clear")
  expect((await turn).requests).toHaveLength(1)
})

// OpenCode 1 does not report what a title cost.
test.if(opencode.line === 2)("a title's cost counts against the limit", async () => {
  const free = opencode.model.title
  opencode.model.title = { text: "Costly", usage: { input: 500_000, output: 0 } }
  const titled = ({ sessionID }) =>
    waitFor(async () => (await opencode.session(sessionID)).title === "Costly").then(() => bash("true"))
  const goal = await pursue("Work --max-cost 0.4", [titled]).finally(() =>
    Object.assign(opencode.model, { title: free }),
  )
  expect(goal).toMatchObject({ outcome: "budget", cost: 0.5003, tokens: 500_200, requests: { length: 1 } })
})

describe("commands", () => {
  test("answer while a tool is running, with no further model call", async () => {
    const sessionID = await opencode.newSession()
    const script = [bash("touch running; until test -e answered; do sleep 0.05; done"), DONE]
    const turn = opencode.command("goal", "Work", script, { sessionID })
    await waitFor(() => existsSync(opencode.path("running")))
    expect(await ask(sessionID, "status")).toStartWith("Goal active")
    opencode.write({ answered: "" })
    await turn
    expect((await stopped(sessionID)).outcome).toBe("done")
    expect(calls(sessionID)).toHaveLength(2)
  })

  test("show, edit, pause and clear with no model call", async () => {
    const sessionID = await cooling("clear the cache")
    expect(await ask(sessionID, "status")).toMatch(
      /^Goal active: clear the cache\nUsed: 0 of 10 continuations, .* 200 of 200000 context tokens/,
    )
    expect(await ask(sessionID, "Another")).toContain("already running")
    expect(await ask(sessionID, "edit Empty it --check true")).toStartWith("Goal active: Empty it\nCheck: true")
    expect(await ask(sessionID, "pause")).toContain("paused")
    expect(await ask(sessionID, "")).toStartWith("Goal paused: Empty it")
    expect(await ask(sessionID, "clear")).toBe("Goal cleared.")
    expect(await ask(sessionID, "status")).toStartWith("No goal")
    expect(await ask(sessionID, "history")).toMatch(
      /started: clear the cache\n.*edited: Empty it\n.*paused.*\n.*cancelled/,
    )
    expect(await ask(sessionID, "resume")).toContain("no goal to resume")
    expect(await ask(sessionID, "stauts")).toContain("/goal status?")
    expect(await ask(sessionID, "Work --max-turn 3")).toContain("--max-turns")
    expect(calls(sessionID)).toHaveLength(1)
  })

  test("resume gives a goal that used up a limit a new allowance", async () => {
    const { sessionID } = await pursue("Work --max-turns 0")
    await opencode.command("goal", "resume --max-turns 1", [], { sessionID })
    expect(await stopped(sessionID, 2)).toMatchObject({ outcome: "budget", turns: 2 })
  })
})

test("a second OpenCode leaves a goal to its owner, and recovers it paused once that is killed", async () => {
  const sessionID = await cooling()
  const second = await serve(opencode)
  const askSecond = async (args) => (await second.command("goal", args, undefined, { sessionID })).answer
  expect(await askSecond("status")).toStartWith("Goal active")
  expect(await askSecond("resume")).toContain("Another OpenCode")
  expect(await askSecond("Other work")).toContain("Another OpenCode")

  await opencode.server.kill()
  expect(await askSecond("status")).toStartWith("Goal paused (interrupted)")
  expect(JSON.parse(opencode.read("~/.tfcode/goal-plugin/state.json")).runs.at(-1)).toMatchObject({
    sessionID,
    status: "paused",
  })
  expect(calls(sessionID)).toHaveLength(1)
  await second.command("goal", "resume", [DONE], { sessionID })
  await waitFor(() => opencode.records(sessionID).length === 2)
  expect(opencode.records(sessionID)).toMatchObject([
    { outcome: "interrupted", turns: 1 },
    { outcome: "done", turns: 1 },
  ])
})

// The `run` of OpenCode 2 has no way to send a command.
test.if(opencode.line === 1)("under `opencode run`, the one turn is still checked, recorded and alerted", async () => {
  opencode.model.script(DONE)
  const { stderr } = await opencode.opencode("run", "--command", "goal", "--", "Once", "--check", "true")
  expect(stderr).toContain("perks run")
  expect(opencode.alerts.at(-1).body).toMatch(/^Goal done.*\nOnce/)

  const before = opencode.alerts.length
  expect((await opencode.opencode("run", "--command", "goal", "status")).stdout).toStartWith("No goal")
  expect(opencode.alerts).toHaveLength(before)
})
