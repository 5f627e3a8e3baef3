import { describe, expect, setDefaultTimeout, test } from "bun:test"
import { symlinkSync } from "node:fs"
import { join } from "node:path"
import { createSandbox, waitFor } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { createHost } from "../embed.ts"
import { perks } from "../hub.fixture.ts"
import { addExamples, EXAMPLES, plugins, RECORDER, recorded, TRANSCRIPT } from "./messages.fixture.ts"

setDefaultTimeout(120_000)

const context = { channel: "irc", sender: "u1", messageId: "m1" }
const adding = (label) => `exports.hooks = { transformIncoming: (text) => text + " ${label}" }`
const impatient = { "tfcode.json": { tinyagi: { timeoutMs: 1000 } } }

async function open(files, { prepare, env } = {}) {
  const sandbox = await createSandbox({ files })
  prepare?.(sandbox)
  const logged = []
  const onLog = ({ level, message }) => logged.push(`${level} ${message}`)
  const host = await createHost({ directory: sandbox.directory, env: { ...sandbox.env, ...env }, onLog })
  sandbox.onDispose(host.dispose)
  const incoming = async (text) => (await host.messages.transformIncoming(text, context)).text
  return { ...sandbox, host, messages: host.messages, logged, incoming }
}

describe("discovery", () => {
  test("loads every kind of module, through links too, in the byte order of the names", async () => {
    const files = {
      ...plugins({
        b: `export const hooks = { transformIncoming: (text) => text + " esm" }`,
        a10: `module.exports = { hooks: { word: " this", transformIncoming(text) { return text + this.word } } }`,
        a2: `\uFEFFexport default {\r\n hooks: { transformIncoming: (text) => text + " default" } }`,
        Z: adding("cjs"),
        d: `const word = await Promise.resolve(" await"); export const hooks = { transformIncoming: (text) => text + word }`,
        ".hidden": adding("hidden"),
      }),
      "~/.tinyagi/plugins/Z/index.ts": adding("the source of a compiled plugin"),
      "~/.tinyagi/plugins/c/index.ts": `import type { Hooks } from "tinyagi/src/lib/plugins"
        export const hooks: Hooks = { transformIncoming: (text: string) => text + " ts" }`,
      "~/elsewhere/index.js": adding("link"),
    }
    const prepare = ({ path }) => symlinkSync(path("~/elsewhere"), path("~/.tinyagi/plugins/é link"))
    await using bot = await open(files, { prepare })
    expect([bot.host.failures, bot.host.warnings]).toEqual([[], []])
    expect(await bot.incoming("go")).toBe("go cjs this default esm ts await link")
  })

  test("TINYAGI_HOME moves the home, and ctx.log names the plugin", async () => {
    const source = `exports.activate = (ctx) => { ctx.log("WARN", ctx.getTinyAGIHome()); ctx.log("DEBUG", ctx.getTinyClawHome()) }`
    const files = { "~/other/plugins/a/index.js": source, ...plugins({ b: adding("b") }) }
    await using bot = await open(files, { env: { TINYAGI_HOME: "~/other" } })
    await bot.host.dispose()
    expect(bot.messages.plugins).toEqual(["a"])
    expect(bot.logged).toEqual([`warn [plugin:a] ${bot.home}/other`, `debug [plugin:a] ${bot.home}/other`])
  })

  test("what looks like a plugin but cannot run is pointed out", async () => {
    const files = {
      ...plugins({ empty: "", slip: "exports.hooks = { transformIncomming: (text) => text }" }),
      "~/.tinyagi/plugins/loose.js": "",
      "~/.tinyagi/plugins/main/main.js": "",
      "tfcode.json": { tinyagi: { timeoutMs: "soon" } },
    }
    await using bot = await open(files, { prepare: ({ path }) => symlinkSync("gone", path("~/.tinyagi/plugins/dead")) })
    expect(bot.host.warnings).toEqual(
      [
        "dead",
        "a plugin is a folder",
        "no index.js",
        "tinyagi.timeoutMs",
        "does nothing",
        'mean "transformIncoming"',
      ].map((words) => expect.stringContaining(words)),
    )
  })

  test.each([
    [false, []],
    [true, ["a"]],
  ])("with the perk %p, %j is activated, once", async (tinyagi, names) => {
    const source = `exports.activate = (ctx) => ctx.log("INFO", "up")`
    await using bot = await open({ ...plugins({ a: source }), "tfcode.json": { perks: { tinyagi } } })
    await bot.host.dispose()
    expect(bot.logged).toEqual(names.map((name) => `info [plugin:${name}] up`))
    expect(await bot.incoming("go")).toBe("go")
  })
})

