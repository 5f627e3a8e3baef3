// What holds where bubblewrap is not installed. The tests of a running sandbox are in peers/.

import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, mkdirSync, symlinkSync } from "node:fs"
import { fileURLToPath } from "node:url"
import { NO_SANDBOX, runConfined } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import { createSandbox, serve } from "@agent-perks/testkit"
import { useScriptedBackend } from "../../../internal/runs/src/scripted.fixture.ts"

setDefaultTimeout(120_000)

const PERKS = [process.execPath, fileURLToPath(new URL("../../host/src/bin.ts", import.meta.url))]
const touch = { tool: "bash", args: { command: "echo > ran" } }

async function withoutBubblewrap(options) {
  const machine = await createSandbox({ files: { "~/.netrc": "canary" }, ...options })
  mkdirSync(machine.path("~/bin"))
  for (const name of ["git", "bash", "sh", "cat", "mkfifo", "rm", "rg"])
    symlinkSync(Bun.which(name, { PATH: machine.env.PATH }), machine.path(`~/bin/${name}`))
  machine.env.PATH = machine.path("~/bin")
  return machine
}

test("listed by itself, it refuses commands with the fix, and still holds the file tools", async () => {
  await using machine = await withoutBubblewrap({ plugins: [new URL("./index.ts", import.meta.url)] })
  const opencode = await serve(machine)
  const { calls } = await opencode.prompt("Go", [
    touch,
    { tool: "read", args: { filePath: machine.path("~/.netrc") } },
    "Done",
  ])
  expect(calls.map(({ error }) => error)).toEqual([
    expect.stringContaining("apt install bubblewrap socat"),
    expect.stringContaining("to sandbox.allow_read"),
  ])
  expect(existsSync(machine.path("ran"))).toBe(false)
})

test("with no settings, a run ends before it spends anything, and names the fix and the command that opts out", async () => {
  await using machine = await withoutBubblewrap({ guards: ["sandbox"] })
  const perks = (...args) => machine.spawn([...PERKS, ...args]).exited
  const advice = /apt install bubblewrap socat.*`perks disable sandbox`/
  expect((await perks("run", "Work")).stderr).toMatch(advice)
  expect(machine.model.requests).toEqual([])
  expect(await perks("doctor", "--quick")).toMatchObject({ exitCode: 1, stdout: expect.stringMatching(advice) })
  expect((await perks("list")).stdout).toMatch(/○ +sandbox.*on in unattended runs/)

  expect((await perks("disable", "sandbox")).stdout).toContain("Unattended runs go without sandbox too")
  machine.model.script(touch, "Done")
  expect((await perks("run", "Work")).exitCode).toBe(0)
  expect(existsSync(machine.path("ran"))).toBe(true)
})

test.each([
  [{}, false],
  [{ perks: { sandbox: false } }, true],
  [{ sandbox: { mode: "container" } }, true],
])(
  "with the settings %j, whether a check from outside a run may go without bubblewrap is %j",
  async (settings, runs) => {
    await using machine = await withoutBubblewrap({ guards: ["sandbox"], files: { "tfcode.json": settings } })
    const { directory: cwd, env } = machine
    const checking = runConfined(await loadConfig({ directory: cwd, env }), ["sh", "-c", ":"], {
      cwd,
      env,
      timeoutMs: 9000,
    })
    expect(await checking.catch((error) => error)).toMatchObject(runs ? { exitCode: 0 } : { code: NO_SANDBOX })
  },
)

test("a job is told as it is saved, and a run with a setup command is not sent to the checkout", async () => {
  const files = { "tfcode.json": { workspace: { setup: "true" }, scheduler: { backend: "daemon" } } }
  await using machine = useScriptedBackend(await withoutBubblewrap({ guards: ["sandbox"], files }))
  await machine.spawn(["sh", "-c", "git add -A; git -c user.name=T -c user.email=t@example.com commit -m Start"]).exited
  const json = async (...args) => JSON.parse((await machine.spawn([...PERKS, ...args, "--json"]).exited).stdout)
  const reason = expect.stringMatching(/^The sandbox cannot start.*to false\.$/)
  expect((await json("scheduler", "add", "--cron", "0 0 1 1 *", "--prompt", "Work")).problems).toContainEqual(reason)
  expect(await json("run", "Work")).toMatchObject({ code: "load-failed", reason })
})
