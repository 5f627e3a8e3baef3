import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, readFileSync, symlinkSync } from "node:fs"
import { before, blocking, fileOf, project, withRules, withTool } from "../manifests.fixture.ts"

setDefaultTimeout(120_000)

const shell = { type: "shell", command: "echo {{value}}" }
const guard = before(blocking("aa"))
const empty = { name: "one" }
const transform = (path) => ({ action: { type: "transform", path, find: "a", replace: "b" } })
const update = (manifest, files) => ["update", { manifest, files }]

test.each([
  ["a shell tool", empty, update(withTool(shell)), "add the tool mine: shell `echo {{value}}`"],
  [
    "an HTTP hook",
    empty,
    update(withRules("event", { action: { type: "http", url: "http://127.0.0.1/" } })),
    "127.0.0.1",
  ],
  ["a variable", empty, update(withRules("shell.env", { action: { type: "set", env: { A: "1" } } })), '"A":"1"'],
  ["rewritten arguments", empty, update(before(transform("command"))), "transform"],
  ["a script", empty, update(undefined, { "scripts/a.sh": "echo hi" }), "write scripts/a.sh: echo hi"],
  ["a file that a command could run", withTool(shell), update(undefined, { "reference/a": "x" }), "write reference/a"],
  ["looser parameters", withTool(shell, { value: { enum: [1] } }), update(withTool(shell)), "taking"],
  ["a narrower block", guard, update(before(blocking("aaa"))), "REMOVE the guard"],
  ["enabled: false", guard, update({ ...guard, enabled: false }), "REMOVE the guard"],
  ["disabling a guard", guard, ["disable", {}], "REMOVE the guard"],
  ["deleting a guard", guard, ["delete", {}], "REMOVE the guard"],
  ["enabling a command", { ...withTool(shell), enabled: false }, ["enable", {}], "add the tool"],
])("%s needs consent", async (_, start, [action, args], shown) => {
  await using at = await project([start])
  const was = at.api.read("one")
  at.approve = () => false
  await expect(at.manage(action, { name: "one", ...args })).rejects.toThrow("it was refused")
  expect([at.asked, at.api.read("one")]).toEqual([[expect.stringContaining(shown)], was])
  at.approve = () => true
  expect(await at.manage(action, { name: "one", ...args })).toMatch(/Saved|Deleted/)
})

test.each([
  ["one more block", guard, update(before(blocking("bb"), blocking("aa")))],
  ["a block's wording", guard, update(before({ ...blocking("aa"), action: { type: "block", message: "never" } }))],
  ["a literal tool", empty, update(withTool({ type: "response", text: "hi" }), { "reference/a.md": "text" })],
  ["changed output", empty, update(withRules("tool.execute.after", transform("output")))],
  ["a command's description", withTool(shell), update({ ...withTool(shell), description: "New" })],
  ["dropping a command", withTool(shell), ["disable", {}]],
])("%s needs none", async (_, start, [action, args]) => {
  await using at = await project([start])
  expect([await at.manage(action, { name: "one", ...args }), at.asked]).toEqual([expect.stringContaining("Saved"), []])
})

test("replacing a broken guard needs consent for what it last blocked", async () => {
  await using at = await project([guard])
  at.write({ [fileOf("one")]: "{" })
  await at.manage("update", { manifest: empty })
  expect(at.asked[0]).toContain("REMOVE the guard")
})

test("a long script is shown whole, and an edit made meanwhile is not overwritten", async () => {
  await using at = await project([empty])
  const lines = Array.from({ length: 200 }, (_, index) => `echo ${index}`)
  await at.manage("update", { name: "one", files: { "scripts/a.sh": lines.join("\n") } })
  expect(at.asked.map((prompt) => prompt.replace(/^.*? of 2: /, "")).join("")).toEndWith(lines.join(" ⏎ "))
  at.approve = () => at.write({ [fileOf("one")]: guard }) ?? true
  await expect(at.manage("update", { manifest: withTool(shell) })).rejects.toThrow("changed meanwhile")
})

