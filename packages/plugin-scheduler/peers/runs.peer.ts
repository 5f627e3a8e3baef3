import { afterAll, beforeAll, beforeEach, expect, test } from "bun:test"
import { existsSync, rmSync } from "node:fs"
import { readOutcomes } from "@agent-perks/ledger"
import { type Sandbox, waitFor } from "@agent-perks/testkit"
import { spentToday } from "../src/history.ts"
import { ALERTS, addJob, alertsOf, BIN, cli, makeDue, schedulerSandbox } from "../src/scheduler.fixture.ts"
import { locateJob, readJob } from "../src/store.ts"
import { tick } from "../src/tick/tick.ts"
import { DAY } from "../src/zone.ts"

let sandbox: Sandbox
beforeAll(async () => {
  const settings = { perks: { notifications: true }, notifications: ALERTS, goal: { cooldown_ms: 0 } }
  const config = { permission: { webfetch: "ask" } }
  sandbox = await schedulerSandbox({ config, files: { "tfcode.json": settings } })
})
beforeEach(() => {
  sandbox.write({ "~/alerts": "" })
  sandbox.model.requests.length = 0
  rmSync(sandbox.path("pids"), { force: true })
})
afterAll(() => sandbox.dispose())

const outcomes = (id) => readOutcomes({ env: sandbox.env }).filter((record) => record.id === id)
const HANG = { tool: "bash", args: { command: "echo $$ $PPID > pids.tmp; mv pids.tmp pids; sleep 600" } }
const treeIsGone = () =>
  !/^[^Z\s]/m.test(
    Bun.spawnSync(["ps", "-o", "stat=", "-p", sandbox.read("pids").trim().replace(" ", ",")]).stdout.toString(),
  )
// A clock that stands still, so that midnight cannot bring a new daily cap in the middle of a test.
const NOW = Date.now()
function run(id, ...script) {
  sandbox.model.script(...script)
  return tick(sandbox.env, id, { trigger: "manual", clock: () => NOW })
}

test("twenty simultaneous ticks give one run, after which a one-off job is gone and its log is not", async () => {
  const id = await addJob(sandbox, { once: true, prompt: "Say hello", model: "mock/m2" }, "crontab")
  makeDue(sandbox, id)
  sandbox.model.script("Hello there")
  await Promise.all(Array.from({ length: 20 }, () => cli(sandbox, "tick", id)))
  expect(sandbox.model.requests).toMatchObject([{ model: "m2" }])
  expect(outcomes(id)).toMatchObject([
    { kind: "job", outcome: "done", cost: 0.0003, sessionID: expect.stringMatching(/^ses/) },
  ])
  expect(alertsOf(sandbox)).toMatchObject([{ body: expect.stringContaining("Hello there") }])
  expect([locateJob(sandbox.env, id), sandbox.read("~/crontab")]).toEqual([undefined, ""])
  expect((await cli(sandbox, "logs", id)).stdout).toContain("done: Hello there")
})

test("a slot during a run is skipped; kill -9 leaves interrupted and no process, and the next slot runs", async () => {
  const id = await addJob(sandbox, { once: true })
  makeDue(sandbox, id)
  sandbox.model.script({ tool: "bash", args: { command: "true" } }, HANG)
  const child = sandbox.spawn([process.execPath, BIN, "tick", id])
  await waitFor(() => existsSync(sandbox.path("pids")))
  await waitFor(() => spentToday(sandbox.env, readJob(sandbox.env, id), Date.now()) > 0)
  const later = (days) => tick(sandbox.env, id, { clock: () => Date.now() + days * DAY })
  expect((await later(1)).reason).toContain("still going")
  await expect(run(id)).rejects.toThrow("already running")
  await child.kill()
  await waitFor(treeIsGone)

  sandbox.model.script({ tool: "webfetch", args: { url: sandbox.model.url, format: "text" } }, "I could not")
  await later(2)
  expect(outcomes(id)).toMatchObject([
    { outcome: "skipped" },
    { outcome: "interrupted", cost: 0.0006, sessionID: expect.stringMatching(/^ses/) },
    { outcome: "denied", reason: expect.stringContaining("webfetch") },
  ])
  expect(locateJob(sandbox.env, id)).toBeDefined()
})

test("a routine keeps its cursor through a failure, carries notes, and is quiet on ROUTINE_OK", async () => {
  sandbox.write({ queue: "/goal ticket 7" })
  const id = await addJob(sandbox, { gate: { output_of: "cat queue" }, checklist: ["Read the queue"] })
  expect(await run(id, "JOB_FAILED: no access")).toMatchObject({ outcome: "failed", gate: "work" })
  expect(await run(id, "Fine.\n<notes>Seen up to 7</notes>\nROUTINE_OK")).toMatchObject({ outcome: "quiet" })
  expect(sandbox.model.requests[1].last).toMatch(/- Read the queue.*<outside-\w+>\n\/goal ticket 7/s)
  expect(await run(id)).toMatchObject({ outcome: "skipped", gate: "idle" })
  expect(alertsOf(sandbox)).toMatchObject([{ outcome: "failed", body: expect.stringContaining("no access") }])
  expect((await cli(sandbox, "logs", id)).stdout).toContain("text: Fine.")

  sandbox.model.script("<notes>From a test</notes>")
  expect(await tick(sandbox.env, id, { trigger: "test" })).toMatchObject({ outcome: "done", gate: "bypassed" })
  expect(sandbox.model.requests[2].last).toMatch(/<outside-\w+>\nSeen up to 7/)
  expect(readJob(sandbox.env, id).state.notes).toBe("Seen up to 7")
  expect(new Set(sandbox.model.requests.map(({ sessionID }) => sessionID)).size).toBe(3)
})

