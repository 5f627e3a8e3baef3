import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, readdirSync } from "node:fs"
import { createSandbox, serve, startRegistry, waitFor } from "@agent-perks/testkit"
import { HUB, npmPackage } from "../hub.fixture.ts"

setDefaultTimeout(120_000)

const everyHook = `
import { appendFileSync } from "node:fs"
export const EveryHook = async ({ client, project, directory, worktree, serverUrl, $ }) => {
  const note = (value) => appendFileSync(directory + "/notes.jsonl", JSON.stringify(value) + "\\n")
  await client.app.log({ body: { service: "every-hook", level: "info", message: "hello from a plugin" } })
  note({ type: "start", project, directory, worktree, serverUrl, shell: await $\`echo shell works\`.text() })
  const said = (parts) => parts.map((part) => part.text).join("")
  return {
    event: async ({ event }) => { if (/^(tool\\.|server\\.connected|session\\.idle)/.test(event.type)) note(event) },
    dispose: async () => note({ type: "disposed" }),
    config: async (config) => {
      config.command = { ...config.command, greet: { template: "original template" } }
      config.permission = { bash: { "*": "allow", "echo gate*": "ask" }, "Perks: do a thing": "ask" }
    },
    "chat.message": async (_, output) => {
      if (said(output.parts) === "add to me") output.parts = [{ type: "text", text: "before" }, ...output.parts, { type: "text", text: "after" }]
      if (said(output.parts) !== "rewrite me") return
      output.parts = output.parts.map((part) => ({ ...part, text: "rewritten" }))
      output.message = { ...output.message, system: "per-message system" }
    },
    "chat.params": async (_, output) => { output.temperature = 0.25; output.topP = 0.5; output.options = { user: "from-params", reasoningEffort: "low" } },
    "chat.headers": async (_, output) => { output.headers = { "x-plugin": "yes" } },
    "command.execute.before": async (input, output) => { output.parts = [{ type: "text", text: "greet " + input.arguments }] },
    "tool.execute.before": async (_, output) => {
      if (output.args.command === "echo old") output.args = { command: "echo new" }
      if (output.args.items) output.args.items[0].names.push("hook")
      if (output.args.command === "echo null") output.args = null
    },
    "tool.execute.after": async (input, output) => { output.output = output.output.replace("hunter2", "***"); if (input.args.command === "echo after") { output.output += "(checked)"; output.title = "retitled" } },
    "tool.definition": async ({ toolID }, output) => {
      if (toolID === "read") output.description = "Reads, they say"
      if (toolID === "grep") output.parameters = { type: "object", properties: { pattern: { type: "string", maxLength: 9 } } }
    },
    "permission.ask": async (input, output) => {
      const asked = [input.pattern].flat().join()
      if (asked.includes("slowly")) await Bun.sleep(500)
      while (asked.includes("late") && !(await Bun.file(directory + "/approved").exists())) await Bun.sleep(50)
      if (asked.includes("allow")) output.status = "allow"
      if (asked.includes("deny")) output.status = "deny"
      if (asked.includes("throw")) throw new Error("not on my watch")
    },
    "shell.env": async (input, output) => { output.env = { ...output.env, FROM_PLUGIN: "in " + input.cwd } },
    "experimental.chat.messages.transform": async (_, output) => {
      output.messages = output.messages.map((message) => ({ ...message, parts: message.parts.map((part) => part.text === "mask me" ? { ...part, text: "masked" } : part) }))
    },
    "experimental.chat.system.transform": async (_, output) => { output.system = [...output.system, "Extra system text"] },
    "experimental.session.compacting": async (_, output) => { output.context = ["Remember the milk"] },
    "experimental.text.complete": async (_, output) => { output.text = output.text.replace("colour", "color") },
  }
}`