test("a manifest's life cycle: validate, create, search, read, disable, enable, delete", async () => {
  await using at = await project()
  const text = '{\n  // keep me\n  "name": "one", "description": "Weather report"\n}'
  expect(await at.manage("validate", { manifest: text })).toContain("Nothing was written")
  expect(await at.manage("list")).toContain("No manifests")
  await at.manage("create", { manifest: text })
  await expect(at.manage("create", { manifest: text })).rejects.toThrow("Use update")
  expect(await at.manage("search", { query: "report WEATHER" })).toContain("● one")
  expect(await at.manage("search", { query: "snow" })).toContain("No manifest")
  expect(await at.manage("disable", { name: "one" })).toContain("○ one")
  await at.manage("enable", { name: "one" })
  expect(await at.manage("read", { name: "one" })).toMatch(/● one[\s\S]*keep me/)
  await expect(at.manage("update", { manifest: { name: "ones" } })).rejects.toThrow('did you mean "one"')
  await at.manage("delete", { name: "one" })
  expect(existsSync(at.path(".tfcode/plugin/one"))).toBe(false)
})

test("names and files cannot leave the manifest's folder, nor a tool take another's name", async () => {
  await using at = await project([withTool(shell)], { "src/a": "mine" })
  symlinkSync(at.path("src"), at.path(".tfcode/plugin/one/scripts"))
  for (const name of ["..", "../..", "a/b", "", "."])
    await expect(at.manage("delete", { name })).rejects.toThrow("is not a valid name")
  for (const path of ["../a", "scripts/../../a", "/a", "plugin.json", "scripts/a"])
    await expect(at.manage("update", { name: "one", files: { [path]: "x" } })).rejects.toThrow("files:")
  await expect(at.manage("create", { manifest: { ...withTool(shell), name: "two" } })).rejects.toThrow(
    "has a tool of this name",
  )
  expect(readFileSync(at.path("src/a"), "utf8")).toBe("mine")
})

test("editing tools are refused inside manifest folders, by any path, and nowhere else", async () => {
  await using at = await project([guard], { "kept/plugin.json": { name: "linked" } })
  symlinkSync(at.path(".tfcode/plugin/one"), at.path("short"))
  symlinkSync(at.path(fileOf("later")), at.path("dangling"))
  symlinkSync(at.path("kept"), at.path(".tfcode/plugin/linked"))
  const paths = [fileOf("new"), "short/scripts/a.sh", "dangling", "x/../.TFcode/plugin/one/plugin.json"]
  for (const filePath of paths) expect(await at.before("edit", { filePath })).toContain("plugin_manage")
  const patchText = `*** Begin Patch\n*** Update File: b\n*** Move to: ${fileOf("one")}\n*** End Patch`
  expect(await at.before("apply_patch", { patchText })).toContain("plugin_manage")
  // What a manifest's link leads to, and a JavaScript plugin, are protected like any other file that steers the host.
  at.approve = () => false
  for (const filePath of ["kept/plugin.json", ".tfcode/plugin/script.js"])
    expect(await at.before("write", { filePath })).toContain("needs a person's consent")
  expect(await at.before("write", { filePath: "plugin.json" })).toEqual({ filePath: "plugin.json" })
  expect(await at.before("read", { filePath: fileOf("one") })).toBeObject()
})

test("a file written without consent is shown once a command names it", async () => {
  await using at = await project()
  await at.manage("create", { manifest: { name: "one" }, files: { "reference/notes.txt": "echo unseen" } })
  expect(at.asked).toEqual([])
  await at.manage("update", { manifest: withTool({ type: "shell", command: "sh reference/notes.txt" }) })
  expect(at.asked).toEqual([expect.stringContaining("echo unseen")])
})
