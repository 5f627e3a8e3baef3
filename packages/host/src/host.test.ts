import { describe, expect, setDefaultTimeout, test } from "bun:test"
import { pathToFileURL } from "node:url"
import { board, defineBuiltin } from "@agent-perks/builtin"
import { createSandbox, listen } from "@agent-perks/testkit"
import { createHost } from "./embed.ts"
import { stamping } from "./hub.fixture.ts"

setDefaultTimeout(120_000)

const open = (sandbox, options) => createHost({ directory: sandbox.directory, env: sandbox.env, ...options })
const order = async (host) => (await host.trigger("shell.env", { cwd: "." }, { env: {} })).env.ORDER ?? []

describe("discovery", () => {
  test("scans the five folders, at the top level, for .ts and .js", async () => {
    const loaded = [
      "~/.config/tfcode/plugin/a.js",
      "~/.config/tfcode/plugins/b.ts",
      "~/.tfcode/plugins/c.js",
      ".tfcode/plugin/d.ts",
      ".tfcode/plugins/e f.js",
    ]
    const ignored = ["x.mjs", "x.cjs", "x.mts", "x.d.ts", "._x.js", "sub/x.js"].map((file) => `.tfcode/plugins/${file}`)
    const files = [...loaded, ...ignored, "~/.tfcode/plugin/x.js"].map((file) => [file, stamping(file)])
    await using sandbox = await createSandbox({ files: Object.fromEntries(files) })
    const host = await open(sandbox)
    expect(host.failures).toEqual([])
    expect(await order(host)).toEqual(loaded)
  })

  test("loads every source in the specification's order", async () => {
    const levels = ["remote", "global", "custom", "project", "home", "inline", "managed"]
    await using sandbox = await createSandbox({
      files: {
        ...Object.fromEntries(levels.map((level) => [`~/${level}.js`, stamping(level)])),
        "~/.config/tfcode/tfcode.json": { plugin: ["../../global.js"], perks: { goal: true } },
        "~/custom.json": { plugin: ["./custom.js"] },
        "tfcode.json": { plugin: [["~/project.js", { suffix: "{env:SUFFIX}" }]] },
        "~/.tfcode/tfcode.jsonc": { plugin: ["~/home.js"] },
        ".tfcode/plugins/folder.js": stamping("folder"),
        "~/managed/tfcode.json": { plugin: ["~/managed.js"] },
        "deep/er/.keep": "",
      },
    })
    const remote = await listen(async (_, response) => void response.end('{ "config": { "plugin": ["~/remote.js"] } }'))
    sandbox.onDispose(remote.close)
    const inline = JSON.stringify({ plugin: [pathToFileURL(sandbox.path("~/inline.js"))] })
    const host = await open(sandbox, {
      directory: sandbox.path("deep/er"),
      env: {
        ...sandbox.env,
        SUFFIX: "!",
        OPENCODE_CONFIG: sandbox.path("~/custom.json"),
        OPENCODE_CONFIG_CONTENT: inline,
      },
      wellKnown: remote.url,
      builtins: [fakeBuiltin("goal")],
    })
    expect(await order(host)).toEqual([
      "goal",
      "remote",
      "global",
      "custom",
      "project!",
      "home",
      "folder",
      "inline",
      "managed",
    ])
  })

  test("of two plugins with one name, the higher source's loads, npm or local", async () => {
    await using sandbox = await createSandbox({
      files: {
        "~/.config/tfcode/plugins/twin.js": stamping("global"),
        "tfcode.json": { plugin: ["twin@1.0.0"] },
        ".tfcode/plugins/twin.ts": stamping("project"),
      },
    })
    const host = await open(sandbox)
    expect([await order(host), host.failures]).toEqual([["project"], []])
  })
})

test("plugins that merely share a file name all load, and a weaker source's never displaces a stronger's", async () => {
  await using sandbox = await createSandbox({
    files: {
      "tfcode.json": { plugin: ["./a/check.js", "./b/check.js", "./a/check.js"] },
      "a/check.js": stamping("a"),
      "b/check.js": stamping("b"),
      "~/.config/opencode/plugins/guard.js": stamping("theirs"),
      ".tfcode/plugins/guard.js": stamping("ours"),
    },
  })
  expect(await order(await open(sandbox, { insideOpenCode: true }))).toEqual(["b", "a", "ours"])
})

