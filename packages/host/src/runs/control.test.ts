import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { serve, waitFor } from "@agent-perks/testkit"
import { BIN, HUB } from "../hub.fixture.ts"
import { bash, DOLLAR, machine } from "./runs.fixture.ts"

setDefaultTimeout(180_000)

const here = await machine(
  { max_parallel: 1 },
  {
    plugins: [HUB],
    config: { permission: { bash: { "*": "allow", "touch *": "ask" } } },
    files: { "tfcode.json": { perks: { goal: true } } },
  },
)
afterAll(async () => {
  await here.perks("stop", "--all")
  await here.dispose()
})

const DONE = "Finished.\n[goal:complete]"
const hang = bash("sleep 600")
const hanging = (runs) => runs[0]?.tool === "bash sleep 600"

test("a detached goal is seen, watched, looked at, stopped and resumed, while a second run waits its turn", async () => {
  here.model.script(bash("echo one", DOLLAR), hang)
  const { id } = await here.json("run", "/goal Build it --max-tokens 9m", "--max-cost", "9", "--detach")
  const [{ session, ...running }] = await here.ps((runs) => hanging(runs) && runs[0].cost > 1)
  expect(running).toMatchObject({
    id,
    project: here.directory,
    state: "running",
    turn: 1,
    cost: 1.0003,
    limits: { maxCost: 9, maxCalls: 1000, timeoutMs: 900_000, maxTurns: 11 },
  })
  const watching = here.start(["watch", id.slice(0, 4)])
  await waitFor(() => watching.output.stdout.includes("… bash sleep 600"), "the call that is under way", 100_000)

  const second = here.start(["run", "Second", "--json"])
  expect((await here.ps((runs) => runs.length === 2))[1]).toMatchObject({ state: "waiting", startedAt: null })
  expect((await here.perks("ps")).stdout).toMatch(
    /running .* bash sleep 600\n.* waiting .*\n\nUnattended today: \$1\.00 of \$50/,
  )

  const opencode = await serve(here)
  const before = (await opencode.messages(session)).length
  await opencode.command("goal", "status", undefined, { sessionID: session })
  expect(await opencode.messages(session)).toHaveLength(before)
  await opencode.server.kill()

  here.model.script("Second done")
  expect(await here.json("stop", id)).toMatchObject([{ id, state: "ended", outcome: "cancelled" }])
  expect((await watching.exited).stdout).toMatch(/bash echo one[\s\S]*You stopped it/)
  expect(JSON.parse((await second.exited).stdout)).toMatchObject({ outcome: "done", text: "Second done" })
  expect(here.model.requests).toHaveLength(3)

  here.model.script(DONE)
  expect(await here.json("reply", id, "Use --max-turns 3, I said")).toMatchObject({ exitCode: 0, session })
  expect(here.model.requests.at(-1).last).toContain("Use --max-turns 3, I said")
  expect(here.model.requests.at(-1).system).toContain("Build it")
})

test("a blocked goal's question is shown once, with no marker, and no longer needs anyone once it is answered", async () => {
  here.model.script("I tried both.\n\nWhich database?\n[goal:blocked]")
  const { id, exitCode } = await here.json("run", "/goal Migrate")
  const { stdout } = await here.perks("report")
  expect([exitCode, stdout.split("Which database?").length, stdout.includes("[goal:")]).toEqual([2, 2, false])
  expect(stdout).toContain(`perks reply ${id} `)
  expect((await here.perks("show", id)).stdout).toMatch(/task +\/goal Migrate\n[\s\S]*reason +Which database\?/)

  here.model.script(DONE)
  const reply = await here.json("reply", id, "Postgres")
  expect([reply.exitCode, (await here.json("show", reply.id)).name]).toEqual([0, "/goal Migrate"])
  expect((await here.json("report")).entries.find((entry) => entry.run === id).section).toBe("other")
})

test("the report gives the command that retries a denial, and that grant holds for one run", async () => {
  // The rules allow `echo`, so it needs no grant although OpenCode's prompt lists it.
  const line = bash("echo first && touch its-made")
  here.model.script(line, "Denied")
  const { id } = await here.json("run", "Make the file")
  const { retry } = (await here.json("report")).entries.find(({ run }) => run === id)
  expect(retry).toEndWith("again.' --allow 'touch its-made'")

  here.model.script(line, bash("touch its-made; touch another"), "Done")
  const perks = `perks() { "${process.execPath}" "${BIN}" "$@"; }`
  const again = JSON.parse((await here.spawn(["sh", "-c", `${perks}; ${retry} --json`]).exited).stdout)
  expect(again.denied).toEqual(["bash touch its-made, touch another"])
  expect((await here.json("show", again.id)).retry).toEndWith("--allow 'touch its-made' --allow 'touch another'")
  expect([existsSync(here.path("its-made")), existsSync(here.path("another"))]).toEqual([true, false])

  here.model.script(bash("touch its-made"), "Done")
  expect(await here.json("reply", again.id, "Once more")).toMatchObject({ outcome: "denied" })
})

test("a detached run that cannot start says so at once", async () => {
  const { exitCode, stdout, stderr } = await here.perks("run", "--detach", "/goal Build it --max-turns banana")
  expect([exitCode, stderr]).toEqual([1, expect.stringMatching(/^Run failed\. .*"banana"/)])
  // The detached runner may still be sending its alert, which the next test would otherwise find.
  await waitFor(() => here.alerts().some(({ run }) => run === stdout.trim()), "the alert")
  await here.perks("dismiss", stdout.trim())
})

test("a killed run becomes interrupted, with its cost and one alert, and can be dismissed", async () => {
  here.write({ "~/alerts": "" })
  here.model.script(...[1, 2, 3].map((step) => bash(`echo ${step}`, DOLLAR)), hang)
  const run = here.start(["run", "Spend"])
  const [{ id }] = await here.ps(hanging)
  await run.kill()
  await waitFor(() => here.alerts().length > 0, "the alert, which needs no further command")
  const { entries, cost } = await here.json("report")
  expect(entries.find((entry) => entry.run === id)).toMatchObject({
    outcome: "interrupted",
    section: "needs-you",
    cost: expect.closeTo(3, 2),
  })
  expect(here.alerts()).toMatchObject([{ outcome: "interrupted" }])

  await here.perks("dismiss", id)
  const after = await here.json("report")
  expect([after.entries.some((entry) => entry.run === id), after.cost]).toEqual([false, cost])
})

test("a second run in a session is refused while the first works there", async () => {
  await using two = await machine({}, { scripted: true })
  two.model.script(hang)
  two.start(["run", "First"])
  const [{ id, session }] = await two.ps(hanging)
  expect(await two.json("run", "Second", "--session", session)).toMatchObject({
    code: "session-busy",
    reason: expect.stringContaining(id),
  })
  expect(await two.json("stop", "--all")).toMatchObject([{ id, outcome: "cancelled" }])
})

test("a long reply reaches a slow reader whole, and output that cannot be written fails", async () => {
  await using here = await machine({}, { scripted: true })
  here.model.script("x".repeat(150_000))
  const shell = (script) => here.spawn(["bash", "-c", script, process.execPath, BIN]).exited
  expect((await shell('"$0" "$1" run Write --quiet | { read -n1; sleep 1; wc -c; }')).stdout.trim()).toBe("150000")
  if (existsSync("/dev/full")) expect((await shell('"$0" "$1" report > /dev/full')).exitCode).toBe(1)
})
