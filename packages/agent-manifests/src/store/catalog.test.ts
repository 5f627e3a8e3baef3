import { expect, setDefaultTimeout, test } from "bun:test"
import { rmSync, statSync, utimesSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { before, blocking, fileOf, project, withTool } from "../manifests.fixture.ts"

setDefaultTimeout(120_000)

const blocks = async (at, word) => (await at.before("bash", { command: word })) === "no"

test("a person's edits apply from the next call, even one that keeps the file's size and time", async () => {
  await using at = await project()
  at.write({ [fileOf("one")]: before(blocking("aa")) })
  await sleep(50)
  expect(await blocks(at, "aa")).toBe(true)
  const { atime, mtime } = statSync(at.path(fileOf("one")))
  at.write({ [fileOf("one")]: before(blocking("bb")) })
  utimesSync(at.path(fileOf("one")), atime, mtime)
  expect([await blocks(at, "aa"), await blocks(at, "bb")]).toEqual([false, true])
  rmSync(at.path(fileOf("one")))
  expect(await blocks(at, "bb")).toBe(false)
  expect(at.logged.at(-1)).toContain("no longer has 1 guard")
})

test("a guard whose file breaks goes on blocking, after a restart too, and is listed as invalid", async () => {
  await using at = await project([{ ...withTool({ type: "response", text: "" }), ...before(blocking("aa")) }])
  at.write({ [fileOf("one")]: "{ oops" })
  expect(await blocks(at, "aa")).toBe(true)
  expect(at.tools()).toEqual(["plugin_manage"])
  await at.restart()
  expect(await blocks(at, "aa")).toBe(true)
  expect(await at.manage("list")).toMatch(/✗ one \(invalid; still enforcing 1 guard.*\n.*plugin.json:1:3/)
  at.write({ [fileOf("one")]: { ...before(blocking("aa")), enabled: false } })
  expect(await blocks(at, "aa")).toBe(false)
  at.write({ [fileOf("one")]: "" })
  expect(await blocks(at, "aa")).toBe(false)
})

test("a bad manifest leaves the others working, and misnamed files and missing scripts are listed", async () => {
  await using at = await project(
    [before(blocking("aa"), { match: { tool: "x" }, action: { type: "shell", command: "scripts/no.sh" } })],
    {
      [fileOf("bad")]: "[]",
      ".tfcode/plugin/spelling/plugins.json": "{}",
      ".tfcode/plugin/loose.json": "{}",
      ".tfcode/plugins/plural/plugin.json": "{}",
      ".tfcode/plugin/lib/shared.js": "",
      ".tfcode/plugin/script.js": "",
    },
  )
  expect(await blocks(at, "aa")).toBe(true)
  const listed = at.api.list()
  expect(listed.filter(({ status }) => status === "invalid").map(({ name }) => name)).toEqual([
    "bad",
    "spelling",
    "loose",
    "plural",
  ])
  expect(listed.find(({ name }) => name === "one").warnings).toEqual(["scripts/no.sh does not exist"])
})

test("of two tools with one name the first wins, and only the other is warned of", async () => {
  const saying = (name) => ({ ...withTool({ type: "response", text: name }), name })
  await using at = await project([saying("b"), saying("a")])
  expect(await at.call("mine", {})).toBe("a")
  expect(["a", "b"].map((name) => at.api.read(name).warnings.length)).toEqual([0, 1])
})

test("an unattended run ignores edits, and blocks once a guard's script is tampered with", async () => {
  const script = ".tfcode/plugin/one/scripts/check.sh"
  const checked = { match: { tool: "read" }, action: { type: "shell", command: "scripts/check.sh" } }
  await using at = await project(
    [before(blocking("aa"), checked)],
    { [script]: "#!/bin/sh\ntrue" },
    { PERKS_UNATTENDED: "1" },
  )
  at.write({ [fileOf("one")]: { name: "one" } })
  expect([await blocks(at, "aa"), await at.before("read", {})]).toEqual([true, {}])
  at.write({ [script]: "#!/bin/sh\n" })
  expect(await at.before("read", {})).toContain("scripts/check.sh of the guard one changed")
  expect(at.tools()).toEqual([])
})
