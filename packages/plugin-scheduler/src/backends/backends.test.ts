import { afterEach, beforeEach, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, readdirSync, readFileSync } from "node:fs"
import type { Sandbox } from "@agent-perks/testkit"
import { deleteJob, updateJob } from "../manage.ts"
import { addJob, projectOf } from "../scheduler.fixture.ts"
import { scriptedSandbox } from "../scripted.fixture.ts"
import { readJob } from "../store.ts"
import { viewJob } from "../view.ts"
import { chooseBackend } from "./index.ts"
import { launchd } from "./launchd.ts"

setDefaultTimeout(120_000)

let sandbox: Sandbox
beforeEach(async () => {
  sandbox = await scriptedSandbox()
})
afterEach(() => sandbox.dispose())
const project = (backend) => projectOf(sandbox, backend)

test.each([
  ["systemd", "~/.config/systemd/user", 2],
  ["launchd", "~/Library/LaunchAgents", 1],
])("%s: entries hold no prompt or key, and each job removes exactly its own", async (backend, folder, files) => {
  sandbox.write({ [`${folder}/mine.timer`]: "mine" })
  sandbox.env.MY_KEY = "sk-private"
  const one = await addJob(sandbox, { prompt: "Confidential", name: "Hush", env: ["MY_KEY"] }, backend)
  const other = await addJob(sandbox, {}, backend)
  const names = () => readdirSync(sandbox.path(folder))
  const count = (id) => names().filter((name) => name.includes(id)).length
  expect([count(one), count(other)]).toEqual([files, files])
  const texts = [...names().map((name) => `${folder}/${name}`), "~/.local/state/tfcode/scheduler/launch.sh"].map(
    sandbox.read,
  )
  expect(texts.join()).not.toMatch(/Confidential|Hush|sk-private|perl/i)

  expect(await updateJob(project(backend), one, { enabled: false })).toMatchObject({
    status: "disabled",
    can_fire: false,
  })
  expect([count(one), count(other)]).toEqual([0, files])
  expect(await updateJob(project(backend), one, { enabled: true })).toMatchObject({ can_fire: true, problems: [] })
  await deleteJob(project(backend), other)
  expect([count(one), count(other), count("mine")]).toEqual([files, 0, 1])
  expect(sandbox.read("~/calls")).toMatch(new RegExp(`(disable --now|bootout) \\S*${other}`))
})

test("crontab: the user's own lines are kept byte for byte", async () => {
  const mine = Buffer.from("# caf\xe9\r\nMAILTO=me\n\n0 1 * * * backup # tfcode-job-other\n", "latin1")
  sandbox.write({ "~/crontab": mine })
  const ids = await Promise.all([addJob(sandbox, { cron: "5 9 * * 1-5" }, "crontab"), addJob(sandbox, {}, "crontab")])
  expect(sandbox.read("~/crontab")).toMatch(new RegExp(`^5,20,35,50 \\* \\* \\* \\* .*${ids[0]}$`, "m"))
  await deleteJob(project("crontab"), ids[0])
  expect(ids.map((id) => sandbox.read("~/crontab").includes(id))).toEqual([false, true])
  await updateJob(project("daemon"), ids[1], {})
  expect(readFileSync(sandbox.path("~/crontab"))).toEqual(mine)
})

test("a crontab that cannot be read is not written over", async () => {
  sandbox.write({ "~/no-crontab": "" })
  const view = await viewJob(sandbox.env, readJob(sandbox.env, await addJob(sandbox, {}, "crontab")))
  expect(view).toMatchObject({ can_fire: false, problems: [expect.stringContaining("permission denied")] })
  expect(existsSync(sandbox.path("~/crontab"))).toBe(false)
})

test("a job says so when nothing can fire it", async () => {
  sandbox.write({ "~/no-systemctl": "" })
  for (const backend of ["systemd", "daemon"]) {
    const view = await viewJob(sandbox.env, readJob(sandbox.env, await addJob(sandbox, {}, backend)))
    expect(view).toMatchObject({ can_fire: false, problems: [expect.stringContaining("Nothing will fire this job")] })
  }
})

test("auto takes systemd only where the user's bus answers", async () => {
  const mac = process.platform === "darwin"
  expect(await chooseBackend(sandbox.env, "auto")).toBe(mac ? "launchd" : "systemd")
  sandbox.env.PATH = sandbox.path("~/empty")
  expect(await chooseBackend(sandbox.env, "auto")).toBe(mac ? "launchd" : "daemon")
})

test("warns of a logout, and of the folders that macOS protects", async () => {
  const { caveats } = await viewJob(sandbox.env, readJob(sandbox.env, await addJob(sandbox, {}, "systemd")))
  expect(String(caveats)).toContain("enable-linger")
  expect(String(await launchd.caveats(sandbox.env, sandbox.path("~/Documents/app")))).toContain("macOS asks")
  expect(String(await launchd.caveats(sandbox.env, sandbox.path("~/Documents2")))).not.toContain("macOS asks")
})