describe("the flow", () => {
  test("handle emits the guide's flow in its order, with every field", async () => {
    const shout = `exports.hooks = { transformIncoming: (text) => ({ text: text + "?", metadata: { asked: true } }), transformOutgoing: (text) => text + "!" }`
    await using bot = await open(plugins({ recorder: RECORDER, shout }))
    const agent = { id: "coder", name: "Coder", provider: "p", model: "m" }
    const reply = await bot.messages.handle(
      { ...context, message: "hi", agent },
      (text, { metadata }) => `${text} ${metadata.asked}`,
    )
    expect(reply).toEqual({ text: "hi? true!", metadata: {} })
    const timestamp = expect.any(Number)
    const who = { agentId: "coder", agentName: "Coder", timestamp }
    expect(recorded(bot)).toEqual([
      { type: "message_received", timestamp, ...context, message: "hi" },
      { type: "agent_routed", ...who, provider: "p", model: "m", isTeamRouted: false },
      { type: "incoming", text: "hi", ...context, originalMessage: "hi" },
      { type: "chain_step_start", ...who, fromAgent: null },
      { type: "chain_step_done", ...who, responseText: "hi? true", responseLength: 8 },
      { type: "outgoing", text: "hi? true", ...context, originalMessage: "hi" },
      { type: "response_ready", timestamp, ...context, agentId: "coder", responseText: "hi? true!", responseLength: 9 },
    ])
  })

  test("metadata is merged, the later plugin winning, and messages in flight stay apart", async () => {
    await using bot = await open(
      plugins({
        a: `exports.hooks = { transformOutgoing: async (text) => { await new Promise((go) => setTimeout(go, text.length % 3)); return { text: text + "a", metadata: { parseMode: "html", of: text } } } }`,
        b: `exports.hooks = { transformOutgoing: (text) => text + "b" }`,
        c: `exports.hooks = { transformOutgoing: (text) => ({ text, metadata: { parseMode: "markdown" } }) }`,
      }),
    )
    const staysApart = fc.asyncProperty(fc.array(fc.string({ unit: "binary" })), async (texts) => {
      const results = await Promise.all(texts.map((text) => bot.messages.transformOutgoing(text, context)))
      expect(results).toEqual(texts.map((of) => ({ text: `${of}ab`, metadata: { parseMode: "markdown", of } })))
    })
    await fc.assert(staysApart, { seed: 1, numRuns: 40 })
  })

  test("named listeners come before *, newer names work, and fields cannot replace type", async () => {
    const source = `exports.activate = (ctx) => {
      for (const name of ["*", "chain_step_done", "agent:response", "chain_step_don"]) ctx.on(name, (event) => ctx.log("INFO", [name, event.type, event.content].join())) }`
    await using bot = await open(plugins({ a: source }))
    bot.messages.emit("chain_step_done", { responseText: "said", type: "forged" })
    await bot.host.dispose()
    expect(bot.logged.map((line) => line.split("] ")[1])).toEqual([
      'there is no event "chain_step_don"; did you mean "chain_step_done"?',
      "chain_step_done,chain_step_done,",
      "agent:response,agent:response,said",
      "*,chain_step_done,",
    ])
  })
})

describe("a plugin that fails", () => {
  test.each([
    ["() => { throw new Error('boom') }", "boom"],
    ["() => { const loop = {}; loop.loop = loop; throw loop }", "Circular"],
    ["async () => { throw null }", "null"],
    ["() => ({ then(_, reject) { reject('thenable') } })", "thenable"],
    ["() => {}", "returned undefined"],
    ["async () => 7", "returned 7"],
    ["() => ['a']", "instead of a string"],
    ["() => ({ metadata: { a: 1 } })", "instead of a string"],
    ["() => ({ text: 'lost', metadata: 'x' })", "instead of a string"],
    ["() => ({ text: 'lost', metadata: { a: 1, get b() { throw new Error('getter') } } })", "getter"],
    ["() => new Promise(() => {})", "did not finish within 1 s"],
  ])("with the transform %s is named and passed over", async (transform, cause) => {
    const bad = `exports.hooks = { transformIncoming: ${transform} }`
    await using bot = await open({ ...plugins({ a: adding("a"), bad, c: adding("c") }), ...impatient })
    expect(await bot.messages.transformIncoming("go", context)).toEqual({ text: "go a c", metadata: {} })
    await bot.host.dispose()
    expect(bot.logged).toEqual([expect.stringMatching(`^error \\[plugin:bad\\] transformIncoming failed: .*${cause}`)])
  })

  test.each([
    ["exports.hooks = {", "failed to load"],
    ["require('not-installed/' + 'at all')", "failed to load"],
    ["exports.hooks = { transformOutgoing: true }", "is not a function"],
    [
      `${adding("bad")}; exports.activate = (ctx) => { ctx.on("*", () => ctx.log("INFO", "alive")); throw 1n }`,
      "failed to start: 1n",
    ],
    [`${adding("bad")}; exports.activate = () => new Promise(() => {})`, "did not finish"],
  ])("to start (%s) leaves nothing behind", async (bad, cause) => {
    await using bot = await open({ ...plugins({ bad, c: adding("c") }), ...impatient })
    expect(bot.host.failures).toMatchObject([{ plugin: "bad", message: expect.stringContaining(cause) }])
    expect((await bot.messages.handle({ ...context, message: "go" }, (text) => text)).text).toBe("go c")
    await bot.host.dispose()
    expect(bot.logged).toEqual([expect.stringContaining("[plugin:bad]")])
  })

  test("in a listener stops no other listener", async () => {
    const bad = `exports.activate = (ctx) => {
      ctx.on("*", () => { throw new Error("sync") }); ctx.on("*", async () => { throw new Error("async") }); ctx.on("*", () => new Promise(() => {})) }`
    await using bot = await open({ ...plugins({ bad, recorder: RECORDER }), ...impatient })
    bot.messages.emit("processor_start", { agents: [], teams: [] })
    expect(recorded(bot)).toHaveLength(1)
    await bot.host.dispose()
    expect(bot.logged.map((line) => line.split("failed: ")[1])).toEqual([
      "sync",
      "async",
      "it did not finish within 1 s",
    ])
  })
})