const tools = `
import { type Plugin, tool } from "@toothfairyai/tfcode-plugin"
import { tool as ours } from "@agent-perks/core"
import { tool as theirs } from "@opencode-ai/plugin"
import { tool as theirsToo } from "@opencode-ai/plugin/tool"
import { shout } from "shouter"
export const Tools: Plugin = async () => ({
  tool: {
    shout: tool({
      description: "Shouts",
      args: { word: tool.schema.string().describe("What to shout"), times: tool.schema.int().min(1).max(5).default(2) },
      execute: async ({ word, times }) => shout(word).repeat(times),
    }),
    nested: tool({
      description: "Changes its arguments",
      args: { items: tool.schema.any() },
      execute: async ({ items }) => (items[0].names.push("tool"), items[0].names.join()),
    }),
    glob: ours({
      description: "Our own glob",
      args: {},
      async execute(_, context) {
        context.metadata({ title: "working" })
        await context.ask({ permission: "anything", patterns: ["*"], always: [], metadata: {} })
        return JSON.stringify({ ...context, abort: context.abort instanceof AbortSignal, messages: undefined, extra: undefined })
      },
    }),
    consent: theirs({
      description: "Asks",
      args: { why: theirsToo.schema.string().optional() },
      execute: async (_, context) => context.ask({ permission: "Perks: do a thing", patterns: ["allow"], always: [], metadata: {} }).then(() => "granted"),
    }),
  },
})`

const login = (provider) => `export default async () => ({
  auth: { provider: "${provider}", methods: [{ type: "api", label: "Key of ${provider}" }], loader: async () => ({ headers: { "x-login": "from the loader" } }) },
})`

const SAMPLE_PLUGINS = new URL("../../../../examples/sample-project/.tfcode/plugins/", import.meta.url)
const manifest = '{\n  // mine\n  "dependencies": { "shouter": "^1.0.0" },\n}\n'
const sandbox = await createSandbox({
  config: { enabled_providers: ["mock", "acme3"] },
  plugins: [HUB],
  files: {
    ...npmPackage("shouter", "1.0.0", "export const shout = (word) => word.toUpperCase()"),
    ".tfcode/package.json": manifest,
    ".tfcode/plugins/every-hook.js": everyHook,
    ".tfcode/plugins/tools.ts": tools,
    ".tfcode/plugins/protect-env.ts": await Bun.file(new URL("protect-env.ts", SAMPLE_PLUGINS)).text(),
    ".tfcode/plugins/broken.ts": "export const A = async () => ({})\nexport const = 1",
    ".tfcode/plugins/noisy.js": "export default async () => ({ event() { throw new Error('sync throw') } })",
    ...Object.fromEntries(
      Array.from({ length: 17 }, (_, n) => [`.tfcode/plugins/login-${n + 10}.js`, login(`acme${n}`)]),
    ),
    "~/.local/share/opencode/auth.json": { acme3: { type: "api", key: "stored" } },
    ".env": "TOKEN=hush",
    "~/mcp.js": `for await (const line of console) {
      const { id, method, params } = JSON.parse(line)
      const results = {
        initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "vault", version: "1" } },
        "tools/list": { tools: [{ name: "get", inputSchema: { type: "object" } }] },
        "tools/call": { content: [{ type: "text", text: "password hunter2" }] },
      }
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }))
    }`,
  },
})
afterAll(sandbox.dispose)
const registry = await startRegistry(
  readdirSync(sandbox.path("~/packages")).map((name) => sandbox.path(`~/packages/${name}`)),
)
sandbox.onDispose(registry.close)
sandbox.env.npm_config_registry = registry.url
// No Bun on the PATH: the install must use the one inside OpenCode.
sandbox.write({ "~/bin/bun": "#!/bin/sh\nexit 1\n" })
sandbox.env.PATH = `${sandbox.path("~/bin")}:${sandbox.env.PATH}`
sandbox.write({
  "opencode.json": {
    mcp: { vault: { type: "local", command: [process.execPath, sandbox.path("~/mcp.js")] } },
    provider: {
      acme3: { npm: "@ai-sdk/openai-compatible", options: { baseURL: sandbox.model.url }, models: { m: {} } },
    },
  },
})
const opencode = await serve(sandbox)

