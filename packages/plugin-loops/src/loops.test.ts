import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { summary, waitFor } from "@agent-perks/testkit"
import { APPROVE, changes, done, next, startLoops } from "./loops.fixture.ts"

setDefaultTimeout(120_000)

const hosts = { alone: await startLoops("alone"), hub: await startLoops("hub") }
afterAll(() => Promise.all(Object.values(hosts).map((host) => host.dispose())))
const bash = (command) => ({ tool: "bash", args: { command } })

test.each(["alone", "hub"])(
  "%s, fix-bug runs its five steps, loops back once, shows each swap and alerts once",
  async (way) => {
    const opencode = hosts[way]
    const script = [
      next(),
      next(),
      next("build"),
      bash("echo 'a + b' > sum.js"),
      next(),
      next(),
      APPROVE,
      done({ summary: "Fixed." }),
      "Report",
    ]
    const { requests, sessionID, ...record } = await opencode.walk("fix-bug sum subtracts", script)
    expect(record).toMatchObject({
      kind: "loop",
      name: "fix-bug",
      outcome: "done",
      reason: "Fixed. The reviewer approved.",
      tokens: 1800,
      handoff: "Report",
    })
    const seen = requests.map(({ last, model, tools }) => [
      /Do the (\w+) step/.exec(last)?.[1],
      model,
      "webfetch" in tools,
      "edit" in tools,
    ])
    expect(seen).toEqual([
      ["read", "m1", false, true],
      ["build", "m1", true, true],
      ["test", "m1", true, true],
      ["build", "m1", true, true],
      [undefined, "m1", true, true],
      ["test", "m1", true, true],
      ["review", "m1", false, false],
      ["report", "m2", true, false],
      [undefined, "m2", true, false],
    ])
    expect(requests[7].system).toStartWith("You are the engineer.")
    expect(requests[1].system).toBe(requests[5].system)
    const review = requests[6]
    expect(review.sessionID).not.toBe(sessionID)
    expect(review.messages).toHaveLength(1)
    expect(review.last).toContain("-a - b\n+a + b")
    expect(Object.keys(review.tools).sort()).toEqual(["glob", "grep", "read"])

    expect(await opencode.ask(sessionID, "loop", "status")).toContain(
      "Path: read → build → test → build → test → review (approved) → report",
    )
    expect((await opencode.alertsOf(sessionID)).map(({ outcome }) => outcome)).toEqual(["done"])
    const [after] = (await opencode.prompt("Thanks", ["Welcome"], { sessionID })).requests
    expect([after.model, "edit" in after.tools, after.system.includes("loop_task")]).toEqual(["m1", true, false])
  },
)

const opencode = hosts.alone
const { walk, calls, stopped } = opencode
const ask = (sessionID, args) => opencode.ask(sessionID, "loop", args)

