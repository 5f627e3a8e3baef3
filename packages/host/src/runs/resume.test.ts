import { afterAll, beforeEach, expect, setDefaultTimeout, test } from "bun:test"
import { stopsEveryRun } from "@agent-perks/runs"
import { bash, checkout, DOLLAR } from "./runs.fixture.ts"

setDefaultTimeout(120_000)

const here = await checkout({ max_parallel: 1 })
afterAll(here.dispose)
beforeEach(async () => {
  await here.perks("dismiss", "--all")
  here.model.otherwise = "Done"
  here.model.requests.length = 0
})

const BAD_KEY = { error: { status: 401, message: "Bad key" } }
const needed = async () => (await here.json("report")).entries.filter(({ section }) => section === "needs-you")

test("a run that has failed goes on in its session, with its work, its check and what is left of its limits", async () => {
  here.model.script(bash("echo one > one.txt", DOLLAR), BAD_KEY)
  const flags = ["--check", "test -f one.txt", "--max-cost", "3", "--timeout", "20m"]
  const failed = await here.json("run", "Write two files", ...flags)
  expect([failed.code, stopsEveryRun(failed)]).toEqual(["provider-auth", true])
  for (const text of [(await here.perks("report")).stdout, here.alerts().at(-1).body]) {
    expect(text).toContain(`perks resume ${failed.id}`)
    expect(text).not.toContain("perks reply")
  }

  here.model.script(bash("echo two > two.txt"))
  const resumed = await here.json("resume", failed.id)
  expect(resumed).toMatchObject({ exitCode: 0, session: failed.session, calls: 2 })
  expect([resumed.change.paths, stopsEveryRun(resumed)]).toEqual([["one.txt", "two.txt"], false])
  expect(resumed.verification.checks.at(-1)).toMatchObject({ passed: true })
  expect(here.model.requests[2].raw.match(/Write two files/g)).toHaveLength(1)
  const shown = await here.json("show", resumed.id)
  expect(shown).toMatchObject({ title: "Write two files", limits: { maxCost: 2, timeoutMs: 1_200_000 } })
  expect([shown.answer, await needed()]).toEqual([undefined, []])

  expect((await here.perks("resume", failed.id)).stderr).toContain(`has been resumed as ${resumed.id}`)
  expect((await here.perks("resume", resumed.id)).stderr).toContain("did not fail")
})

test("a run whose model was never asked is sent its whole prompt and its data, and only once by two commands", async () => {
  const prompt = `${"Long ".repeat(200)}task`
  here.write({ "tfcode.json": { runs: { max_calls: "many" } }, "~/data.txt": "The data" })
  const failed = await here.json("run", prompt, "--data", here.path("~/data.txt"))
  expect(failed).toMatchObject({ code: "invalid-config", session: null })
  here.write({ "tfcode.json": {} })
  const both = await Promise.all([here.perks("resume", failed.id), here.perks("resume", failed.id)])
  expect(both.map(({ exitCode }) => exitCode).sort()).toEqual([0, 1])
  expect(here.model.requests).toMatchObject([{ last: expect.stringMatching(new RegExp(`${prompt}.*The data`, "s")) }])
  expect(await needed()).toEqual([])
})

test("--all takes each run that has failed, and of a job the newest, but no question and nothing dismissed", async () => {
  const job = await here.json("scheduler", "add", "--cron", "0 0 1 1 *", "--prompt", "Tick")
  here.model.otherwise = BAD_KEY
  const [first, dismissed] = [await here.json("run", "First"), await here.json("run", "Dismissed")]
  await here.perks("dismiss", dismissed.id)
  for (const _ of [1, 2]) await here.perks("scheduler", "run", job.id)
  const tick = await here.json("show", job.id)
  here.model.otherwise = bash("true")
  const capped = await here.json("run", "Capped", "--max-calls", "1")

  here.model.otherwise = BAD_KEY
  const started = await here.json("resume", "--all", "--detach")
  expect(started.map(({ resumes }) => resumes)).toEqual([first.id, tick.id])
  await here.ps((runs) => runs.length === 0)
  here.model.otherwise = "Done"
  expect(await here.json("resume", "--all")).toMatchObject([
    { resumes: started[0].id, outcome: "done", session: first.session },
    { resumes: started[1].id, outcome: "done", session: tick.session },
  ])
  expect(await needed()).toMatchObject([{ run: capped.id }])
  expect((await here.perks("resume", "--all")).stdout).toContain("No run that has failed needs you.")
})

test.each([[[]], [["abc", "--all"]]])("%j is refused", async (args) => {
  expect(await here.perks("resume", ...args)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("either") })
})