describe("background work", () => {
  test("dispose stops a plugin's intervals, and leaves the program's alone", async () => {
    await using bot = await open(
      plugins({ a: `exports.activate = (ctx) => { setInterval(() => ctx.log("INFO", "tick"), 1) }` }),
    )
    let ticks = 0
    const own = setInterval(() => ticks++, 1)
    bot.onDispose(() => clearInterval(own))
    await waitFor(() => bot.logged.length > 0)
    await bot.host.dispose()
    const [logged, before] = [bot.logged.length, ticks]
    await waitFor(() => ticks > before + 10)
    expect([bot.logged.length, own.hasRef()]).toEqual([logged, true])
  })

  const program = (ending) => `
    import { createHost } from ${JSON.stringify(import.meta.resolve("../embed.ts"))}
    const host = await createHost({ directory: "." })
    console.log((await host.messages.transformIncoming("go", {})).text)
    ${ending}`
  const stray = `
    setInterval(() => {}, 1e6)
    exports.activate = async () => { await null; setTimeout(() => {}, 1e6); setTimeout(() => { throw new Error("in a timer") }) }
    exports.hooks = { async transformIncoming(text) {
      setInterval(() => {}, 1e6); Promise.reject(new Error("dropped"))
      await new Promise((go) => setTimeout(go, 50))
      return text + " on"
    } }`

  test("stray timers and rejections neither hold a program nor end it", async () => {
    await using sandbox = await createSandbox({ files: { ...plugins({ stray }), "main.ts": program("") } })
    const { exitCode, stdout, stderr } = await sandbox.spawn([process.execPath, "main.ts"]).exited
    expect([exitCode, stdout]).toEqual([0, "go on\n"])
    for (const cause of ["in a timer", "dropped"])
      expect(stderr).toContain(`[plugin:stray] background work failed: ${cause}`)
  })

  test("the program's own stray rejection still ends it", async () => {
    const files = { ...plugins({ stray }), "main.ts": program(`Promise.reject(new Error("its own"))`) }
    await using sandbox = await createSandbox({ files })
    const { exitCode, stderr } = await sandbox.spawn([process.execPath, "main.ts"]).exited
    expect(exitCode).not.toBe(0)
    expect(stderr).toContain("its own")
  })
})

test("the channel bot runs the four example plugins, and ends with its input", async () => {
  await using sandbox = await createSandbox()
  addExamples(sandbox)
  const bot = sandbox.spawn([process.execPath, join(EXAMPLES, "channel-bot/bot.ts")], { stdin: "see a.ts\nbuy SPAM\n" })
  const { exitCode, stdout, stderr } = await bot.exited
  expect(stdout).toBe(
    "bot (markdown): You said: see `a.ts`\nbot (markdown): You said: [A message was removed as junk]\n",
  )
  expect(stderr).toContain("[plugin:analytics] 2 in, 2 out")
  expect(sandbox.read(TRANSCRIPT)).toContain('you on terminal: "buy SPAM"')
  expect(exitCode).toBe(0)
})

test("perks list and perks doctor show the plugins", async () => {
  const files = {
    ...plugins({ good: adding("a"), torn: "{" }),
    "tfcode.json": { perks: { tinyagi: true }, auth: { codx: {} } },
  }
  await using sandbox = await createSandbox({ files })
  const [list, doctor] = await Promise.all([perks(sandbox, "list"), perks(sandbox, "doctor")])
  expect(list.stdout).toMatch(/toothfairyai[\s\S]*Message plugins, in this order:\n +1\. +good +~\/\.tinyagi/)
  expect(doctor.stdout).toMatch(
    /did you mean "codex"[\s\S]*Message plugin good starts[\s\S]*Plugin torn failed to load/,
  )
})
