import { describe, expect, test } from "bun:test"
import { lstatSync, symlinkSync } from "node:fs"
import { createSandbox, listen } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { z } from "zod"
import { editDocument, loadConfig, parseSettings, readDocument } from "./index.ts"

async function load(files, env = {}) {
  await using sandbox = await createSandbox({ files })
  return await loadConfig({ directory: sandbox.directory, env: { ...sandbox.env, ...env } })
}

describe("files as people save them", () => {
  test.each([
    '\uFEFF{\r\n  "perks": { "goal": true }\r\n}\r\n',
    '// why\n{ /* because */ "perks": { "goal": true, }, }',
    '{ "perks": { "goal": "{env:ON}" } }',
    '{ "perks": { "goal": {env:ON} }, "model": "{file:absent}" }',
  ])("%j switches the perk on", async (text) => {
    expect((await load({ "tfcode.json": text }, { ON: "true" })).builtin("goal").on).toBe(true)
  })

  test.each([
    ['{\n  "perks": { "goal": true }', "tfcode.json:2:28: expected a closing }"],
    ["{ “perks”: {} }", "tfcode.json:1:3: unexpected text"],
    ['{ "plugin": ["C:\\Projects"] }', "write each backslash twice"],
    ["[]", "expected an object"],
    ['{ "perks": {},\n"perks": {} }', 'tfcode.json:2:1: "perks" is given twice'],
    ['{ "Perks": {} }', 'did you mean "perks"'],
    ['{ "plugins": [] }', 'did you mean "plugin"'],
    ['{ "perks": { "VibeGuard": true } }', 'did you mean "vibeguard"'],
    ['{ "perks": { "gaol": true } }', 'did you mean "goal"'],
    ['{ "perks": { "goal": "yes" } }', 'tfcode.json:1:14: perks.goal must be true or false, not "yes"'],
    ['{ "perks": ["goal"] }', "perks must be an object"],
    ['{ "builtin": { "goal": true } }', "builtin.goal.enabled must be true or false"],
    [Buffer.from("\uFEFF{}", "utf16le"), "save it as UTF-8"],
  ])("%j is refused with its cause", async (text, message) => {
    await expect(load({ "tfcode.json": text })).rejects.toThrow(message)
  })

  test("a perk that only TF Code has is a warning", async () => {
    expect((await load({ "tfcode.json": { perks: { teleport: true } } })).warnings).toEqual([
      expect.stringContaining("teleport"),
    ])
  })
})

describe("layers", () => {
  const schema = z.strictObject({
    port: z.int().default(1),
    routes: z.record(z.string(), z.strictObject({ secret: z.string() })).default({}),
  })

  test("opencode.json lies just beneath the tfcode.json of its level, and options win", async () => {
    const config = await load({
      "~/.config/tfcode/tfcode.json": { gateway: { port: 2, routes: { a: { secret: "global" } } } },
      "opencode.json": { gateway: { port: 3, routes: { b: { secret: "opencode" } } } },
      "tfcode.json": { gateway: { routes: { b: { secret: "tfcode" } } } },
    })
    expect(config.section("gateway", schema)).toEqual({
      port: 3,
      routes: { a: { secret: "global" }, b: { secret: "tfcode" } },
    })
    expect(config.section("gateway", schema, { port: 4 }).port).toBe(4)
    expect(config.section("absent", schema).port).toBe(1)
  })

  test("perks in a weak source beat the legacy block in a strong one", async () => {
    const config = await load({
      "~/.config/tfcode/tfcode.json": { perks: { goal: false } },
      "tfcode.json": { builtin: { goal: { enabled: true }, email: { enabled: true } } },
    })
    expect([config.builtin("goal").on, config.builtin("email").on]).toEqual([false, true])
  })

  test("a wrong value names file, line, key and what was expected", async () => {
    const config = await load({ "tfcode.json": { gateway: { port: "80", routes: { a: { secert: "x" } } } } })
    const section = (options) => () => config.section("gateway", schema, options)
    expect(section()).toThrow("tfcode.json:3:5: gateway.port: Invalid input: expected number")
    expect(section()).toThrow('tfcode.json:6:9: gateway.routes.a.secert: unknown key; did you mean "secret"?')
    expect(section()).toThrow("tfcode.json:5:7: gateway.routes.a.secret:")
    expect(section({ port: 1.5 })).toThrow("the plugin's options: gateway.port")
  })

  test("what a reference holds stays text", async () => {
    const awkward = '"}, "x": "$& {env:HOME}\\'
    await using sandbox = await createSandbox({
      files: { "tfcode.json": { s: { a: "{env:A}", b: "{file:b}" }, t: { c: "{file:c}" } }, b: `${awkward}\n` },
    })
    const config = await loadConfig({ directory: sandbox.directory, env: { ...sandbox.env, A: awkward } })
    expect(config.section("s", z.unknown())).toEqual({ a: awkward, b: awkward })
    expect(() => config.section("t", z.unknown())).toThrow(/tfcode.json:7:5: \{file:c\} needs .* which does not exist/)
  })

  test("a login's remote config is fetched with its token, and its last copy serves offline", async () => {
    const server = await listen(async ({ url, headers }, response) => {
      const pointer = { remote_config: { url: `${server.url}/more`, headers: { authorization: "{env:ORG}" } } }
      response.end(
        JSON.stringify(url === "/more" ? { perks: { vibeguard: headers.authorization === "t0ken" } } : pointer),
      )
    })
    await using sandbox = await createSandbox({
      guards: ["vibeguard"],
      files: {
        "~/.local/share/opencode/auth.json": { [server.url]: { type: "wellknown", key: "ORG", token: "t0ken" } },
      },
    })
    const read = (env) => loadConfig({ directory: sandbox.directory, env: { ...sandbox.env, ...env } })
    expect((await read()).builtin("vibeguard").on).toBe(true)
    await server.close()
    const offline = await read()
    expect([offline.builtin("vibeguard").on, offline.warnings]).toEqual([true, [expect.stringContaining("last copy")]])
    await expect(read({ XDG_CACHE_HOME: sandbox.path("empty") })).rejects.toThrow("no earlier copy")
  })
})

