import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { createSandbox, startOpenCode } from "@agent-perks/testkit"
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
  const refusal = sandbox.line === 1 ? "nobody can be asked: bash touch undecided" : "touch undecided failed"
  expect((await sandbox.opencode("run", "go")).stderr).toContain(refusal)
  expect(existsSync(sandbox.path("undecided"))).toBe(false)
  expect([existsSync(sandbox.path("yes")), existsSync(sandbox.path("no"))]).toEqual([true, false])
})

test("a slow denial holds even under `opencode run --auto`", async () => {
  await using sandbox = await asking({ ".tfcode/plugins/gate.js": gate(500) })
  sandbox.model.script(touch("no"), touch("yes"), touch("undecided"))
  // OpenCode 1 also takes a flag before the subcommand, which must not hide `run` from the hub.
  await sandbox.opencode(...(sandbox.line === 1 ? ["-m", "mock/m1"] : []), "run", "--auto", "go")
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
  await using opencode = await startOpenCode({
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
  const [{ system }] = (await opencode.prompt("go")).requests
  // OpenCode 1 loads `both.js` after the hub. OpenCode 2 refuses it, so the hub loads it in its listed place.
  expect(system.match(/<(both|ours|future)>/g)).toEqual(
    opencode.line === 1 ? ["<ours>", "<both>"] : ["<both>", "<ours>"],
  )
  expect(opencode.warnings()).toMatch(
    new RegExp(`Plugin future failed to load: it needs OpenCode >=99, and this is ${opencode.line}\\.\\d+\\.\\d+`),
  )
})
