import { expect, setDefaultTimeout, test } from "bun:test"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { parseDocument } from "@agent-perks/config"
import { createSandbox } from "@agent-perks/testkit"
import { BIN, HUB, perks, stamping } from "../hub.fixture.ts"

setDefaultTimeout(120_000)

const hubUrl = pathToFileURL(join(HUB, "../../../..")).href

test("init makes OpenCode load the hub, and is safe to repeat", async () => {
  const saying =
    'export default async () => ({ "chat.headers": async (_, { headers }) => { headers["x-hub"] = "on" } })'
  await using sandbox = await createSandbox({ files: { ".tfcode/plugins/a.js": saying } })
  expect((await perks(sandbox, "init")).stdout).toContain("Added the hub")
  const written = sandbox.read("opencode.json")
  expect((await perks(sandbox, "init")).stdout).toContain("already")
  await sandbox.opencode("run", "hello")
  expect(sandbox.model.requests.at(-1).headers["x-hub"]).toBe("on")
  expect(sandbox.read("opencode.json")).toBe(written)
})

test.each([
  ['{\n  // keep me\n  "plugin": [\n    "a", // keep me too\n  ],\n}\n', ["a", hubUrl]],
  ['\uFEFF{\r\n\t"model": "x" // keep me\r\n}\r\n', [hubUrl]],
  ['{ "plugin": [] /* keep me */ }', [hubUrl]],
  ["// keep me", [hubUrl]],
])("init keeps what %j holds", async (text, plugin) => {
  await using sandbox = await createSandbox({ files: { "opencode.jsonc": text } })
  await perks(sandbox, "init")
  const after = sandbox.read("opencode.jsonc")
  expect(parseDocument("", after.replace("\uFEFF", "")).data.plugin).toEqual(plugin)
  for (const line of text.split("\n").filter((line) => line.includes("// keep"))) expect(after).toContain(line)
  expect(after).toContain("keep me")
  expect([after[0], /[^\r]\n/.test(after)]).toEqual([text[0], !text.includes("\r")])
})

test("init --global covers every project", async () => {
  await using sandbox = await createSandbox()
  const { plugin: before = [] } = JSON.parse(sandbox.read("~/.config/opencode/opencode.json"))
  await perks(sandbox, "init", "--global")
  expect(JSON.parse(sandbox.read("~/.config/opencode/opencode.json"))).toMatchObject({
    plugin: [...before, hubUrl],
    model: "mock/m1",
  })
  expect(JSON.parse((await perks(sandbox, "init", "--json")).stdout).changed).toBe(false)
})

test("init --global adds to the one global list that OpenCode reads", async () => {
  await using sandbox = await createSandbox({ plugins: ["mine"], files: { "~/.config/opencode/opencode.jsonc": "{}" } })
  const { plugin: before } = JSON.parse(sandbox.read("~/.config/opencode/opencode.json"))
  await perks(sandbox, "init", "--global")
  expect(JSON.parse(sandbox.read("~/.config/opencode/opencode.json")).plugin).toEqual([...before, hubUrl])
  sandbox.write({ "~/.config/opencode/opencode.jsonc": { plugin: [] } })
  await perks(sandbox, "init", "--global")
  expect(JSON.parse(sandbox.read("~/.config/opencode/opencode.jsonc")).plugin).toEqual([hubUrl])
})

test("the command reads neither the project's .env nor its bunfig.toml", async () => {
  await using sandbox = await createSandbox({
    files: {
      ".env": "NAME=leaked",
      "bunfig.toml": 'preload = ["./p.js"]',
      "p.js": 'console.log("ran")',
      "tfcode.json": { plugin: ["a{env:NAME}"] },
    },
  })
  expect(JSON.parse((await sandbox.spawn([BIN, "list", "--json"]).exited).stdout).plugins.at(-1).name).toBe("a")
})

