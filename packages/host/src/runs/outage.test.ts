import { expect, setDefaultTimeout, test } from "bun:test"
import { bash, checkout } from "./runs.fixture.ts"

setDefaultTimeout(120_000)

const failure = (status, message, headers) => ({ error: { status, message, headers } })
const SPENT = failure(429, "Usage limit reached", { "retry-after": "3600" })

test("in the real OpenCode, a loop outlasts a silent stream and an outage, and a fallback reviews once the quota is spent", async () => {
  const steps = [
    { name: "build", prompt: "Build." },
    { name: "review", review: true, prompt: "Review." },
  ]
  await using here = await checkout(
    { max_silence_seconds: 3, fallback_models: ["mock/absent", "mock/m2"] },
    { scripted: false, files: { "tfcode.json": { loops: { definitions: { two: { steps } } } } } },
  )
  // OpenCode 1 gives up after six tries, and the second header makes OpenCode 2 give up at once.
  const down = failure(503, "Overloaded", { "retry-after-ms": "10", "x-should-retry": "false" })
  const tries = here.line === 1 ? 6 : 2
  here.model.script(
    ...Array(tries).fill(down),
    bash("echo made > made.txt"),
    { text: "First words", hang: true },
    { tool: "loop_next" },
    SPENT,
    "Fine.\n[review: approve]",
  )
  const result = await here.json("run", "/loop two Make a file")
  expect(result).toMatchObject({ outcome: "done", models: ["mock/m1", "mock/m2"], change: { paths: ["made.txt"] } })
  expect(result.warnings).toEqual([
    expect.stringContaining("lists mock/absent, which OpenCode does not know"),
    "mock/m2 takes over from mock/m1 (runs.fallback_models): Usage limit reached",
  ])
  expect(result.stderr).toMatch(/waiting for the provider until \d\d:\d\d: The reply was silent for 3 s/)
  const { requests } = here.model
  const [spent, ...later] = requests.slice(tries + 3)
  expect([spent.model, later[0].sessionID]).toEqual(["m1", spent.sessionID])
  expect(new Set(later.map(({ model }) => model))).toEqual(new Set(["m2"]))
  expect([result.calls, here.alerts().length]).toEqual([requests.length, 1])
})

test("ps, report and show say until when a run waits, and a queued run stays out of its way unless its provider is another", async () => {
  await using here = await checkout()
  here.model.script(failure(429, "Slow down", { "retry-after": "3600" }))
  const first = await here.json("run", "First", "--detach")
  const [{ state, providerWait }] = await here.ps(([run]) => run?.providerWait)
  expect([state, providerWait.model]).toEqual(["waiting", "mock/m1"])
  for (const args of [["ps"], ["report"], ["show", first.id]])
    expect((await here.perks(...args)).stdout).toMatch(/Waiting for the provider until \d\d:\d\d/)

  const second = await here.json("run", "Second", "--detach")
  expect((await here.json("run", "Third", "--model", "other/m2")).outcome).toBe("done")
  expect((await here.json("ps"))[1]).toMatchObject({ id: second.id, calls: 0, startedAt: null, providerWait })
  await here.perks("stop", first.id)
  await here.ps((runs) => runs.length === 0)
  expect(await here.json("show", second.id)).toMatchObject({ outcome: "done", models: ["mock/m1"] })
})

test("a job waits out an outage", async () => {
  await using here = await checkout()
  const job = await here.json("scheduler", "add", "--cron", "0 0 1 1 *", "--prompt", "Tick")
  here.model.script(...Array(3).fill(failure(503, "Overloaded", { "retry-after-ms": "10" })), "Ticked")
  await here.perks("scheduler", "run", job.id)
  expect(await here.json("show", job.id)).toMatchObject({ outcome: "done", calls: 4, models: ["mock/m1"] })
})

test("a fallback works under the run's caps, and a project may only choose among the user's", async () => {
  await using here = await checkout({ fallback_models: ["mock/m2"] })
  here.model.otherwise = ({ model }) => (model === "m1" ? SPENT : bash("true"))
  const run = () => here.json("run", "Work", "--max-cost", "0.0005", "--timeout", "10m")
  expect(await run()).toMatchObject({ code: "run-cost-limit", calls: 3, models: ["mock/m2"] })

  here.write({ "tfcode.json": { runs: { fallback_models: ["elsewhere/m3"] } } })
  const { code, calls, warnings } = await run()
  expect([code, calls]).toEqual(["provider-unavailable", 1])
  expect(warnings).toEqual([expect.stringContaining("goes without elsewhere/m3")])
  here.write({ "tfcode.json": { runs: { fallback_models: ["m3"] } } })
  expect(await run()).toMatchObject({ code: "invalid-config", reason: expect.stringContaining("provider/model") })
})