describe("module shapes", () => {
  const plugin = (label) =>
    `async () => ({ "shell.env": async (_, { env }) => { (env.ORDER ??= []).push("${label}") } })`
  const good = `export default ${plugin("ok")}`
  test.each([
    ["a default function", { "index.js": good }, ["ok"]],
    [
      "{ id, server }, alone",
      { "index.js": `export default { id: "x", server: ${plugin("ok")} }; export const Other = ${plugin("no")}` },
      ["ok"],
    ],
    [
      "several functions",
      { "index.js": `export const A = ${plugin("a")}; export const B = ${plugin("b")}` },
      ["a", "b"],
    ],
    ["one function under two names", { "index.js": `export const A = ${plugin("ok")}; export default A` }, ["ok"]],
    [
      "a constant beside the function",
      { "index.js": `export const VERSION = 1; export const A = ${plugin("ok")}` },
      ["ok"],
    ],
    ["CommonJS", { "index.js": `exports.A = ${plugin("ok")}` }, ["ok"]],
    ["main", { "package.json": { main: "lib/x" }, "lib/x.js": good }, ["ok"]],
    ["module alone", { "package.json": { module: "x.ts" }, "x.ts": good }, ["ok"]],
    ["string exports", { "package.json": { exports: "./x.js" }, "x.js": good }, ["ok"]],
    [
      "conditional exports",
      { "package.json": { exports: { ".": { types: "./no.d.ts", import: "./x.js" } } }, "x.js": good },
      ["ok"],
    ],
    [
      "./server before the rest",
      {
        "package.json": { main: "no.js", exports: { ".": "./no.js", "./server": "./x.js" } },
        "x.js": good,
        "no.js": "",
      },
      ["ok"],
    ],
  ])("%s", async (_, files, expected) => {
    const inFolder = Object.entries(files).map(([file, content]) => [`pkg/${file}`, content])
    await using sandbox = await createSandbox({
      files: { ...Object.fromEntries(inFolder), "tfcode.json": { plugin: ["./pkg"] } },
    })
    const host = await open(sandbox)
    expect([await order(host), host.failures]).toEqual([expected, []])
  })
})

describe("failures", () => {
  test.each([
    ["export default async () => {\n  return {;\n}", /failed to load: .*bad\.js:2: /],
    ['import "./absent.js"; export default async () => ({})', /failed to load: .*absent\.js/],
    [
      'import { tool } from "@agent-perks/core"; export default async () => ({ tool: { t: tool({ description: "", args: { when: tool.schema.date() }, execute() {} }) } })',
      /argument "when" of its tool "t": Date/,
    ],
    ["export const notOne = 1", /exports no function/],
    ["await new Promise(() => {}); export default async () => ({})", /still loading after 1 s/],
    ['export default () => { throw new Error("no key") }', /failed to start: no key/],
    ["export default async () => {}", /returned nothing/],
    ['export default async () => "hooks"', /returned a string/],
    ["export default () => new Promise(() => {})", /still starting after 1 s/],
    ['export default async () => ({ "shell.env": true })', /"shell.env" hook is not a function/],
    ["export default async () => ({ tool: { t: {} } })", /tool "t" needs/],
  ])("%j is named, and the next plugin loads", async (source, cause) => {
    await using sandbox = await createSandbox({
      files: { ".tfcode/plugins/bad.js": source, ".tfcode/plugins/good.js": stamping("good") },
    })
    const host = await open(sandbox, { startTimeoutMs: 1000 })
    expect(host.failures).toMatchObject([{ plugin: "bad", message: expect.stringMatching(cause) }])
    expect(await order(host)).toEqual(["good"])
  })

  test.each([
    "--registry=x",
    "-g",
    "a;touch x",
    "$(touch x)",
    "a@$(touch x)",
    "a@--force",
    "a/../../b",
    "",
    7,
    [["a", "options"]],
  ])("the spec %j is refused with its line", async (spec) => {
    await using sandbox = await createSandbox({ files: { "tfcode.json": { plugin: [spec] } } })
    const $ = () => expect.unreachable("nothing may be installed")
    expect((await open(sandbox, { $ })).failures).toMatchObject([
      { stage: "config", message: expect.stringContaining("tfcode.json:3:5") },
    ])
  })

  test("a misspelt hook is pointed out", async () => {
    await using sandbox = await createSandbox({
      files: { ".tfcode/plugins/a.js": 'export default async () => ({ "tool.execute.befor"() {} })' },
    })
    expect((await open(sandbox)).warnings).toEqual([expect.stringContaining('did you mean "tool.execute.before"')])
  })

  test("a config or dispose hook that hangs is reported and passed over", async () => {
    const hanging =
      "export default async () => ({ config: () => new Promise(() => {}), dispose: () => new Promise(() => {}) })"
    await using sandbox = await createSandbox({ files: { ".tfcode/plugins/a.js": hanging } })
    const reported = []
    const host = await open(sandbox, {
      startTimeoutMs: 1000,
      onError: ({ plugin, hook }) => reported.push(`${plugin} ${hook}`),
    })
    await host.trigger("config", {})
    await host.dispose()
    expect(reported).toEqual(["a config", "a dispose"])
  })

  test("without a server, client.app.log goes to onLog", async () => {
    const logging =
      'export default async ({ client }) => { await client.app.log({ body: { service: "s", level: "info", message: "hi" } }); return {} }'
    await using sandbox = await createSandbox({ files: { ".tfcode/plugins/a.js": logging } })
    const lines = []
    await open(sandbox, { onLog: ({ message }) => lines.push(message) })
    expect(lines).toEqual(["hi"])
  })
})

