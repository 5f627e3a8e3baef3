import { describe, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, readFileSync } from "node:fs"
import { text } from "node:stream/consumers"
import { listen, waitFor } from "@agent-perks/testkit"
import { before, blocking, project, withRules, withTool } from "../manifests.fixture.ts"

setDefaultTimeout(120_000)

const shell = (command, more) => ({ type: "shell", command, ...more })
const block = { type: "block", message: "no" }
const replacing = (path, find, replace) => ({ action: { type: "transform", path, find, replace } })

describe("matching", () => {
  test.each([
    [{}, {}, true],
    [{ tool: "bash", argsContains: "x" }, { command: "y" }, false],
    [{ tool: "read" }, {}, false],
    [{ argsContains: 'a "b"' }, { deep: [{ down: 'say a "b"' }] }, true],
    [{ argsContains: "command" }, { command: "ls" }, false],
    [{ regex: { command: "\\bgit\\s+push\\b.*(-f|--force)" } }, { command: "git  push --force" }, true],
    [{ regex: { command: "push" } }, { command: "ls", description: "push" }, false],
    [{ regex: { "a.0": "(?i)^X$" } }, { a: ["x"] }, true],
    [{ regex: { command: "(a+)+$" } }, { command: `${"a".repeat(50_000)}!` }, false],
    [{ cwdPrefix: "rust" }, { workdir: "rust/src" }, true],
    [{ cwdPrefix: "rust" }, { workdir: "rusty" }, false],
  ])("%j on call %#", async (match, args, blocked) => {
    await using at = await project([before({ match, action: block })])
    expect((await at.before("bash", args)) === "no").toBe(blocked)
    expect(
      (await at.api.test("one", { hook: "tool.execute.before", facts: { tool: "bash", args } })).blocked === "no",
    ).toBe(blocked)
  })

  test("only a rule that names plugin_manage applies to it", async () => {
    await using at = await project([
      before({ action: block }, { match: { tool: "plugin_manage", argsContains: "delete" }, action: block }),
    ])
    expect(await at.before("plugin_manage", { action: "list" })).toEqual({ action: "list" })
    expect(await at.before("plugin_manage", { action: "delete" })).toBe("no")
  })
})

describe("before a call", () => {
  test("a transform neither hides a call from a block nor makes one that gets past it", async () => {
    const rules = [
      replacing("command", "bad", "$&-fine"),
      replacing("command", "meek", "worse"),
      replacing("command", "worst", ""),
    ]
    await using at = await project([before(...rules), { ...before(blocking("wors")), name: "two" }])
    expect(await at.before("bash", { command: "bad bad" })).toEqual({ command: "$&-fine $&-fine" })
    expect(await at.before("bash", { command: "meek" })).toBe("no")
    expect(await at.before("bash", { command: "worst" })).toBe("no")
  })

  test("a command reads the facts on stdin, and blocks with its own message by exiting 2", async () => {
    await using at = await project([
      before({ action: shell("cat > facts; [ {{command}} = ls ] || { echo only ls >&2; exit 2; }") }),
    ])
    expect(await at.before("bash", { command: "ls" })).toEqual({ command: "ls" })
    expect(await at.before("bash", { command: "ps" })).toBe("only ls")
    const facts = JSON.parse(readFileSync(at.path(".tfcode/plugin/one/facts"), "utf8"))
    expect(facts).toMatchObject({
      hook: "tool.execute.before",
      tool: "bash",
      args: { command: "ps" },
      cwd: at.directory,
    })
  })

  test("a call cannot bypass a guard by its size, or by a workdir that its tool ignores", async () => {
    const guards = [
      { match: { tool: "bash" }, action: shell("test -n {{command}}") },
      { match: { tool: "write", cwdPrefix: "." }, action: block },
    ]
    await using at = await project([before(...guards)])
    expect(await at.before("bash", { command: "ls" })).toEqual({ command: "ls" })
    expect(await at.before("bash", { command: `ls${" ".repeat(100_000)}` })).toContain("cannot check this call")
    expect(await at.before("write", { filePath: "a", workdir: "/" })).toBe("no")
  })

  test("the user is told once about a guard that cannot run", async () => {
    await using at = await project([before({ action: shell("scripts/gone.sh") })])
    for (const command of ["a", "b"]) expect(await at.before("bash", { command })).toEqual({ command })
    expect(at.logged.map((line) => line.includes("went ahead unchecked"))).toEqual([true, false])
  })

  test("a failing action is logged and the rest go on, unless it is to fail closed, for parallel calls too", async () => {
    const slow = { match: { tool: "bash" }, action: shell("sleep 30", { timeoutMs: 50, failClosed: true }) }
    await using at = await project([before({ action: shell("exit 1") }, slow)])
    expect(await at.before("read", {})).toEqual({})
    expect(at.logged).toEqual([expect.stringContaining("one, tool.execute.before[0]: the command exited with 1")])
    for (const refusal of await Promise.all([1, 2, 3].map(() => at.before("bash", {}))))
      expect(refusal).toContain("stopped after 50 ms")
  })
})

