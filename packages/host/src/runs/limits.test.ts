import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { mkdirSync } from "node:fs"
import { runUnattended } from "@agent-perks/runs"
import { summary } from "@agent-perks/testkit"
import { bash, DOLLAR, machine } from "./runs.fixture.ts"

setDefaultTimeout(180_000)

const priceless = {
  npm: "@ai-sdk/openai-compatible",
  options: { apiKey: "none" },
  models: { free: { limit: { context: 400_000, output: 1000 } } },
}
// OpenCode 2 would spend a minute and a half between its ten retries.
const NO_BACKOFF = `export default {
  id: "no-backoff",
  server: async () => ({}),
  setup: async (ctx) => void (await ctx.session?.hook("retry", ({ decision }) => void Object.assign(decision, { delay: 0 }))),
}`
const shared = await machine({}, { files: { "~/.config/opencode/plugins/no-backoff.js": NO_BACKOFF } })
afterAll(shared.dispose)

async function run(args, otherwise, ...script) {
  const from = shared.model.requests.length
  shared.model.script(...script)
  shared.model.otherwise = otherwise
  return { ...(await shared.json("run", ...args)), requests: shared.model.requests.slice(from) }
}

test("three runs in three projects stay within one daily cap, and the report accounts for every dollar", async () => {
  await using here = await machine({ max_daily_cost: 5 }, { scripted: true })
  let count = 0
  here.model.otherwise = () => bash(`echo ${count++}`, { ...DOLLAR, delayMs: 200 })
  const exits = ["a", "b", "c"].map((name) => {
    mkdirSync(here.path(`~/${name}`))
    return here.start(["run", "Never stop"], { cwd: here.path(`~/${name}`) }).exited
  })
  expect((await Promise.all(exits)).map(({ exitCode }) => exitCode)).toEqual([3, 3, 3])
  const spent = here.model.requests.length
  expect(spent).toBeWithin(5, 8)
  const report = await here.json("report")
  expect(report).toMatchObject({ cost: spent, today: { cost: spent, calls: spent, max_daily_cost: 5 } })
  expect(report.entries.reduce((sum, { cost }) => sum + cost, 0)).toBe(spent)

  // A project cannot raise the cap, and what starts after it has been reached costs nothing and sends no further alert.
  here.write({ "tfcode.json": { runs: { max_daily_cost: null } } })
  expect(await here.json("run", "More")).toMatchObject({
    code: "daily-limit",
    warnings: [expect.stringContaining("a project may only lower it")],
  })
  const job = await here.json("scheduler", "add", "--cron", "0 0 1 1 *", "--prompt", "Work")
  await here.perks("scheduler", "run", job.id)
  expect((await here.json("scheduler", "show", job.id)).last).toMatchObject({
    outcome: "skipped",
    reason: expect.stringContaining("$5"),
  })
  expect(here.model.requests).toHaveLength(spent)
  expect(here.alerts()).toMatchObject([{ outcome: "budget", body: expect.stringContaining("daily limit of $5") }])
})

test.each([
  ["a plain run", ["Work", "--max-cost", "0.05"]],
  ["a goal", ["/goal Work --max-turns 2"]],
])("%s ends within 15 requests if the provider cuts every stream", async (_, args) => {
  const { exitCode, code, requests, calls } = await run(args, () => ({ text: `Half of ${Math.random()}`, cut: true }))
  // OpenCode 1 asks again for ever, until the run stalls. OpenCode 2 gives up after ten retries.
  expect([exitCode, code, requests.length]).toEqual(shared.line === 1 ? [5, "stalled", 12] : [1, "provider-error", 11])
  expect(calls).toBe(requests.length)
})

test("a plain run goes on after OpenCode has given up, counts each retry, and names a wait that is past its timeout", async () => {
  const headers = { "retry-after-ms": "10", "x-should-retry": "false" }
  // OpenCode 1 gives up after six tries, and the second header makes OpenCode 2 give up at once.
  const tries = shared.line === 1 ? 6 : 1
  const errors = Array(tries).fill({ status: 500, message: "Overloaded", headers })
  const last = { status: 429, message: "Slow down", headers: { "retry-after": "86400" } }
  const { requests, ...result } = await run(["Work"], () => ({ error: errors.pop() ?? last }))
  expect(result).toMatchObject({ code: "provider-unavailable", calls: tries + 1 })
  expect(result.reason).toMatch(/past the timeout: Slow down$/)
  expect([requests.length, requests[tries].last]).toEqual([tries + 1, expect.stringContaining("Go on with the task")])
})