describe("a step", () => {
  test("brings its skills, compacts, and swaps the model", async () => {
    const { requests, outcome } = await walk("swaps Go", [
      { ...next(), text: "An early remark" },
      summary("A summary"),
      done(),
      "Bye",
    ])
    const [look, compaction, think] = requests
    expect(look.last).toContain("Sweep the floor first.")
    expect(look.tools).toContainKey("loop_next")
    expect(compaction.raw).toContain("Keep the file names.")
    expect([think.model, outcome, requests.length]).toEqual(["m2", "done", 4])
    expect(think.last).toContain("Do the think step")
    expect(think.raw).toContain("A summary")
    expect(think.raw.match(/Do the think step/g)).toHaveLength(1)
  })

  test("is not left until its check passes", async () => {
    const { requests, outcome } = await walk("checked Go", [
      next(),
      done(),
      bash("touch made"),
      next(),
      bash("rm made"),
      next(),
      "Bye",
    ])
    for (const refused of requests.slice(1, 3)) expect(refused.last).toContain("`test -e made` exited with 1")
    expect(requests[4].last).toContain("Do the ship step")
    // The last step broke the check, and the step that has it has used its visits.
    expect(outcome).toBe("needs-you")
  })

  test("that hits its cap needs the user, at no further cost, and can be resumed", async () => {
    const { sessionID, outcome, reason } = await walk("checked Go", Array(9).fill(next()))
    expect([outcome, reason]).toEqual(["needs-you", expect.stringContaining("its 3 visits")])
    expect((await opencode.alertsOf(sessionID)).map(({ outcome }) => outcome)).toEqual(["needs-you"])
    expect(calls(sessionID)).toHaveLength(3)
    await opencode.command("loop", "resume", [next(), done({ blocked: true, summary: "No idea" })], { sessionID })
    expect(await stopped(sessionID, 2)).toMatchObject({ outcome: "blocked", reason: "No idea" })
  })

  test("in which the agent goes idle is nudged twice, and no more", async () => {
    const { requests, outcome } = await walk("fix-bug Go", [])
    expect([outcome, requests.length]).toEqual(["needs-you", 3])
    expect(requests[2].last).toContain("Do the read step")
    expect(requests[2].tools).not.toContainKey("webfetch")
  })

  test("that is ended early to wrap up is not a success", async () => {
    const { outcome, handoff } = await walk("thrifty Go", [
      { ...bash("true"), usage: { input: 8000 } },
      done({ summary: "Out of money" }),
      "Left: b",
    ])
    expect([outcome, handoff]).toEqual(["budget", "Left: b"])
  })

  test("is passed once, though the model calls twice in one reply", async () => {
    const { requests } = await walk("fix-bug Go", [{ calls: [next(), next()] }, next("biuld"), done({ blocked: true })])
    expect(requests[1].last).toContain("Do the build step")
    expect(requests[2].last).toMatch(/did you mean \\?"build/)
  })
})

describe("a review", () => {
  test("sends its findings back to the work, and its successor is told them", async () => {
    const read = { tool: "read", args: { filePath: ".env" } }
    const { requests, outcome, reason } = await walk("reviewed Go --check true", [
      next(),
      next(),
      changes("Off by one"),
      next(),
      next(),
      read,
      APPROVE,
      "Bye",
    ])
    expect(requests[2].system).toStartWith("You are the critic.")
    expect(requests[3].last).toMatch(/Off by one.*Do the build step/s)
    expect(requests[5].last).toMatch(/Earlier reviews.*Off by one/s)
    expect(requests[6].raw).not.toContain("KEY=private")
    expect(outcome).toBe("done")
    expect(reason).toMatch(/^The reviewer asked for changes once, and then approved\. `true` passed\.\n.*Off by one/)
  })

  test("that still has findings at its cap is not a success", async () => {
    const loop = await walk("reviewed Go", [next(), next(), changes("One"), next(), next(), changes("Two")])
    expect(loop).toMatchObject({
      outcome: "needs-you",
      reason: expect.stringContaining("Two"),
      requests: { length: 6 },
    })
  })

  test("with no verdict is tried once more, and is then no approval", async () => {
    const loop = await walk("reviewed Go", [
      next(),
      next(),
      "Two tests fail, so I withhold [review:approve]",
      { error: { status: 400, message: "Bad request" } },
    ])
    expect(loop).toMatchObject({
      outcome: "needs-you",
      reason: "The reviewer gave no verdict, twice: Bad request",
      requests: { length: 4 },
    })
  })

  test("cannot be jumped over, and ending before it is not a success", async () => {
    const { requests, outcome } = await walk("fix-bug Go", [next("report"), done(), "Bye"])
    expect(requests[1].last).toMatch(/"review\\?" cannot be skipped/)
    expect(outcome).toBe("needs-you")
  })

  test("ends with Esc", async () => {
    const sessionID = await opencode.newSession()
    const pressEsc = () => opencode.abort(sessionID).then(() => ({ delayMs: 60_000 }))
    await opencode.command("loop", "reviewed Go", [next(), next(), pressEsc], { sessionID })
    expect((await stopped(sessionID)).outcome).toBe("paused")
    await waitFor(async () => (await opencode.busySessions()).length === 0)
    expect(await opencode.children(sessionID)).toHaveLength(1)
  })
})

describe("starting", () => {
  test.each([
    ["no-agent Go", /Step "b": Unknown agent "nobody". Known: .*general/],
    ["no-model Go", /Unknown model "mock\/m9". Known: mock\/m1, mock\/m2/],
    ["no-skill Go", /Unknown skill "flying". Known: .*tidy/],
    ["fixbug Go", /did you mean "fix-bug"/],
    ["fix-bug", /Say what the loop is to do/],
    ["list", /fix-bug: read → build → test → review → report/],
  ])("/loop %s answers with no model call", async (args, answer) => {
    const sessionID = await opencode.newSession()
    expect(await ask(sessionID, args)).toMatch(answer)
    expect(calls(sessionID)).toEqual([])
  })

  test("the agent can do it, once, but not in Plan mode", async () => {
    const start = { tool: "loop_start", args: { name: "fix-bug", task: "Go" } }
    const { sessionID, requests } = await opencode.prompt("Use a loop", [start, start, done({ blocked: true }), "Bye"])
    expect(requests[1].last).toContain("Do the read step")
    expect(requests[1].tools).not.toContainKey("webfetch")
    expect(requests[2].last).toContain("already running")
    expect((await stopped(sessionID)).outcome).toBe("blocked")
    expect((await opencode.prompt("Hello", ["Hi"], { agent: "plan" })).requests[0].tools).not.toContainKey("loop_start")
  })
})

test("stopping undoes a swap; a loop survives a restart and resumes in its step", async () => {
  const sessionID = await opencode.newSession()
  const model = async () => (await opencode.session(sessionID)).model.id
  const stop = () => ask(sessionID, "stop").then(() => "too late")
  await opencode.command("loop", "swaps Go", [next(), summary("A summary"), stop], { sessionID })
  await waitFor(async () => (await opencode.notes(sessionID)).at(-1)?.startsWith("Loop stopped"))
  expect(await model()).toBe("m1")

  opencode.model.script({ delayMs: 60_000 })
  ask(sessionID, "resume").catch(() => {})
  await waitFor(() => calls(sessionID).length === 4)
  await opencode.restart()
  expect(await ask(sessionID, "status")).toMatch(/paused \(interrupted\).*Path: look → think.*▶ think/s)
  expect(await model()).toBe("m1")
  const { requests } = await opencode.command("loop", "resume", [done(), "Bye"], { sessionID })
  expect([requests[0].model, (await stopped(sessionID, 3)).outcome]).toEqual(["m2", "done"])
})
