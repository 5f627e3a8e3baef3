// What holds where bubblewrap is not installed. The tests of a running sandbox are in peers/.

import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, mkdirSync, symlinkSync } from "node:fs"
import { fileURLToPath } from "node:url"
import { createSandbox, serve } from "@agent-perks/testkit"

setDefaultTimeout(120_000)

const PERKS = [process.execPath, fileURLToPath(new URL("../../host/src/bin.ts", import.meta.url))]
const touch = { tool: "bash", args: { command: "echo > ran" } }

async function withoutBubblewrap() {
  const machine = await createSandbox({
    plugins: [new URL("./index.ts", import.meta.url)],
    files: { "~/.netrc": "canary" },
  })
  mkdirSync(machine.path("~/bin"))
  for (const name of ["git", "bash", "sh", "cat", "mkfifo", "rm", "rg"])
    symlinkSync(Bun.which(name, { PATH: machine.env.PATH }), machine.path(`~/bin/${name}`))
  machine.env.PATH = machine.path("~/bin")
  return machine
}

test("listed by itself, it refuses commands with the fix, and still holds the file tools", async () => {
  await using machine = await withoutBubblewrap()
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

test("a run ends before it spends anything, and doctor prints the fix, unless a container is the sandbox", async () => {
  await using machine = await withoutBubblewrap()
  const perks = (...args) => machine.spawn([...PERKS, ...args]).exited
  expect((await perks("run", "Work")).stderr).toContain("apt install bubblewrap socat")
  expect(machine.model.requests).toEqual([])
  expect(await perks("doctor", "--quick")).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining("apt install bubblewrap"),
  })

  machine.write({ "tfcode.json": { sandbox: { mode: "container" } } })
  machine.model.script(touch, "Done")
  expect((await perks("run", "Work")).exitCode).toBe(0)
  expect(existsSync(machine.path("ran"))).toBe(true)
})