test("a goal runs until its check passes, a session can be reused, and the daily cap holds until the next day", async () => {
  const prompt = '/goal Make it --check "test -e made"'
  const id = await addJob(sandbox, { prompt, session: "reuse", policy: { max_daily_cost: 1 } })
  const make = { tool: "bash", args: { command: "touch made" } }
  const first = await run(id, "[goal:complete]", make, "[goal:complete]")
  expect(first).toMatchObject({ outcome: "done", turns: 2 })
  const expensive = { tool: "bash", args: { command: "true" }, usage: { input: 600_000, output: 300_000 } }
  expect(await run(id, expensive)).toMatchObject({ outcome: "budget", sessionID: first.sessionID })
  expect(await run(id)).toMatchObject({ outcome: "skipped", reason: expect.stringContaining("daily cap") })
  expect([sandbox.model.requests.length, readJob(sandbox.env, id).state.failures]).toEqual([4, 0])
  sandbox.write({ "tfcode.json": "{" })
  const tomorrow = await tick(sandbox.env, id, { trigger: "manual", clock: () => NOW + DAY })
  sandbox.write({ "tfcode.json": {} })
  expect(tomorrow.reason).toContain("tfcode.json")
})

test("a goal is told to wrap up before the job's timeout, and hands off", async () => {
  const id = await addJob(sandbox, { prompt: "/goal Count for ever", timeout: 45 })
  const { otherwise } = sandbox.model
  let count = 0
  sandbox.model.otherwise = ({ last }) =>
    last.includes("Wrap up now: most of the run's timeout")
      ? "Left: the rest"
      : { tool: "bash", args: { command: `sleep 0.5; echo ${count++}` } }
  const result = await run(id).finally(() => Object.assign(sandbox.model, { otherwise }))
  expect(result).toMatchObject({
    outcome: "timed-out",
    text: "Left: the rest",
    reason: expect.stringContaining("wrapped up"),
  })
})

test("a goal that wraps up near the daily cap has not failed", async () => {
  const id = await addJob(sandbox, { prompt: "/goal Spend", policy: { max_daily_cost: 0.1 } })
  const expensive = { tool: "bash", args: { command: "true" }, usage: { input: 1, output: 45_000 } }
  expect(await run(id, expensive, "Left: all")).toMatchObject({ outcome: "budget", text: "Left: all" })
  expect(readJob(sandbox.env, id).state.failures).toBe(0)
})

test("the timeout kills the whole process tree", async () => {
  const id = await addJob(sandbox, { timeout: 40 })
  expect(await run(id, HANG)).toMatchObject({ outcome: "timed-out" })
  await waitFor(treeIsGone)
  expect(readJob(sandbox.env, id).state).toMatchObject({ failures: 1 })
})

test.each([
  ["nothing is listed", []],
  ["the hub is listed", [new URL("../../host/src/index.ts", import.meta.url).href]],
])("a loop runs, and VibeGuard masks a gate's output, where %s", async (_, plugin) => {
  const loops = { definitions: { one: { steps: [{ name: "a", prompt: "A" }] } } }
  const perks = { vibeguard: true, loops: true, scheduler: true }
  const secret = `ghp_${"aB3dE6gH9jK2".repeat(3)}`
  sandbox.write({ "tfcode.json": { perks, loops }, "opencode.json": { plugin }, found: `token ${secret}` })
  const id = await addJob(sandbox, { prompt: `/loop one Look, ${plugin.length}`, gate: { command: "cat found" } })
  const result = await run(id, { tool: "loop_done" }, "Report")
  sandbox.write({ "tfcode.json": {}, "opencode.json": {} })
  expect(result).toMatchObject({ outcome: "done", masked: true })
  expect(sandbox.model.requests[0].raw).toContain("token __VG_")
  expect(JSON.stringify(sandbox.model.requests)).not.toContain(secret)
})

test("removing a job ends its run", async () => {
  const id = await addJob(sandbox)
  const running = run(id, HANG)
  await waitFor(() => existsSync(sandbox.path("pids")))
  await cli(sandbox, "remove", id)
  expect(await running).toMatchObject({ outcome: "interrupted" })
  await waitFor(treeIsGone)
  expect(locateJob(sandbox.env, id)).toBeUndefined()
})
