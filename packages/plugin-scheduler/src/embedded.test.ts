import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, readdirSync, rmSync } from "node:fs"
import { createHost } from "../../host/src/embed.ts"
import { launcherFile } from "./launcher.ts"
import { logFile } from "./paths.ts"
import { cli } from "./scheduler.fixture.ts"
import { scriptedSandbox } from "./scripted.fixture.ts"

setDefaultTimeout(120_000)

const files = { "tfcode.json": { perks: { scheduler: true }, scheduler: { backend: "systemd" } } }

async function open(directory, env) {
  const host = await createHost({ directory, env })
  const call = async (tool, args) => JSON.parse(await host.tools[tool].execute(args, { sessionID: "ses_1" }))
  return { call, list: () => call("list_jobs", { offset: 0, limit: 100 }), [Symbol.asyncDispose]: host.dispose }
}

test("each embedded host finds its jobs, launcher and timers through its own env", async () => {
  await using sandbox = await scriptedSandbox({ files })
  await using other = await scriptedSandbox()
  const { id } = JSON.parse((await cli(sandbox, "add", "--cron", "0 9 * * *", "--prompt", "Test", "--json")).stdout)
  rmSync(launcherFile(sandbox.env))
  await using host = await open(sandbox.directory, sandbox.env)
  await using otherHost = await open(sandbox.directory, other.env)

  expect([sandbox, other].map(({ env }) => existsSync(launcherFile(env)))).toEqual([true, false])
  expect(await host.list()).toMatchObject({ total: 1, jobs: [{ id }] })
  expect(await otherHost.list()).toMatchObject({ total: 0 })
  expect(await host.call("get_job", { id })).toMatchObject({ can_fire: true, log: logFile(sandbox.env, id) })

  await host.call("delete_job", { id })
  expect(await host.list()).toMatchObject({ total: 0 })
  expect(readdirSync(sandbox.path("~/.config/systemd/user"))).toEqual([])
  expect(sandbox.read("~/calls")).toContain(`disable --now tfcode-job-${id}.timer`)
  expect((await cli(sandbox, "logs", id)).stdout).toContain("deleted: The job is removed.")
})
