import { afterAll, beforeAll, expect, setDefaultTimeout, test } from "bun:test"
import { type OpenCode, serve, waitFor } from "@agent-perks/testkit"
import { detailsToApprove } from "./approval.ts"
import { tailLog } from "./log.ts"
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
async function answering(reply, tool, args, options) {
  const sessionID = await host.newSession()
  const result = call(tool, args, { ...options, sessionID })
  const event = await host.event("permission.asked", { sessionID })
  await host.reply(event, reply, reply === "reject" ? "No" : undefined)
  return { asked: event.properties.permission.trimEnd(), ...(await result) }
}

test("a job is scheduled, inspected, changed, run and deleted", async () => {
  const args = { cron: "0 9 * * 1-5", prompt: "Run npm test", timezone: "UTC", name: "tests" }
  const job = await answering("once", "schedule_job", args)
  expect(job).toMatchObject({
    meaning: "At 09:00, Monday through Friday (UTC)",
    timeout: 300,
    can_fire: true,
    problems: [],
  })
  expect(job.next).toHaveLength(3)
  expect((await answering("once", "schedule_job", args)).id).toBe(job.id)
  expect(await call("list_jobs")).toMatchObject({
    total: 1,
    jobs: [{ id: job.id, status: "scheduled", next: job.next[0] }],
  })
  const changed = await answering("once", "update_job", { id: "tests", cron: CRON, policy: { missed: "skip" } })
  expect(changed).toMatchObject({ cron: CRON, prompt: "Run npm test", policy: { missed: "skip", max_daily_cost: 5 } })

  const { promise: answer, resolve } = Promise.withResolvers()
  const fromJob = ({ last }) =>
    last.includes("scheduled run")
      ? { tool: "delete_job", args: { id: job.id } }
      : last.includes("delete_job")
        ? answer
        : "Started"
  host.model.otherwise = fromJob
  const { calls } = await host.prompt("Go", [{ tool: "run_job", args: { id: job.id } }])
  expect(JSON.parse(calls[0].output).started).toBe(true)
  resolve("All 12 pass")
  const log = () => tailLog(host.env, job.id, 100)
  await waitFor(
    () => log().includes("done: All 12 pass"),
    () => `the job to end. Its log is:\n${log()}`,
    90_000,
  )
  expect((await cli(host, "logs", job.id)).stdout).toContain("done: All 12 pass")
  expect(await call("job_logs", { id: job.id })).toContain("done: All 12 pass")
  const ofJob = host.model.requests.find(({ last }) => last.includes("scheduled run"))
  expect(["get_job", "delete_job"].map((name) => name in ofJob.tools)).toEqual([true, false])
  expect((await call("get_job", { id: job.id })).recent).toMatchObject([{ outcome: "done" }])
  expect(await call("delete_job", { id: job.id })).toMatchObject({ deleted: true })
  expect((await call("get_job", { id: job.id })).error).toContain("There is no job")
  expect(await call("job_logs", { id: job.id, lines: 1 })).toContain("deleted")
})

test("a routine is confirmed first, can be tested without its gate, and a new gate is confirmed again", async () => {
  const args = { cron: CRON, timezone: "UTC", checklist: ["Is the disk full?"], gate: { command: "grep full df.txt" } }
  expect(await answering("reject", "create_routine", args)).toMatchObject({ error: expect.stringContaining("refused") })
  expect((await call("list_jobs")).total).toBe(0)
  const { id, asked } = await answering("once", "create_routine", args)
  expect(asked).toBe(
    `Perks: schedule a routine:\n(1) on the schedule "${CRON}" (UTC)\n(2) as the default agent\n(3) run in a shell: grep full df.txt\n(4) check: Is the disk full?`,
  )

  const { calls } = await host.prompt("Go", [{ tool: "test_routine", args: { id } }, "ROUTINE_OK", "Done"])
  expect(JSON.parse(calls[0].output)).toMatchObject({ outcome: "quiet", reply: "ROUTINE_OK" })
  expect((await answering("reject", "update_job", { id, gate: { output_of: "date" } })).asked).toEndWith(
    "run in a shell: date",
  )
  expect((await call("update_job", { id, timeout: 60 })).timeout).toBe(60)
  expect((await answering("once", "update_job", { id, gate: { command: null } })).gate).toEqual({})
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

test("in Plan mode, a job that would run as another agent is not made without consent", async () => {
  const before = (await call("list_jobs")).total
  const { asked, error } = await answering(
    "reject",
    "schedule_job",
    { cron: "* * * * *", prompt: "Edit", agent: "build" },
    { agent: "plan" },
  )
  expect(asked).toMatch(/"\* \* \* \* \*".*as the agent build.*do: Edit$/s)
  expect([error, (await call("list_jobs")).total]).toEqual([expect.stringContaining("refused"), before])
})

test.each([
  [{ prompt: "Other" }, "do: Other"],
  [{ cron: "* * * * *" }, 'on the schedule "* * * * *" (UTC)'],
  [{ timezone: "Asia/Tokyo" }, 'on the schedule "0 0 * * *" (Asia/Tokyo)'],
  [{ agent: "build" }, "as the agent build"],
  [{ agent: null }, "as the default agent"],
  [{ model: "mock/m2" }, "with mock/m2"],
  [{ session: "ses_1" }, "in the session ses_1"],
  [{ enabled: true }, "resume it"],
  [{ once: false }, "keep repeating it"],
  [{ policy: { max_daily_cost: 50 } }, "spend up to $50 a day"],
  [{ policy: { max_daily_cost: null } }, "spend with no daily cap"],
  [{ policy: { max_daily_cost: 1 }, name: "renamed", timeout: 60 }, undefined],
])("changing a job by %j needs consent to: %p", (changes, detail) => {
  const project = projectOf(host)
  const old = buildDefinition(project, {
    cron: "0 0 * * *",
    timezone: "UTC",
    prompt: "Look",
    agent: "plan",
    once: true,
    enabled: false,
  })
  expect(detailsToApprove(buildDefinition(project, changes, old), project.settings, old)).toEqual(
    detail ? [detail] : [],
  )
})

test("a wrong argument is answered with what each one means, those that the schema leaves out too", async () => {
  const { error } = await call("create_routine", { cron: CRON, gate: { when: "always" } })
  expect(error).toContain("gate.output_of (string): A shell command. There is work when its output has changed.")
  expect(error).toContain("policy.missed (catch-up|skip)")
})
