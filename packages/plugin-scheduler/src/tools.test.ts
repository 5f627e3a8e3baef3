import { afterAll, beforeAll, expect, setDefaultTimeout, test } from "bun:test"
import { type OpenCode, serve, waitFor } from "@agent-perks/testkit"
import { approvalsFor } from "./approval.ts"
import { buildDefinition } from "./manage.ts"
import { cli, PLUGIN, projectOf, schedulerSandbox } from "./scheduler.fixture.ts"

setDefaultTimeout(120_000)

let host: OpenCode
beforeAll(async () => {
  host = await serve(await schedulerSandbox({ plugins: [[PLUGIN, { backend: "systemd" }]] }))
})
afterAll(() => host.dispose())

const CRON = "0 0 1 1 *"
async function call(tool, args, options) {
  const [{ output, error }] = (await host.prompt("Go", [{ tool, args }, "Done"], options)).calls
  return error ? { error } : output.startsWith("{") ? JSON.parse(output) : output
}
async function answering(reply, tool, args) {
  const sessionID = await host.newSession()
  const result = call(tool, args, { sessionID })
  const { properties } = await host.event("permission.asked", { sessionID })
  await host.api("POST", `/permission/${properties.id}/reply`, {
    reply,
    message: reply === "reject" ? "No" : undefined,
  })
  return { asked: properties.permission, ...(await result) }
}

test("a job is scheduled, inspected, changed, run and deleted", async () => {
  const args = { cron: "0 9 * * 1-5", prompt: "Run npm test", timezone: "UTC", name: "tests" }
  const job = await call("schedule_job", args)
  expect(job).toMatchObject({
    meaning: "At 09:00, Monday through Friday (UTC)",
    timeout: 300,
    can_fire: true,
    problems: [],
  })
  expect(job.next).toHaveLength(3)
  expect((await call("schedule_job", args)).id).toBe(job.id)
  expect(await call("list_jobs")).toMatchObject({
    total: 1,
    jobs: [{ id: job.id, status: "scheduled", next: job.next[0] }],
  })
  const changed = await call("update_job", { id: "tests", cron: CRON, policy: { missed: "skip" } })
  expect(changed).toMatchObject({ cron: CRON, prompt: "Run npm test", policy: { missed: "skip", max_daily_cost: 5 } })

  const { promise: answer, resolve } = Promise.withResolvers()
  const fromJob = ({ last }) =>
    last.includes("scheduled run")
      ? { tool: "delete_job", args: { id: job.id } }
      : last.includes("unattended run")
        ? answer
        : "Started"
  host.model.otherwise = fromJob
  const { calls } = await host.prompt("Go", [{ tool: "run_job", args: { id: job.id } }])
  expect(JSON.parse(calls[0].output).started).toBe(true)
  resolve("All 12 pass")
  await waitFor(async () => (await cli(host, "logs", job.id)).stdout.includes("done: All 12 pass"))
  expect(await call("job_logs", { id: job.id })).toContain("delete_job failed: Jobs cannot be changed")
  expect((await call("get_job", { id: job.id })).recent).toMatchObject([{ outcome: "done" }])
  expect(await call("delete_job", { id: job.id })).toMatchObject({ deleted: true })
  expect((await call("get_job", { id: job.id })).error).toContain("There is no job")
  expect(await call("job_logs", { id: job.id, lines: 1 })).toContain("deleted")
})

test("a routine is confirmed first, can be tested without its gate, and a new gate is confirmed again", async () => {
  const args = { cron: CRON, checklist: ["Is the disk full?"], gate: { command: "grep full df.txt" } }
  expect(await answering("reject", "create_routine", args)).toMatchObject({ error: expect.stringContaining("refused") })
  expect((await call("list_jobs")).total).toBe(0)
  const { id, asked } = await answering("once", "create_routine", args)
  expect(asked).toBe(`Perks: routine on "${CRON}" | check: Is the disk full? | run in a shell: grep full df.txt`)

  const { calls } = await host.prompt("Go", [{ tool: "test_routine", args: { id } }, "ROUTINE_OK", "Done"])
  expect(JSON.parse(calls[0].output)).toMatchObject({ outcome: "quiet", reply: "ROUTINE_OK" })
  expect((await answering("reject", "update_job", { id, gate: { output_of: "date" } })).asked).toEndWith(
    "run in a shell: date",
  )
  expect((await call("update_job", { id, timeout: 60, gate: { command: null } })).gate).toEqual({})
})

test("the agent's file tools cannot write a job", async () => {
  const filePath = host.path("~/.local/state/tfcode/scheduler/scopes/00000000/0123456789.json")
  expect((await call("write", { filePath, content: "{}" })).error).toContain("belongs to the scheduler")
})

test("a check that the model wrote needs consent", async () => {
  const { asked, error } = await answering("reject", "schedule_job", {
    cron: CRON,
    prompt: '/goal Tidy --check "make"',
  })
  expect([asked, error]).toEqual([expect.stringContaining('--check "make"'), expect.stringContaining("refused")])
})

test("other spellings of a check and a higher cap need consent too, and a long checklist is confirmed in parts", () => {
  const project = projectOf(host)
  const asks = (changes) => approvalsFor(buildDefinition(project, { cron: CRON, ...changes }), project.settings)
  for (const prompt of ["/goal x —check=make", " /goal x\n-check make"]) expect(asks({ prompt })).toHaveLength(1)
  expect(asks({ prompt: "Run prettier --check" })).toEqual([])
  expect([1, 50, null].map((max_daily_cost) => asks({ prompt: "x", policy: { max_daily_cost } }).length)).toEqual([
    0, 1, 1,
  ])
  expect(asks({ checklist: Array(4).fill("x".repeat(500)) })).toHaveLength(2)
})