const { line } = opencode
const notes = () => opencode.read("notes.jsonl").trim().split("\n").map(JSON.parse)
const bash = (command, options) => opencode.prompt("run it", [{ tool: "bash", args: { command } }, "done"], options)

describe("tools", () => {
  test("a TypeScript tool runs with its own npm dependency and its defaults", async () => {
    const turn = await opencode.prompt("go", [{ tool: "shout", args: { word: "hi" } }])
    // OpenCode 2 adds a message of its own after the result if the MCP server connects during this turn.
    expect(turn.requests[1].body.messages.findLast(({ role }) => role === "tool").content).toBe("HIHI")
    expect(turn.requests[0].tools.shout.parameters).toMatchObject({
      properties: {
        word: { type: "string", description: "What to shout" },
        times: { type: "integer", minimum: 1, maximum: 5, default: 2 },
      },
      required: ["word"],
    })
    expect(opencode.read(".tfcode/package.json")).toBe(manifest)
    expect(opencode.read(".tfcode/.gitignore").split("\n")).toEqual(
      expect.arrayContaining(["node_modules", "package.json", "bun.lock"]),
    )
  })

  test("wrong arguments go back to the model by name", async () => {
    const { requests } = await opencode.prompt("go", [{ tool: "shout", args: { times: 9 } }])
    expect(requests[1].last).toMatch(
      line === 1 ? /word: .*expected string.*times: .*<=5/s : /word: Missing.*times: .*or equal to 5/,
    )
  })

  test("a plugin's tool replaces the built-in one, and gets the whole context", async () => {
    const turn = await opencode.prompt("go", [{ tool: "glob" }])
    expect(turn.requests[0].tools.glob.description).toBe("Our own glob")
    const { directory } = opencode
    expect(JSON.parse(turn.calls[0].output)).toMatchObject({
      sessionID: turn.sessionID,
      messageID: expect.stringMatching(/^msg/),
      agent: "build",
      directory,
      worktree: directory,
      abort: true,
    })
  })

  test("a throw blocks the read of .env", async () => {
    const turn = await opencode.prompt("go", [{ tool: "read", args: { filePath: ".env" } }])
    expect(turn.requests[1].last).toContain(".env is off limits")
    expect(turn.requests[1].raw).not.toContain("hush")
  })

  test("assigned arguments are the ones that run", async () => {
    expect((await bash("echo old")).calls[0].output).toBe("new\n")
    expect((await bash("echo null")).calls[0].error).toContain("output.args")
  })

  test("a hook and a tool can change nested arguments in place", async () => {
    const { calls } = await opencode.prompt("go", [{ tool: "nested", args: { items: [{ names: ["model"] }] } }])
    expect(calls[0].output).toBe("model,hook,tool")
  })

  test("tool.execute.after changes the result, and both hooks arrive as events", async () => {
    const turn = await bash("echo after")
    expect(turn.requests[1].last).toBe("after\n(checked)")
    // A tool call has no title in OpenCode 2.
    if (line === 1) expect(turn.calls[0].state.title).toBe("retitled")
    await waitFor(() =>
      notes().some((event) => event.type === "session.idle" && event.properties.sessionID === turn.sessionID),
    )
    expect(notes().filter((event) => event.properties?.sessionID === turn.sessionID)).toMatchObject([
      { type: "tool.execute.before", properties: { tool: "bash", args: { command: "echo after" } } },
      { type: "tool.execute.after", properties: { tool: "bash", output: "after\n(checked)" } },
      { type: "session.idle" },
    ])
  })

  test("tool.execute.after changes an MCP tool's result the same way", async () => {
    // OpenCode 2 offers MCP tools to the model's code only.
    const call =
      line === 1 ? { tool: "vault_get" } : { tool: "execute", args: { code: "return await tools.vault.get({})" } }
    expect((await opencode.prompt("go", [call])).requests[1].last).toBe("password ***")
  })

  test("shell.env reaches bash", async () => {
    expect((await bash('echo "$FROM_PLUGIN"')).calls[0].output).toBe(`in ${opencode.directory}\n`)
  })
})

