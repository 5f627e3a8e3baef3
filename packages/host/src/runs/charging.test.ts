import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { bash, DOLLAR, machine } from "./runs.fixture.ts"

setDefaultTimeout(180_000)

const here = await machine({ max_daily_cost: 11 })
afterAll(async () => {
  await here.perks("stop", "--all")
  await here.dispose()
})

const THREE_DOLLARS = { usage: { input: 1_000_000, output: 1_000_000 } }

test.each([
  ["stopped", (id) => here.perks("stop", id)],
  ["killed", (_, runner) => runner.kill()],
])("a request is charged while its tool runs, and once, in a run that is %s", async (_, end) => {
  here.model.script(bash("sleep 600", THREE_DOLLARS))
  const runner = here.start(["run", "Wait"])
  const [{ id }] = await here.ps(([run]) => run?.tool === "bash sleep 600" && run.cost === 3)
  await end(id, runner)
  await here.ps((runs) => runs.length === 0)
  const { entries, today } = await here.json("report")
  expect([entries.find(({ run }) => run === id).cost, today.cost]).toEqual([3, 3 * here.model.requests.length])
})

test("eight subagents, half of them in slow commands, stop at the daily cap", async () => {
  const before = here.model.requests.length
  const subagent = (prompt) => ({ tool: "task", args: { subagent_type: "general", description: prompt, prompt } })
  const prompts = [0, 1, 2, 3].flatMap((index) => [`Slow ${index}`, `Quick ${index}`])
  here.model.script({ calls: prompts.map(subagent), ...DOLLAR })
  here.model.otherwise = ({ messages }) =>
    bash(messages[0].text.includes("Slow") ? "sleep 2" : `echo ${messages.length}`, { ...DOLLAR, delayMs: 200 })
  const left = 11 - (await here.json("report")).today.cost
  expect(await here.json("run", "Share it out")).toMatchObject({ code: "daily-limit", cost: left })
  expect([here.model.requests.length - before, (await here.json("report")).today.cost]).toEqual([left, 11])
})