test("an edit changes one value, and keeps comments and a symbolic link", async () => {
  await using sandbox = await createSandbox({ files: { real: "" } })
  const file = sandbox.path("link")
  symlinkSync(sandbox.path("real"), file)
  const settings = fc.dictionary(
    fc.stringMatching(/^[a-z]{1,4}$/),
    fc.oneof(fc.string(), fc.boolean(), fc.array(fc.integer())),
  )
  const property = fc.property(settings, fc.constantFrom("", "  ", "\t"), fc.string(), (data, indent, value) => {
    sandbox.write({ real: `// above\n${JSON.stringify(data, null, indent)} // below\n` })
    editDocument(file, ["perks", "x"], value)
    expect(JSON.parse(JSON.stringify(readDocument(file).data))).toEqual({ ...data, perks: { x: value } })
    expect(sandbox.read("real")).toMatch(/^\/\/ above\n[\s\S]*\/\/ below\n$/)
  })
  fc.assert(property, { seed: 1, numRuns: 50 })
  expect(lstatSync(file).isSymbolicLink()).toBe(true)
})

test("an edit leaves unquoted references as they were written", async () => {
  const kept = ['"port": {env:PORT}', '"name": "{env:NAME}"', "// {env:NOTE}"]
  await using sandbox = await createSandbox({
    files: { "tfcode.json": `{ "perks": { "goal": {env:GOAL} }, ${kept.join(", ")}\n}` },
    env: { PORT: "4321", GOAL: "true" },
  })
  editDocument(sandbox.path("tfcode.json"), ["perks", "loops"], true)
  for (const text of [...kept, '"goal": {env:GOAL}']) expect(sandbox.read("tfcode.json")).toContain(text)
  const { builtin } = await loadConfig({ directory: sandbox.directory, env: sandbox.env })
  expect([builtin("goal").on, builtin("loops").on]).toEqual([true, true])
})

test.each([
  [{ backend: "deamon" }, 'backend: unknown value "deamon"; did you mean "daemon"?'],
  [{ backend: "windows" }, 'expected one of "auto"|"daemon"'],
  [{ push: { url: "x", tokn: "y" } }, 'push.tokn: unknown key; did you mean "token"?'],
  [{ push: 1 }, "push: expected a URL"],
  [{ queue: {} }, "queue.url: is missing"],
])("the typo in %j is named", (value, message) => {
  const target = z.strictObject({ url: z.string(), token: z.string().optional() })
  const push = z.union([z.string(), target], "expected a URL")
  const schema = z.strictObject({ backend: z.enum(["auto", "daemon"]), push, queue: target }).partial()
  expect(() => parseSettings(schema, value, () => "here")).toThrow(message)
})

test("the files that the settings name are those of every source, with escapes decoded", async () => {
  const config = await load({
    "~/.config/tfcode/tfcode.json": { email: { password: "{file:~/key}" } },
    "opencode.jsonc": '{ /* {file:old} */ "model": "\\u007bfile:keys\\/a}" }',
  })
  expect(config.referencedFiles()).toEqual([
    `${config.env.HOME}/key`,
    `${config.directory}/old`,
    `${config.directory}/keys/a`,
  ])
})

test.each([
  [{}, { on: false, inRuns: true }],
  [{ perks: { sandbox: true, vibeguard: true } }, { on: true, inRuns: true }],
  [{ perks: { sandbox: false, vibeguard: false } }, { on: false, inRuns: false }],
])("with the settings %j, VibeGuard and the sandbox are %j", async (settings, state) => {
  await using sandbox = await createSandbox({ guards: ["vibeguard", "sandbox"], files: { "tfcode.json": settings } })
  const [own, inRun] = await Promise.all(
    ["", "1"].map((mark) =>
      loadConfig({ directory: sandbox.directory, env: { ...sandbox.env, PERKS_UNATTENDED: mark } }),
    ),
  )
  for (const perk of ["vibeguard", "sandbox"]) {
    expect(own.builtin(perk)).toMatchObject(state)
    expect(inRun.builtin(perk).on).toBe(state.inRuns)
  }
  expect(inRun.builtin("plugins").on).toBe(false)
})
