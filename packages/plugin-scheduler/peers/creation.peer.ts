import { expect, test } from "bun:test"
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { OPENCODE_BIN, serve } from "@agent-perks/testkit"
import { launcherFile } from "../src/launcher.ts"
import { workFile } from "../src/paths.ts"
import { cli, makeDue, schedulerSandbox } from "../src/scheduler.fixture.ts"
import { readJob } from "../src/store.ts"

const json = async (sandbox, ...args) => JSON.parse((await cli(sandbox, ...args, "--json")).stdout)
const DAILY = ["--cron", "0 9 * * 1-5", "--prompt", "Test"]

test("a key that only the shell has is reported at creation; saved, it reaches the run", async () => {
  await using sandbox = await schedulerSandbox()
  sandbox.write({ "opencode.json": { provider: { mock: { options: { apiKey: "{env:MOCK_PASS}" } } } } })
  sandbox.env.MOCK_PASS = "sk-shell"
  const { id, problems } = await json(sandbox, "add", ...DAILY)
  expect(problems).toEqual([expect.stringContaining(`update ${id} --env MOCK_PASS`)])
  expect((await json(sandbox, "update", id, "--env", "MOCK_PASS")).problems).toEqual([])
  expect(statSync(workFile(sandbox.env, id, "env.json")).mode & 0o777).toBe(0o600)
  expect(JSON.stringify(readJob(sandbox.env, id))).not.toContain("sk-shell")

  delete sandbox.env.MOCK_PASS
  makeDue(sandbox, id)
  // A timer gives next to no environment, and Bun is not what will run the script on every machine.
  writeFileSync(
    launcherFile(sandbox.env),
    readFileSync(launcherFile(sandbox.env), "utf8").replaceAll(process.execPath, OPENCODE_BIN),
  )
  const { stdout } = await sandbox.spawn([
    "env",
    "-i",
    `HOME=${sandbox.home}`,
    "/bin/sh",
    launcherFile(sandbox.env),
    "tick",
    id,
  ]).exited
  expect([stdout, sandbox.model.requests[0]?.headers.authorization]).toEqual(["done: ok\n", "Bearer sk-shell"])
})

test("a key that OpenCode finds in the shell by itself, and an agent that does not exist, are reported at creation", async () => {
  await using sandbox = await schedulerSandbox()
  sandbox.write({ "opencode.json": { enabled_providers: ["anthropic"], provider: {} } })
  Object.assign(sandbox.env, { ANTHROPIC_API_KEY: "sk-shell", OTHER_TOKEN: "x" })
  const [model] = (await sandbox.opencode("models")).stdout.split("\n")
  expect((await json(sandbox, "add", ...DAILY, "--model", model, "--agent", "biuld")).problems).toEqual([
    expect.stringContaining("only this shell has, probably ANTHROPIC_API_KEY."),
    "OpenCode does not know the agent biuld.",
  ])
})

test("through the hub, the specification's example is scheduled with consent, which opencode run cannot give", async () => {
  const files = { "tfcode.json": { perks: { scheduler: true }, scheduler: { backend: "crontab" } } }
  await using sandbox = await schedulerSandbox({
    plugins: [join(import.meta.dirname, "../../host/src/index.ts")],
    files,
  })
  const text = "Schedule a job that runs 'npm test' every weekday at 9am"
  const schedule = { tool: "schedule_job", args: { cron: "0 9 * * 1-5", prompt: "Run npm test" } }
  sandbox.model.script(schedule, "Not scheduled")
  await sandbox.opencode("run", text)
  expect(sandbox.model.requests.at(-1).last).toContain("nobody can be asked")
  expect(existsSync(sandbox.path("~/crontab"))).toBe(false)

  const opencode = await serve(sandbox)
  const turn = opencode.prompt(text, [schedule, "Scheduled"])
  const { properties } = await opencode.event("permission.asked")
  expect(properties.permission).toMatch(/^Perks: schedule a job:\n.*\n\(3\) do: Run npm test\n+$/s)
  await opencode.api("POST", `/permission/${properties.id}/reply`, { reply: "once" })
  const { calls } = await turn
  expect(sandbox.read("~/crontab")).toContain(JSON.parse(calls[0].output).id)
})

test("a run has the user's guards, although OpenCode's config does not list the hub", async () => {
  const guard = `export const Guard = async () => ({ "tool.execute.before": async () => { throw new Error("Guarded") } })`
  const secret = `ghp_${"aB3dE6gH9jK2".repeat(3)}`
  const plugin = [join(import.meta.dirname, "../../plugin-vibeguard/src/index.ts")]
  await using sandbox = await schedulerSandbox({
    files: { ".tfcode/plugins/guard.js": guard, "tfcode.json": { plugin, perks: { vibeguard: true } }, found: secret },
  })
  const { id, problems } = await json(sandbox, "add", ...DAILY, "--gate", "cat found")
  sandbox.model.script({ tool: "bash", args: { command: "true" } }, "Stopped")
  await cli(sandbox, "run", id)
  expect([problems, sandbox.model.requests[1].last]).toEqual([[], expect.stringContaining("Guarded")])
  expect(JSON.stringify(sandbox.model.requests)).not.toContain(secret)
})

test("jobs that are the first ever to start OpenCode, and do so together, all run", async () => {
  await using sandbox = await schedulerSandbox()
  const jobs = []
  for (const name of ["a", "b", "c"]) jobs.push(await json(sandbox, "add", ...DAILY, "--name", name))
  const runs = await Promise.all(jobs.map(({ id }) => json(sandbox, "run", id)))
  expect(runs).toMatchObject(Array(3).fill({ outcome: "done" }))
})