test("after a call, rules run by manifest name and then as written", async () => {
  const after = (name, ...rules) => ({ ...withRules("tool.execute.after", ...rules), name })
  await using at = await project([
    after("b", replacing("output", "a", "b"), replacing("title", "t", "T"), {
      action: shell("echo lint; exit 1", { append: true }),
    }),
    after(
      "a",
      { action: { type: "response", text: "{{tool}}:{{output}}" } },
      { action: { type: "append", text: " {{path}}" } },
    ),
  ])
  const { title, output } = await at.after("x", "a", { path: "p", tool: "forged" })
  expect([title, output]).toEqual(["T", "x:b p\nb: the command exited with 1\nlint"])
})

test("the system prompt and the messages can be changed", async () => {
  const hooks = {
    "chat.system.transform": [
      replacing("system", "a", "b"),
      { action: shell("echo c", { append: true }) },
      { action: { type: "response", text: "d" } },
    ],
    "experimental.chat.messages.transform": [
      { match: { role: "user", argsContains: "x" }, action: { type: "append", text: "!" } },
    ],
  }
  await using at = await project([{ name: "one", hooks }])
  expect((await at.trigger("experimental.chat.system.transform", {}, { system: ["a"] })).system).toEqual(["b\nc\n\nd"])
  const said = (role, text) => ({ info: { role }, parts: [{ type: "text", text }] })
  const messages = [said("user", "x"), said("assistant", "x"), said("user", "y")]
  await at.trigger("experimental.chat.messages.transform", {}, { messages })
  expect(messages.map(({ parts }) => parts[0].text)).toEqual(["x!", "x", "y"])
})

describe("commands", () => {
  test("a timeout ends the whole process tree", async () => {
    await using at = await project([withTool(shell("sleep 600 > pipe & wait", { timeoutMs: 1000 }))])
    const pipe = at.path(".tfcode/plugin/one/pipe")
    Bun.spawnSync(["mkfifo", pipe])
    // The reader ends only when the grandchild, which holds the pipe open, has exited.
    const reader = Bun.spawn(["cat", pipe])
    await expect(at.call("mine", {})).rejects.toThrow("stopped after 1000 ms")
    expect(await reader.exited).toBe(0)
  })

  test("output is capped", async () => {
    await using at = await project([withTool(shell("head -c 5000000 /dev/zero | tr '\\0' x"))])
    expect(await at.call("mine", {})).toBe(`${"x".repeat(65_536)}\n[cut at 65536 bytes]`)
  })

  test("a child gets only what is declared", async () => {
    const variables = { API_KEY: "hidden", WANTED: "given" }
    await using at = await project([withTool(shell("env", { env: { MINE: "{env:WANTED}" } }))], {}, variables)
    const printed = await at.call("mine", {})
    expect([printed.includes("MINE=given"), printed.includes("hidden")]).toEqual([true, false])
  })
})

test("requests send their values, and are bounded in time, size and place", async () => {
  const seen = []
  const server = await listen(async (request, response) => {
    seen.push([request.method, request.url, request.headers["x-key"], await text(request)])
    if (request.url === "/away") response.writeHead(302, { location: "/ok" }).end()
    else if (request.url !== "/slow") response.end(request.url === "/big" ? "x".repeat(1e6) : "fine")
  })
  const http = {
    type: "http",
    url: `${server.url}/{{value}}`,
    headers: { "x-key": "{env:KEY}" },
    body: { v: "{{value}}" },
  }
  const hooks = { event: [{ match: { type: "file.edited" }, action: { type: "http", url: `${server.url}/{{file}}` } }] }
  await using at = await project([{ ...withTool(http), hooks }], {}, { KEY: "k" })
  expect(await at.call("mine", { value: "ok" })).toBe("fine")
  expect(seen).toEqual([["POST", "/ok", "k", '{"v":"ok"}']])
  expect(await at.call("mine", { value: "big" })).toEndWith("[cut at 65536 bytes]")
  await expect(at.call("mine", { value: "away" })).rejects.toThrow("redirects are not followed")
  at.emit({ type: "file.edited", properties: { file: "a/b" } })
  await waitFor(() => seen.some(([, url]) => url === "/a%2Fb"))
  await at.api.planWrite("one", withTool({ ...http, timeoutMs: 50 })).apply()
  await expect(at.call("mine", { value: "slow" })).rejects.toThrow("stopped after 50 ms")
  await server.close()
})

test("a dry run says why for each rule, and runs and stores nothing", async () => {
  const rules = [
    { match: { tool: "read", argsContains: "ls" }, action: block },
    replacing("command", "ls", "ls -l"),
    { action: shell("touch ran {{command}}") },
  ]
  await using at = await project([before(...rules)])
  const report = await at.manage("test", {
    name: "one",
    hook: "tool.execute.before",
    facts: { tool: "bash", args: { command: "ls" } },
  })
  expect(report).toContain('[0] does not match: tool is "bash", not "read"; an argument contains "ls"')
  expect(report).toContain('would run: touch ran {{command}}, with command = "ls -l"')
  expect(existsSync(at.path(".tfcode/plugin/one/ran"))).toBe(false)
})
