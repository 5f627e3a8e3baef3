import { expect, setDefaultTimeout, test } from "bun:test"
import { bash, machine } from "./runs.fixture.ts"

setDefaultTimeout(180_000)

test("a waiting run's timeout starts when it does", async () => {
  await using here = await machine({ max_parallel: 1 }, { scripted: true })
  here.model.otherwise = bash("sleep 600")
  here.start(["run", "First"])
  const [{ id }] = await here.ps((runs) => runs[0]?.state === "running")
  const second = here.start(["run", "Second", "--timeout", "1", "--json"])
  await here.ps((runs) => runs.length === 2)
  await Bun.sleep(1200)
  expect((await here.json("ps"))[1]).toMatchObject({ state: "waiting" })
  await here.perks("stop", id)
  expect(JSON.parse((await second.exited).stdout)).toMatchObject({ outcome: "timed-out" })
})

test("doctor says which limits hold for a model with no price", async () => {
  await using here = await machine({ max_calls: 70 })
  const options = { apiKey: "none", baseURL: `${here.model.url}/v1` }
  const mock = { npm: "@ai-sdk/openai-compatible", options, models: { free: {} } }
  here.write({ "opencode.json": { model: "mock/free", provider: { mock } } })
  expect((await here.json("doctor")).findings).toContainEqual({
    level: "warning",
    message: expect.stringMatching(/mock\/free has no price.*70 requests/),
  })
})

test("a goal that its run's limit cuts off has that outcome too", async () => {
  await using here = await machine()
  here.model.script(bash("true"), bash("pwd"))
  const { id, code } = await here.json("run", "/goal Build the shed", "--max-calls", "1")
  expect(code).toBe("run-call-limit")
  expect((await here.json("show", id)).inner).toMatchObject([{ kind: "goal", outcome: "budget", code }])
})
