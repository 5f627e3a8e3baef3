import { describe, expect, setDefaultTimeout, test } from "bun:test"
import { pathToFileURL } from "node:url"
import { projectRegistry } from "@agent-perks/builtin"
import { Goal } from "@agent-perks/plugin-goal"
import { createSandbox, freePort, listen } from "@agent-perks/testkit"
import { createHost } from "./embed.ts"
import { hostInOpenCode, stamping } from "./hub.fixture.ts"
import { dispatchOrder } from "./loader/order.ts"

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
    })
    expect(host.plugins.slice(0, 5).map(({ name }) => name)).toEqual([
      "toothfairyai",
      "copilot",
      "codex",
      "goal",
      "remote",
    ])
    expect(await order(host)).toEqual(["remote", "global", "custom", "project!", "home", "folder", "inline", "managed"])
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
  expect(await order(await hostInOpenCode(sandbox))).toEqual(["b", "a", "ours"])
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

describe("builtins", () => {
  const running = ({ directory }) => [...projectRegistry(directory).builtins.keys()]

  test.each([
    [{}, false],
    [{ perks: { goal: true } }, true],
    [{ builtin: { goal: { enabled: true } } }, true],
    [{ perks: { goal: false }, builtin: { goal: { enabled: true } } }, false],
    [{ plugin: ["@agent-perks/plugin-goal"] }, true],
    [{ plugin: ["@agent-perks/plugin-goal"], perks: { goal: false } }, false],
  ])("with %j, Goal runs: %p", async (config, on) => {
    await using sandbox = await createSandbox({ files: { "tfcode.json": config } })
    const host = await open(sandbox)
    expect([running(sandbox), host.failures]).toEqual([on ? ["goal"] : [], []])
    await host.dispose()
  })

  test.each(["before", "after"])(
    "one that OpenCode lists %s the hub runs once, as the hub's copy with the listed options",
    async (when) => {
      const options = { max_turns: 3 }
      const config = { plugin: [["@agent-perks/plugin-goal", options]], perks: { goal: true } }
      await using sandbox = await createSandbox({ files: { "opencode.json": config } })
      const [client, { directory }] = [{}, sandbox]
      const { env } = process
      process.env = sandbox.env
      sandbox.onDispose(() => Object.assign(process, { env }))
      const startListed = () => Goal({ client, directory }, options)
      const early = when === "before" && (await startListed())
      const host = await hostInOpenCode(sandbox, client)
      expect(early || (await startListed())).toEqual({})
      expect(host.has("command.execute.before")).toBe(true)
      expect(projectRegistry(directory).builtins.get("goal").options).toEqual(options)
      await host.dispose()
      expect(running(sandbox)).toEqual([])
    },
  )

  test("an outermost builtin runs its named hooks first and the rest last", () => {
    const hooks = { "shell.env"() {}, "chat.headers"() {} }
    const plugin = (name, outermost) => ({ kind: "builtin", name, hooks, builtin: { outermost } })
    const ordered = dispatchOrder([plugin("goal"), plugin("vibeguard", ["chat.headers"]), plugin("loops")], 1000)
    const orderOf = (hook) => ordered.filter(({ hooks }) => hooks[hook]).map(({ name }) => name)
    expect(orderOf("shell.env")).toEqual(["goal", "loops", "vibeguard"])
    expect(orderOf("chat.headers")).toEqual(["vibeguard", "goal", "loops"])
  })

  test("a guard that cannot start stops model requests", async () => {
    await using sandbox = await createSandbox({
      files: { "tfcode.json": { plugin: [["@agent-perks/plugin-vibeguard", { enabeld: true }]] } },
    })
    await expect((await open(sandbox)).trigger("chat.params", {}, {})).rejects.toThrow(
      /vibeguard failed to start: .*enabeld/,
    )
  })

  test("an embedded host is not taken for `opencode run` because of its program's arguments", async () => {
    const gateway = { port: await freePort(), secret: "shared-with-the-sender", routes: { any: {} } }
    await using sandbox = await createSandbox({
      files: {
        "tfcode.json": { perks: { gateway: true }, gateway },
        "~/agent.js": `const { createHost } = await import(${JSON.stringify(import.meta.resolve("./embed.ts"))})
          const host = await createHost({ directory: ".", onLog() {} })
          console.log((await fetch("http://127.0.0.1:${gateway.port}/health")).status)
          await host.dispose()`,
      },
    })
    expect((await sandbox.spawn([process.execPath, sandbox.path("~/agent.js"), "run"]).exited).stdout).toBe("200\n")
  })

  test.each([
    [undefined, "cannot ask anybody"],
    [() => false, "it was refused"],
    [() => true, undefined],
  ])("consent in an embedded host is up to its onConsent (%#)", async (onConsent, refusal) => {
    await using sandbox = await createSandbox({ files: { "tfcode.json": { perks: { loops: true } } } })
    const host = await open(sandbox, { onConsent })
    const writing = host.trigger(
      "tool.execute.before",
      { tool: "write", sessionID: "s" },
      { args: { filePath: "tfcode.json" } },
    )
    await (refusal ? expect(writing).rejects.toThrow(refusal) : expect(writing).resolves.toBeDefined())
    await host.dispose()
  })
})
