import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { createSandbox } from "@agent-perks/testkit"
import { BIN, COMMIT_GUARD, fileOf } from "./manifests.fixture.ts"

setDefaultTimeout(120_000)

test("perks manifest lists, validates and tests, and stores nothing", async () => {
  await using sandbox = await createSandbox({ files: { ...COMMIT_GUARD, [fileOf("bad")]: { name: "good" } } })
  const perks = (...args) => sandbox.spawn([process.execPath, BIN, "manifest", ...args]).exited
  const facts = JSON.stringify({ tool: "bash", args: { command: "echo rm -rf /" } })
  const [list, all, one, file, tested, typo] = await Promise.all([
    perks("list", "--json"),
    perks("validate"),
    perks("validate", "commit-guard"),
    perks("validate", fileOf("bad")),
    perks("test", "commit-guard", "tool.execute.before", facts),
    perks("test", "commit-guard", "event", '{"tpye":"session.idle"}'),
  ])
  expect(JSON.parse(list.stdout).map(({ status }) => status)).toEqual(["invalid", "enabled"])
  expect([all, one, file].map(({ exitCode }) => exitCode)).toEqual([1, 0, 1])
  expect(file.stdout).toContain('bad/plugin.json:2:3: name: must be "bad"')
  expect(tested.stdout).toContain("Blocked: destructive command")
  expect(typo.stderr).toContain('did you mean "type"')
  expect(existsSync(sandbox.path("~/.local/state/tfcode/manifests"))).toBe(false)
})