function fakeBuiltin(perk, more = {}) {
  const start = async ({ options }) => {
    if (options?.fail) throw new Error("bad settings")
    const stamp = async (_, output) => {
      output.env.ORDER = [...(output.env.ORDER ?? []), perk + (options?.suffix ?? "")]
    }
    return { "shell.env": stamp, "chat.headers": stamp }
  }
  const plugin = defineBuiltin({ perk, start })
  const entry = { perk, package: `@agent-perks/plugin-${perk}`, description: "", plugin, imported: false, ...more }
  entry.load = async () => {
    entry.imported = true
    return { plugin }
  }
  return entry
}

describe("builtins", () => {
  test.each([
    [{}, false],
    [{ perks: { goal: true } }, true],
    [{ builtin: { goal: { enabled: true } } }, true],
    [{ perks: { goal: false }, builtin: { goal: { enabled: true } } }, false],
    [{ plugin: ["@agent-perks/plugin-goal"] }, true],
    [{ plugin: ["@agent-perks/plugin-goal"], perks: { goal: false } }, false],
  ])("with %j, imported is %p", async (config, imported) => {
    await using sandbox = await createSandbox({ files: { "tfcode.json": config } })
    const goal = fakeBuiltin("goal")
    const host = await open(sandbox, { builtins: [goal] })
    expect([goal.imported, await order(host), host.failures]).toEqual([imported, imported ? ["goal"] : [], []])
  })

  test.each(["before", "after"])(
    "one that OpenCode lists %s the hub runs once, as the hub's copy with the listed options",
    async (when) => {
      const config = { plugin: [["@agent-perks/plugin-goal", { suffix: "+" }]], perks: { goal: true } }
      await using sandbox = await createSandbox({ files: { "opencode.json": config } })
      const goal = fakeBuiltin("goal")
      const client = {}
      const startListed = () => goal.plugin({ client, directory: sandbox.directory }, { suffix: "+" })
      const early = when === "before" && (await startListed())
      const host = await open(sandbox, { client, builtins: [goal], insideOpenCode: true })
      expect(early || (await startListed())).toEqual({})
      expect(await order(host)).toEqual(["goal+"])
      await host.dispose()
      expect(board(sandbox.directory).builtins.size).toBe(0)
    },
  )

  test("an outermost builtin runs its named hooks first and the rest last", async () => {
    await using sandbox = await createSandbox({
      files: { "tfcode.json": { perks: { goal: true, vibeguard: true, loops: true } } },
    })
    const host = await open(sandbox, {
      builtins: [fakeBuiltin("goal"), fakeBuiltin("vibeguard", { outermost: ["chat.headers"] }), fakeBuiltin("loops")],
    })
    expect(await order(host)).toEqual(["goal", "loops", "vibeguard"])
    expect((await host.trigger("chat.headers", {}, { env: {} })).env.ORDER).toEqual(["vibeguard", "goal", "loops"])
  })

  test("a guard that cannot start stops model requests", async () => {
    await using sandbox = await createSandbox({
      files: { "tfcode.json": { plugin: [["@agent-perks/plugin-vibeguard", { fail: true }]] } },
    })
    const host = await open(sandbox, { builtins: [fakeBuiltin("vibeguard", { guard: true })] })
    await expect(host.trigger("chat.params", {}, {})).rejects.toThrow("vibeguard failed to start: bad settings")
  })
})