test("a model with no price is named, and a repeated call stalls its run", async () => {
  const provider = { ...priceless, options: { ...priceless.options, baseURL: `${shared.model.url}/v1` } }
  shared.write({ "opencode.json": { model: "mock/free", provider: { mock: provider } } })
  try {
    const warning = expect.stringMatching(/mock\/free has no price.*1000 requests/)
    expect(await run(["Work"], bash("true"))).toMatchObject({
      exitCode: 5,
      requests: { length: 10 },
      warnings: [warning],
    })
    expect((await shared.json("scheduler", "add", "--cron", "0 0 1 1 *", "--prompt", "Work")).caveats).toContainEqual(
      warning,
    )
  } finally {
    shared.write({ "opencode.json": {} })
  }
})

test("--max-calls holds, and data is sent once, with no request for a title", async () => {
  shared.write({ "data.txt": "The data" })
  let count = 0
  const result = await run(["Work", "--max-calls", "2", "--data", "data.txt"], () => bash(`echo ${count++}`))
  expect(result).toMatchObject({
    exitCode: 3,
    code: "run-call-limit",
    calls: 2,
    requests: [{ kind: "chat" }, { kind: "chat" }],
  })
})

// The stall detector's own tests have the longer stretches. This shows that OpenCode's events reach it as those do.
test("honest long work is no stall: polling a slow build, reading many files, and testing and fixing", async () => {
  const times = (count, step) => Array.from({ length: count }, (_, index) => step(index)).flat()
  shared.write(Object.fromEntries(times(14, (index) => [[`src/${index}.ts`, "export {}"]])))
  const script = [
    ...times(13, () => bash("sleep 0.55; echo still building")),
    ...times(14, (index) => ({ tool: "read", args: { filePath: `src/${index}.ts` } })),
    ...times(12, (index) => [
      { tool: "write", args: { filePath: "fix.ts", content: `${index}` } },
      bash("echo 1 failed; exit 1"),
    ]),
  ]
  // Tool calls with no text after them are an answer too.
  expect(await run(["Work"], "", ...script)).toMatchObject({ exitCode: 0, outcome: "done", calls: script.length + 1 })
})

test("an unattended goal compacts a large context and goes on, unless --max-tokens is given", async () => {
  const large = [bash("echo 1", { usage: { input: 250_000 } }), bash("echo 2", { usage: { input: 250_000 } })]
  const isSummary = ({ last, tools }) => Object.keys(tools).length === 0 || /You MUST summarize/.test(last)
  const answer = (request) => (isSummary(request) ? summary("So far") : "Finished.\n[goal:complete]")
  const { outcome, requests } = await run(["/goal Work"], answer, ...large)
  expect([outcome, requests.filter(isSummary).length]).toEqual(["done", 1])
  expect(await run(["/goal Work --max-tokens 200k"], answer, ...large)).toMatchObject({ outcome: "budget" })
})

test("a run that cannot write its row does not start", async () => {
  await using here = await machine({}, { files: { "~/.local/state/tfcode/runs": "A file, where the folder belongs" } })
  expect(await here.json("run", "Work")).toMatchObject({ exitCode: 1, code: "ledger-failed" })
  expect(here.model.requests).toEqual([])
})

test("a wrong limit is named", async () => {
  await using here = await machine({ max_daly_cost: 1 })
  expect(await here.json("run", "Work")).toMatchObject({
    code: "invalid-config",
    reason: expect.stringContaining("max_daily_cost"),
  })
})

test("a program that gives no timeout is told so", async () => {
  expect(await runUnattended({ directory: shared.directory, env: shared.env, prompt: "Work" })).toMatchObject({
    code: "invalid-input",
    reason: expect.stringContaining("timeoutMs"),
  })
})