test("list shows order and source, and runs nothing", async () => {
  await using sandbox = await createSandbox({
    plugins: [HUB, "theirs"],
    files: {
      "tfcode.json": { plugin: [["b@1.0.0", { key: "hush" }], "a"] },
      ".tfcode/plugins/a.js": "process.exit(3)",
    },
  })
  const { stdout, exitCode } = await perks(sandbox, "list")
  expect(stdout).toMatch(/1\. +b@1\.0\.0 +project +tfcode\.json\n +2\. +a +directory +\.tfcode\/plugins\n/)
  expect(stdout).toMatch(/own lists .*:\n +theirs[\s\S]*Skipped:\n +a +project .*replaced by/)
  expect(exitCode).toBe(0)
  const json = (await perks(sandbox, "list", "--json")).stdout
  expect(JSON.parse(json).plugins.map(({ name }) => name)).toEqual(["b", "a"])
  expect(json).not.toContain("hush")
})

test("doctor passes a sound project, though a plugin leaves a timer", async () => {
  await using sandbox = await createSandbox({
    plugins: [HUB],
    files: { ".tfcode/plugins/a.js": `setInterval(() => {}, 1000); console.log("noise")\n${stamping("a")}` },
  })
  const { stdout, exitCode } = await perks(sandbox, "doctor", "--json")
  expect([JSON.parse(stdout).ok, exitCode]).toEqual([true, 0])
  expect(stdout).toContain("Plugin a starts")
})

test("doctor names each problem and its fix, and exits non-zero", async () => {
  await using sandbox = await createSandbox({
    env: { PERKS_HOST_BIN: "/nonexistent/opencode" },
    files: { ".tfcode/plugins/a.js": "export default async () => {}", ".tfcode/plugins/b.mjs": "" },
  })
  const { stdout, exitCode } = await perks(sandbox, "doctor")
  for (const part of [
    "/nonexistent/opencode does not run",
    "→ Run: perks init",
    "Plugin a failed to start",
    "b.mjs is not picked up",
  ])
    expect(stdout).toContain(part)
  expect(exitCode).toBe(1)
})

test.each(["init", "list", "doctor"])("%s names the line of a broken config", async (command) => {
  await using sandbox = await createSandbox({ files: { "tfcode.json": "{\n  perks: {}\n}" } })
  const { stdout, stderr, exitCode } = await perks(sandbox, command)
  expect(stdout + stderr).toContain("tfcode.json:2:3: unexpected text")
  expect(exitCode).toBe(1)
})

test("enable says so when OpenCode would not notice", async () => {
  await using sandbox = await createSandbox()
  expect((await perks(sandbox, "enable", "goal")).stdout).toContain("Run: perks init")
  await perks(sandbox, "init")
  expect((await perks(sandbox, "enable", "loops")).stdout).not.toContain("perks init")
})

test("--version begins with the package's", async () => {
  await using sandbox = await createSandbox()
  expect((await perks(sandbox, "--version")).stdout).toStartWith((await import("../../package.json")).version)
})

test("init and enable keep an unquoted reference", async () => {
  const [theirs, ours] = ['"server": { "port": {env:PORT} }', '"gateway": { "port": {env:PORT} }']
  await using sandbox = await createSandbox({
    files: { "opencode.json": `{\n  ${theirs}\n}`, "tfcode.json": `{\n  ${ours}\n}` },
    env: { PORT: "4321" },
  })
  await perks(sandbox, "init")
  await perks(sandbox, "enable", "goal")
  const { hubListed, plugins } = JSON.parse((await perks(sandbox, "list", "--json")).stdout)
  expect([hubListed, plugins[0]?.name]).toEqual([true, "goal"])
  expect(sandbox.read("opencode.json")).toMatch(/"server": \{\s*"port": \{env:PORT\}/)
  expect(sandbox.read("tfcode.json")).toMatch(/"gateway": \{\s*"port": \{env:PORT\}/)
})
