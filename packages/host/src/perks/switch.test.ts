import { expect, setDefaultTimeout, test } from "bun:test"
import { execFileSync } from "node:child_process"
import { loadConfig, PERKS, parseDocument } from "@agent-perks/config"
import { createSandbox } from "@agent-perks/testkit"
import { perks } from "../hub.fixture.ts"
import { recommendPerks } from "./recommend.ts"
import { switchPerks } from "./switch.ts"

setDefaultTimeout(120_000)

const GLOBAL = "~/.config/tfcode/tfcode.json"
const dataOf = (sandbox, file) => parseDocument("", sandbox.read(file).replace("\uFEFF", "")).data

test.each([
  [{}, GLOBAL],
  [{ "opencode.json": {}, "~/.config/tfcode/tfcode.jsonc": "" }, `${GLOBAL}c`],
  [{ "tfcode.json": {}, [GLOBAL]: {} }, "tfcode.json"],
  [{ "tfcode.json": {}, ".tfcode/tfcode.jsonc": { perks: null } }, ".tfcode/tfcode.jsonc"],
])("with %j, perks are written to %s", async (files, file) => {
  await using sandbox = await createSandbox({ files })
  const [switched] = await switchPerks(sandbox, ["Goal"], true)
  expect([switched.file, dataOf(sandbox, file).perks]).toEqual([sandbox.path(file), { goal: true }])
})

test("comments and layout stay, and the legacy block is beaten but never written", async () => {
  const legacy = '\t"builtin": { "goal": { "enabled": true } }, // old\r\n'
  await using sandbox = await createSandbox({ files: { "tfcode.json": `\uFEFF{\r\n${legacy}}\r\n` } })
  expect((await perks(sandbox, "disable", "goal")).stdout).toContain("○ goal is off")
  const text = sandbox.read("tfcode.json")
  expect([text[0], /[^\r]\n/.test(text), text.includes("// old")]).toEqual(["\uFEFF", false, true])
  expect(dataOf(sandbox, "tfcode.json")).toEqual({ perks: { goal: false }, builtin: { goal: { enabled: true } } })
})

test("processes that write at once lose nothing", async () => {
  await using sandbox = await createSandbox({ files: { "tfcode.json": "{}" } })
  await Promise.all(PERKS.map((perk) => perks(sandbox, "enable", perk)))
  expect(Object.keys(dataOf(sandbox, "tfcode.json").perks).sort()).toEqual(PERKS.toSorted())
})

test("an override is reported, and a typo or a broken file changes nothing", async () => {
  await using sandbox = await createSandbox({ files: { "~/managed/tfcode.json": { perks: { vibeguard: true } } } })
  const { stdout, exitCode } = await perks(sandbox, "disable", "vibeguard")
  expect([stdout, exitCode]).toEqual([expect.stringMatching(/still on: .*managed.tfcode.json overrides/), 1])
  await expect(switchPerks(sandbox, ["goal", "loop"], true)).rejects.toThrow('did you mean "loops"')
  expect(dataOf(sandbox, GLOBAL).perks).toEqual({ vibeguard: false })
  sandbox.write({ "tfcode.json": "{ oops" })
  await expect(switchPerks(sandbox, ["goal"], true)).rejects.toThrow("tfcode.json:1:3")
})

test.each(["", " \r\n", "\uFEFF"])(
  "a tfcode.json that holds only %j is broken, and enabling a perk fills it",
  async (text) => {
    await using sandbox = await createSandbox({ files: { "tfcode.json": text } })
    await expect(loadConfig(sandbox)).rejects.toThrow("tfcode.json: the file is empty")
    expect(await switchPerks(sandbox, ["vibeguard"], true)).toMatchObject([
      { enabled: true, file: sandbox.path("tfcode.json") },
    ])
  },
)

test("recommendations come from what is really there, and hold no secret", async () => {
  await using sandbox = await createSandbox({ files: { ".env.example": "" } })
  async function reasons() {
    const found = await recommendPerks(await loadConfig(sandbox))
    // Whether this machine can notify is not the test's to say.
    return Object.fromEntries(
      found.filter(({ name }) => name !== "notifications").map(({ name, reason }) => [name, reason]),
    )
  }
  expect(await reasons()).toEqual({})
  execFileSync("git", ["remote", "add", "origin", "https://me:hunter2@gitea.example/a/b.git"], {
    cwd: sandbox.directory,
  })
  sandbox.write({
    ".env.local": "",
    "package.json": { scripts: { test: "x" } },
    "tfcode.json": { loops: {}, perks: { goal: true } },
  })
  expect(await reasons()).toEqual({
    vibeguard: expect.stringContaining(".env.local"),
    gateway: "a remote is on gitea.example, whose webhooks could start the agent",
    loops: expect.stringContaining("has settings for it"),
  })
})