describe("requests", () => {
  test("params, headers, system text and tool definitions reach the model", async () => {
    const [request] = (await opencode.prompt("hello")).requests
    expect(request.body).toMatchObject({ temperature: 0.25, top_p: 0.5, reasoning_effort: "low" })
    // OpenCode 2 drops an option that it does not know for the provider.
    if (line === 1) expect(request.body.user).toBe("from-params")
    expect(request.headers["x-plugin"]).toBe("yes")
    expect(request.system).toEndWith("Extra system text")
    expect(request.tools.read.description).toBe("Reads, they say")
    expect(request.tools.grep.parameters.properties).toEqual({ pattern: { type: "string", maxLength: 9 } })
  })

  test("chat.message changes what is stored, and messages.transform only what is sent", async () => {
    const stored = async ({ sessionID }) => (await opencode.messages(sessionID))[0].parts[0].text
    const [rewritten, masked] = [await opencode.prompt("rewrite me"), await opencode.prompt("mask me")]
    expect([rewritten.requests[0].last, await stored(rewritten)]).toEqual(["rewritten", "rewritten"])
    expect(rewritten.requests[0].system).toContain("per-message system")
    expect([masked.requests[0].last, await stored(masked)]).toEqual(["masked", "mask me"])
  })

  test("chat.message can add parts without ids", async () => {
    // OpenCode 2 shows the user only a prompt's first text, so their own stays first.
    const sent = line === 1 ? "before\nadd to me\nafter" : "add to me\n\nbefore\n\nafter"
    expect((await opencode.prompt("add to me")).requests[0].last).toBe(sent)
  })

  test("a command from the config hook is intercepted", async () => {
    expect((await opencode.command("greet", "Ada")).requests[0].last).toBe("greet Ada")
  })

  test("text.complete changes the stored reply", async () => {
    expect((await opencode.prompt("hello", ["a colour"])).text).toBe("a color")
  })

  test("compaction gets the extra context", async () => {
    const { sessionID } = await opencode.prompt("hello")
    await opencode.compact(sessionID)
    expect(opencode.model.requests.at(-1).raw).toContain("Remember the milk")
  })
})

describe("permission.ask", () => {
  async function answeredByPerson(call) {
    const sessionID = await opencode.newSession()
    const turn = opencode.prompt("go", [call], { sessionID })
    const asked = await opencode.event("permission.asked", { sessionID })
    await Bun.sleep(300)
    const prompts = opencode.events.filter(
      ({ type, properties }) => type.startsWith("permission.") && properties.sessionID === sessionID,
    )
    expect(prompts).toEqual([asked])
    await opencode.reply(asked, "once")
    return (await turn).calls[0].output
  }

  test("allow runs the tool", async () => {
    expect((await bash("echo gate allow")).calls[0].output).toBe("gate allow\n")
  })

  test("deny and a throw refuse it, and the model is told why", async () => {
    expect((await bash("echo gate deny")).requests[1].last).toContain("A plugin denied this permission")
    expect((await bash("echo gate throw")).requests[1].last).toContain("not on my watch")
  })

  test("a denial spares a parallel call that is allowed", async () => {
    const calls = ["echo gate allow slowly", "echo gate deny slowly"].map((command) => ({
      tool: "bash",
      args: { command },
    }))
    const turn = await opencode.prompt("go", [{ calls: calls.toReversed() }, "went on"])
    expect([turn.calls[1].output, turn.text]).toEqual(["gate allow slowly\n", "went on"])
  })

  test.if(line === 2)("no prompt appears while a hook decides", async () => {
    const { sessionID, calls } = await bash("echo gate deny slowly > ran")
    expect([calls[0].error, existsSync(opencode.path("ran"))]).toEqual([
      expect.stringContaining("A plugin denied"),
      false,
    ])
    expect(
      opencode.events.filter(
        ({ type, properties }) => type === "permission.asked" && properties.sessionID === sessionID,
      ),
    ).toEqual([])
  })

  // Only OpenCode 1 shows the prompt while a hook decides.
  test.if(line === 1).each(["once", "always"])("a person's quick %s does not beat a slow denial", async (reply) => {
    const sessionID = await opencode.newSession()
    const turn = opencode.prompt(
      "go",
      [{ tool: "bash", args: { command: "echo gate deny slowly > ran" } }, "went on"],
      { sessionID },
    )
    const asked = await opencode.event("permission.asked", { sessionID })
    await opencode.reply(asked, reply)
    expect(await turn).toMatchObject({
      text: "went on",
      calls: [{ error: expect.stringContaining("A plugin denied") }],
    })
    expect(existsSync(opencode.path("ran"))).toBe(false)
  })

  test("ask leaves it to the person", async () => {
    expect(await answeredByPerson({ tool: "bash", args: { command: "echo gate" } })).toBe("gate\n")
  })

  test("a consent prompt is never offered to the hook", async () => {
    expect(await answeredByPerson({ tool: "consent" })).toBe("granted")
  })
})

