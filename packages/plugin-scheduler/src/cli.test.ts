import { afterEach, beforeEach, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs"
import { loadConfig } from "@agent-perks/config"
import { OPENCODE_BIN, type Sandbox, waitFor } from "@agent-perks/testkit"
import { checks } from "./doctor.ts"
import { launcherFile } from "./launcher.ts"
import { fnv1 } from "./paths.ts"
import { addJob, BIN, cli, makeDue } from "./scheduler.fixture.ts"
import { scriptedSandbox } from "./scripted.fixture.ts"
import { shellCommand } from "./shell-command.ts"
import { readJob } from "./store.ts"

setDefaultTimeout(120_000)

let sandbox: Sandbox
beforeEach(async () => {
  sandbox = await scriptedSandbox()
})
afterEach(() => sandbox.dispose())
const json = async (...args) => JSON.parse((await cli(sandbox, ...args, "--json")).stdout)
const DAILY = ["--cron", "0 9 * * 1-5", "--prompt", "Test"]

test("scopes are FNV-1 hashes", () =>
  expect(["", "a", "foobar"].map(fnv1)).toEqual(["811c9dc5", "050c5d7e", "31f0b262"]))

test("adds, lists, shows, updates and removes a job", async () => {
  const added = await json(
    "add",
    ...DAILY,
    "--timezone",
    "Europe/Berlin",
    "--name",
    "tests",
    "--gate",
    "true",
    "--once",
  )
  expect(added).toMatchObject({
    meaning: "At 09:00, Monday through Friday (Europe/Berlin)",
    can_fire: true,
    problems: [],
  })
  expect(added).toMatchObject({
    kind: "routine",
    timeout: 300,
    once: true,
    next: Array(3).fill(expect.stringContaining("T09:00")),
  })
  const file = sandbox.path(`~/.local/state/tfcode/scheduler/scopes/${fnv1(sandbox.directory)}/${added.id}.json`)
  expect([statSync(file).mode & 0o777, JSON.parse(readFileSync(file, "utf8")).version]).toEqual([0o600, 2])

  const updated = await json("update", "tests", "--timeout", "2m", "--gate", "", "--max-daily-cost", "none")
  expect(updated).toMatchObject({ timeout: 120, once: true, prompt: "Test", policy: { max_daily_cost: null } })
  expect(updated.gate).toEqual({})
  expect((await cli(sandbox, "show", "tests")).stdout).toMatch(/can fire +yes/)
  const elsewhere = (...args) => sandbox.spawn([process.execPath, BIN, "list", ...args], { cwd: sandbox.home }).exited
  expect((await elsewhere()).stdout).toBe("This project has no jobs.\n")
  expect((await elsewhere("--all")).stdout).toContain(added.id)
  expect((await cli(sandbox, "add", ...DAILY, "--name", "tests")).stderr).toContain("already called")
  await cli(sandbox, "remove", "tests")
  expect([existsSync(file), (await json("list")).jobs]).toEqual([false, []])
})

test.each([
  [["add", "--cron", "0 9 * *", "--prompt", "x"], "needs 5 fields"],
  [["add", "--cron", "0 9 * * *"], "Say what to do"],
  [["add", ...DAILY, "--timeout", "0"], "timeout"],
  [["add", ...DAILY, "--active-hours", "10:00-11:00"], "never falls within"],
  [["add", ...DAILY, "--kind", "job", "--gate", "true"], "Only a routine"],
  [["add", ...DAILY, "--env", "NOT_SET"], "NOT_SET is not set"],
  [["logs", "../../outcomes/current"], "There is no job"],
])("%j is refused, and nothing is stored", async (args, why) => {
  expect(await cli(sandbox, ...args)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(why) })
  expect(existsSync(sandbox.path("~/.local/state/tfcode/scheduler"))).toBe(false)
})

test("an unattended run can neither change nor start jobs", async () => {
  const id = await addJob(sandbox)
  sandbox.env.PERKS_UNATTENDED = "1"
  const commands = [["add", ...DAILY], ["update", id], ["remove", id], ["run", id], ["tick", id], ["daemon"]]
  for (const { stderr } of await Promise.all(commands.map((args) => cli(sandbox, ...args))))
    expect(stderr).toContain("unattended run")
})

test("the launcher survives a runtime and a package that have moved, reads no .env, and logs when it finds neither", async () => {
  sandbox.write({ ".env": "LEAK=1", "bunfig.toml": 'preload = ["./missing.ts"]' })
  const id = await addJob(sandbox, { gate: { command: 'printf %s "$LEAK$BUN_BE_BUN"' } })
  const script = readFileSync(launcherFile(sandbox.env), "utf8").replace(/ PATH=.*/, ` PATH='${sandbox.path("~/new")}'`)
  sandbox.write({ "~/new/.keep": "" })
  async function tickWith(text) {
    writeFileSync(launcherFile(sandbox.env), text)
    makeDue(sandbox, id)
    return (await sandbox.spawn(["/bin/sh", launcherFile(sandbox.env), "tick", id]).exited).stdout
  }
  const moved = script.replaceAll(process.execPath, "/gone/bun")
  expect(await tickWith(moved)).toBe("")
  symlinkSync(OPENCODE_BIN, sandbox.path("~/new/opencode"))
  expect(await tickWith(moved)).toContain("Nothing to do")
  sandbox.write({ "~/new/perks": '#!/bin/sh\necho "new $*"' })
  expect(await tickWith(moved.replaceAll(BIN, "/gone/bin.js"))).toBe(`new scheduler tick ${id}\n`)
  expect((await cli(sandbox, "logs", id)).stdout).toContain("Cannot find the scheduler")
  expect(readFileSync(launcherFile(sandbox.env), "utf8")).not.toContain("/gone/")
})

test("the daemon fires what is due, refuses to start twice, and satisfies doctor", async () => {
  const id = await addJob(sandbox, { gate: { command: "true" } })
  const levels = async () =>
    (await checks(await loadConfig({ directory: sandbox.directory, env: sandbox.env }))).map(({ level }) => level)
  expect(await levels()).toEqual(["ok", "error"])
  makeDue(sandbox, id)
  const daemon = sandbox.spawn([process.execPath, BIN, "daemon"])
  await waitFor(() => readJob(sandbox.env, id).state.skips?.last?.gate === "idle")
  expect(await levels()).toEqual(["ok"])
  expect((await cli(sandbox, "daemon")).stderr).toContain("already running")
  expect((await daemon.kill("SIGTERM")).exitCode).toBe(0)
})

test("the command that is offered in place of consent creates the same job, whose timeout follows its goal", async () => {
  await using sandbox = await scriptedSandbox({ files: { "tfcode.json": { scheduler: { backend: "daemon" } } } })
  const changes = {
    cron: "0 9 * * 1-5",
    prompt: `/goal It's "$(done)" --max-minutes 60`,
    checklist: ["-one", "two"],
    gate: { command: "git status -s", active_hours: "08:00-18:00" },
    policy: { max_daily_cost: null },
    once: true,
  }
  const perks = `perks() { shift; "${process.execPath}" "${import.meta.dirname}/bin.ts" "$@"; }`
  const { stdout } = await sandbox.spawn(["sh", "-c", `${perks}; ${shellCommand(changes)} --json`]).exited
  expect(JSON.parse(stdout)).toMatchObject({ ...changes, timeout: 3660 })
})
