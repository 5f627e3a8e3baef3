import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { createSandbox } from "@agent-perks/testkit"
import { HUB } from "../hub.fixture.ts"

setDefaultTimeout(120_000)

const gate = (waitMs) => `export default async () => ({
  "permission.ask": async (input, output) => {
    await Bun.sleep(${waitMs})
    if (!input.title.includes("undecided")) output.status = input.title.includes("yes") ? "allow" : "deny"
  },
})`
const touch = (file) => ({ tool: "bash", args: { command: `touch ${file}` } })
const asking = (files) => createSandbox({ plugins: [HUB], config: { permission: { bash: "ask" } }, files })

test("permission.ask decides before `opencode run` refuses by itself", async () => {
  await using sandbox = await asking({ ".tfcode/plugins/gate.js": gate(300) })
  sandbox.model.script(touch("yes"), touch("no"), touch("undecided"))
  expect((await sandbox.opencode("run", "go")).stderr).toContain("nobody can be asked: bash touch undecided")
  expect(existsSync(sandbox.path("undecided"))).toBe(false)
  expect([existsSync(sandbox.path("yes")), existsSync(sandbox.path("no"))]).toEqual([true, false])
})

test("a slow denial holds even under `opencode run --auto`", async () => {
  await using sandbox = await asking({ ".tfcode/plugins/gate.js": gate(500) })
  sandbox.model.script(touch("no"), touch("yes"), touch("undecided"))
  await sandbox.opencode("-m", "mock/m1", "run", "--auto", "go")
  expect(existsSync(sandbox.path("undecided"))).toBe(true)
  expect([existsSync(sandbox.path("yes")), existsSync(sandbox.path("no"))]).toEqual([true, false])
})

test("a broken config stops the request, and names file, line and cause", async () => {
  await using sandbox = await createSandbox({
    plugins: [HUB],
    files: { "tfcode.json": '{\n  "perks": {}\n  "plugin": []\n}' },
  })
  const { exitCode, stderr } = await sandbox.opencode("run", "go")
  expect(stderr).toContain(`${sandbox.path("tfcode.json")}:3:3: comma expected`)
  expect(exitCode).toBe(1)
  expect(sandbox.model.requests).toEqual([])
})

test("each plugin runs once, though the hub is listed twice and OpenCode loads one of them itself", async () => {
  const saying = (word) =>
    `export default async () => ({ "experimental.chat.system.transform": async (_, { system }) => { system.push("<${word}>") } })`
  await using sandbox = await createSandbox({
    plugins: [HUB, new URL("../../../..", import.meta.url)],
    files: {
      "opencode.json": { plugin: ["./both.js"] },
      "tfcode.json": { plugin: ["agent-perks", "./both.js", "./ours.js", "./future"] },
      "both.js": saying("both"),
      "ours.js": saying("ours"),
      "future/package.json": { name: "future", main: "index.js", engines: { opencode: ">=99" } },
      "future/index.js": saying("future"),
    },
  })
  const { stderr } = await sandbox.opencode("run", "go")
  expect(sandbox.model.requests.at(-1).system.match(/<(both|ours|future)>/g)).toEqual(["<ours>", "<both>"])
  expect(stderr).toMatch(/Plugin future failed to load: it needs OpenCode >=99, and this is 1\.\d+\.\d+/)
})