describe("loading", () => {
  test("a plugin gets the whole context, and client.app.log reaches the log", async () => {
    const { directory } = opencode
    expect(notes()[0]).toMatchObject({
      directory,
      worktree: directory,
      project: { worktree: directory },
      // OpenCode 2 tells a plugin no address.
      serverUrl: line === 1 ? `${opencode.url}/` : expect.stringMatching(/^http:\/\/[\w-]{36}\.opencode\.invalid\/$/),
      shell: "shell works\n",
    })
    expect(notes()[1].type).toBe("server.connected")
    const { log } = opencode
    await waitFor(() => log().includes("hello from a plugin"))
    expect(log()).toContain("Plugin noisy failed in its event hook: sync throw")
  })

  test("a broken plugin is named in a warning and on screen", async () => {
    expect(opencode.warnings()).toMatch(/Plugin broken failed to load: .*broken\.ts:2: /)
    const shown =
      line === 1
        ? [await opencode.event("tui.toast.show")]
        : opencode.rawEvents.filter(({ type }) => type === "session.inbox.enqueued")
    expect(JSON.stringify(shown)).toContain("Plugin broken")
  })

  test("nested auth hooks are passed on, and one too many is named", async () => {
    const here = `?location[directory]=${encodeURIComponent(opencode.directory)}`
    const methods =
      line === 1
        ? await opencode.api("GET", "/provider/auth")
        : Object.fromEntries(
            (await opencode.api("GET", `/api/integration${here}`)).data.map(({ id, methods }) => [id, methods]),
          )
    expect(Object.keys(methods).filter((id) => id.startsWith("acme"))).toHaveLength(16)
    expect(methods.acme15).toEqual([{ type: line === 1 ? "api" : "key", label: "Key of acme15" }])
    expect(opencode.warnings()).toContain("Plugin login-26: the hub passes on")
    // A new database of OpenCode 2 takes nothing from `auth.json`.
    if (line === 2) await opencode.api("POST", `/api/integration/acme3/connect/key${here}`, { key: "stored" })
    const turn = await opencode.prompt("hello", [], { model: { providerID: "acme3", modelID: "m" } })
    expect(turn.error).toBeUndefined()
    expect(turn.requests[0].headers["x-login"]).toBe("from the loader")
  })

  test("dispose runs, and the next start needs no registry", async () => {
    await opencode.reload()
    await waitFor(() => notes().some(({ type }) => type === "disposed"))
    const asked = registry.requests.length
    await opencode.restart()
    expect((await opencode.prompt("go", [{ tool: "shout", args: { word: "a" } }])).calls[0].output).toBe("AA")
    expect(registry.requests).toHaveLength(asked)
  })
})
