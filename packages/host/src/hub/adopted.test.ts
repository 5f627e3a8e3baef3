// What published plugins for OpenCode 1 rely on. Most of it holds on OpenCode 1 too, which is the reference.
import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { join } from "node:path"
import { OPENCODE_LINE, startOpenCode, waitFor } from "@agent-perks/testkit"
import { perks } from "../hub.fixture.ts"

setDefaultTimeout(90_000)

const CHECKOUT = join(import.meta.dirname, "../../../..")
const onlyOn2 = test.if(OPENCODE_LINE === 2)
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
const OTHER = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"

const MCP_SERVER = `
await Bun.sleep(1500)
for await (const line of console) {
  const { id, params } = JSON.parse(line || "{}")
  const info = { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "slow", version: "1" } }
  const tools = [{ name: "ping", description: "Pings", inputSchema: { type: "object", properties: {} } }]
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: { ...info, tools } }))
}`

const PLUGIN = `
import { tool } from "@opencode-ai/plugin"
import { z } from "../lib/zod.js"
import { words } from "../lib/words.ts"
export const Mine = async ({ client, directory, serverUrl }) => {
  const [events, shown, noted, seen, called] = [[], [], [], [], []]
  const providers = client.provider.list()
  return {
    async config(config) {
      config.command = {
        ...config.command,
        pair: { template: "First $1, then $2, with !\`echo shell\`", model: "mock/m2" },
        quoted: { template: 'Got !\`echo "$1"\`' },
        aside: { template: "Look at $ARGUMENTS", agent: "scout", description: "Aside" },
      }
      config.agent = { ...config.agent, scout: { mode: "subagent", description: "Scouts", prompt: "You scout.", temperature: 0.3, options: { label: "Scout" } } }
      config.permission = { ...config.permission, webfetch: "deny" }
      config.provider.mock.models.found = { name: "Found" }
      config.skills = { paths: [directory + "/more"] }
      config.snapshot = true
      config.small_model = "mock/m2"
      config.experimental = { ...config.experimental, primary_tools: ["run"] }
      config.mcp = { ...config.mcp, slow: { type: "local", command: [${JSON.stringify(process.execPath)}, directory + "/mcp.js"] } }
    },
    tool: {
      run: tool({ description: words, args: { code: tool.schema.string() }, execute: async ({ code }, { sessionID: id, metadata }) => JSON.stringify(await eval("(async () => " + code + ")()")) }),
      browser_click: { description: "Clicks", args: { on: z.array(z.object({ id: z.string().describe("Inner") })).describe("Outer").optional() }, execute: async () => "clicked" },
      "ast.search": { description: "Searches", args: {}, execute: async () => "found" },
      "browser.screenshot": { description: "Takes a picture", args: {}, execute: async () => "taken" },
      skill: tool({ description: "Ours", args: { name: tool.schema.string() }, execute: async ({ name }) => "skill " + name }),
    },
    event: async ({ event }) => void events.push(event),
    "tool.execute.before": async ({ tool }) => void called.push(tool),
    async "tool.definition"({ toolID }, output) {
      if (toolID === "task") output.description = "Delegates"
    },
    async "command.execute.before"({ command, arguments: args }) {
      if (command === "deploy" && args === "to prod") throw new Error("Not to prod")
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      if (parts[0].text === "Note ids") {
        parts.splice(1, 1)
        parts.push({ id: "prt_zzzz", sessionID, messageID: message.id, type: "text", text: "Added", synthetic: true })
        noted.push(...parts.map(({ id, type }) => type + id))
      }
      if (parts[0].text !== "Remind me") return
      parts.unshift({ id: "prt_zzz", sessionID, messageID: message.id, type: "text", text: "Inserted", synthetic: true })
      await client.session.prompt({ path: { id: sessionID }, body: { noReply: true, parts: [{ type: "text", text: "Posted", synthetic: true }] } })
    },
    async "experimental.chat.messages.transform"(_, { messages }) {
      shown.push(...messages.map(({ info }) => info))
      if (messages[0].parts[0].text === "Note ids") seen.splice(0, 99, ...messages[0].parts.map(({ id, type }) => type + id))
      for (const part of messages.flatMap(({ parts }) => parts))
        if (part.type === "file" && part.url.endsWith("${PIXEL}")) Object.assign(part, { mime: "image/gif", url: "data:image/gif;base64,${OTHER}" })
    },
  }
}`

/** A second copy of zod, as a published plugin brings it. */
async function ownZod() {
  const { outputs } = await Bun.build({ entrypoints: [Bun.resolveSync("zod", import.meta.dirname)] })
  return outputs[0].text()
}

describe("a plugin in OpenCode's own folder", async () => {
  const m1 = { modalities: { input: ["text", "image"], output: ["text"] } }
  // OpenCode 1 would install the plugin API from a registry, so there the hub is given the plugin.
  const folder = OPENCODE_LINE === 2 ? ".opencode" : ".tfcode"
  const opencode = await startOpenCode({
    plugins: [CHECKOUT],
    files: {
      [`${folder}/plugins/mine.ts`]: PLUGIN,
      [`${folder}/lib/words.ts`]: 'import { tool } from "@opencode-ai/plugin/tool"\nexport const words = typeof tool',
      [`${folder}/lib/zod.js`]: await ownZod(),
      "opencode.json": {
        permission: { bash: { "rm *": "deny" } },
        command: { deploy: { template: "Deploy it $ARGUMENTS, carefully" } },
        provider: { mock: { models: { m1 } } },
      },
      "more/haiku/SKILL.md": "---\nname: haiku\ndescription: Writes a haiku\n---\nCount.",
      "a.txt": "one\n",
      "mcp.js": MCP_SERVER,
    },
  })
  afterAll(opencode.dispose)

  /** The value of an expression inside the plugin. `steps` answer any requests that it makes. */
  async function inPlugin(code, steps = [], options = {}) {
    const { calls } = await opencode.prompt("Go", [{ tool: "run", args: { code } }, ...steps], options)
    return JSON.parse(calls[0].output ?? JSON.stringify(calls[0].error))
  }

  test("a tool keeps the descriptions of its arguments, and a name that OpenCode's browser also has", async () => {
    const { requests, calls } = await opencode.prompt("Click", [{ tool: "browser_click", args: {} }])
    const { on } = requests[0].tools.browser_click.parameters.properties
    expect([on.description, on.items.properties.id.description, calls[0].output]).toEqual(["Outer", "Inner", "clicked"])
  })

  test("a tool with a dot in its name is called, and seen by hooks, under that name", async () => {
    const names = ["ast.search", OPENCODE_LINE === 2 ? "ast_search" : "ast.search"]
    const steps = names.map((tool) => ({ tool, args: {} }))
    const { calls, requests } = await opencode.prompt("Search", steps)
    expect(calls.map(({ output }) => output)).toEqual(["found", "found"])
    const tools = Object.values(requests[0].tools)
    expect(tools.find(({ name }) => /^browser.screenshot$/.test(name)).description).toBe("Takes a picture")
    expect(await inPlugin("called.slice(-3)")).toEqual(["ast.search", "ast.search", "run"])
  })

  test("the subagents are still listed when it replaces the description of their tool", async () => {
    const [{ tools }] = (await opencode.prompt("Hello")).requests
    expect(tools.task.description).toMatch(/^Delegates\n.*\n- scout: Scouts/s)
  })

  test("reaches OpenCode at serverUrl", async () => {
    const agents = await inPlugin('(await fetch(new URL("/agent", serverUrl))).json()')
    expect(agents).toContainEqual(expect.objectContaining({ name: "scout", description: "Scouts" }))
  })

  test("a part has one id in chat.message and in messages.transform", async () => {
    const image = { type: "file", mime: "image/gif", url: `data:image/gif;base64,${OTHER}` }
    const parts = [{ type: "text", text: "Note ids" }, image, image]
    const [noted, seen] = await inPlugin("[noted.sort(), seen.sort()]", [], { parts })
    expect([noted.length, seen]).toEqual([3, noted])
  })

  test("loads at the first start, although it and its files import the plugin API", async () => {
    const [{ tools }] = (await opencode.prompt("Hello")).requests
    expect(tools.run.description).toBe("function")
    // The first request has the tools of its MCP server, which is slow to start.
    expect(tools.slow_ping.description).toBe("Pings")
  })

  test("reports a tool's progress with a field that is undefined", async () => {
    expect(await inPlugin("(metadata({ metadata: { category: undefined } }), await Bun.sleep(100), 1)")).toBe(1)
    expect((await opencode.prompt("Next", ["Still here"])).text).toBe("Still here")
  })

  test("sees no message in a title's request that the session lacks", async () => {
    const { sessionID } = await opencode.prompt("Name me")
    await waitFor(() => opencode.model.requests.some(({ kind, raw }) => kind === "title" && raw.includes("Name me")))
    expect(opencode.model.requests.findLast(({ kind }) => kind === "title").model).toBe("m2")
    const stored = (await opencode.messages(sessionID)).map(({ info }) => info.id)
    const seen = await inPlugin(`shown.filter((info) => info.sessionID === "${sessionID}").map((info) => info.id)`)
    expect([...new Set(seen)]).toEqual([stored[0]])
  })

  test("reads the user's permission rules, the models and the version", async () => {
    expect(await inPlugin("(await client.config.get()).data.permission.bash")).toEqual({ "rm *": "deny" })
    const limit = '(await providers).data.all.find(({ id }) => id === "mock").models.m1.limit.context'
    expect(await inPlugin(limit)).toBe(1_000_000)
    expect(await inPlugin('(await client._client.get({ url: "/global/health" })).data.version')).toMatch(/^\d+\./)
  })

  test("adds a model and a skill, and switches a tool off", async () => {
    const [request] = (await opencode.prompt("Hello", [], { model: { providerID: "mock", modelID: "found" } })).requests
    expect(request.model).toBe("found")
    expect(request.system).toContain("Writes a haiku")
    expect(request.tools.webfetch).toBeUndefined()
    expect(await inPlugin('(await client._client.get({ url: "/skill" })).data')).toContainEqual(
      expect.objectContaining({ name: "haiku", description: "Writes a haiku" }),
    )
  })

  test("replaces a built-in tool, and keeps its own argument names", async () => {
    const turn = await opencode.prompt("Go", [{ tool: "skill", args: { name: "haiku" } }])
    expect(turn.calls[0].output).toBe("skill haiku")
    expect(turn.requests[1].raw).toContain(JSON.stringify('{"name":"haiku"}'))
  })

  test("has commands with a model, numbered arguments and a shell", async () => {
    const [request] = (await opencode.command("pair", '"a b" c d')).requests
    expect(request).toMatchObject({ model: "m2", last: "First a b, then c d, with shell" })
  })

  onlyOn2("has commands whose arguments never run as code", async () => {
    expect((await opencode.command("quoted", "$(echo ran)")).requests[0].last).toBe("Got $(echo ran)")
  })

  test("has a command that a subagent carries out", async () => {
    const [child, parent] = (await opencode.command("aside", "the map", ["All clear", "Thanks"])).requests
    expect(child).toMatchObject({ last: "Look at the map", body: { temperature: 0.3 } })
    expect(child.system).toContain("You scout.")
    expect([child, parent].map(({ tools }) => "run" in tools)).toEqual([false, true])
    expect(parent.raw).toContain("All clear")
    expect(parent.sessionID).not.toBe(child.sessionID)
  })

  test("guards a command of the user's", async () => {
    const refused = await opencode.command("deploy", "to prod")
    expect([refused.requests.length, typeof refused.error]).toEqual([0, "string"])
    expect((await opencode.command("deploy", "to test")).requests[0].last).toBe("Deploy it to test, carefully")
  })

  test("adds to a prompt, which stays first", async () => {
    const [{ messages }] = (await opencode.prompt("Remind me")).requests
    expect(messages.map(({ text }) => text).join(" ")).toMatch(/^Remind me\s+Inserted\s+Posted$/)
  })

  test("replaces an image on its way to the model", async () => {
    const image = { type: "file", mime: "image/png", url: `data:image/png;base64,${PIXEL}` }
    const [{ raw }] = (await opencode.prompt("Look", [], { parts: [{ type: "text", text: "Look" }, image] })).requests
    expect(raw).toContain(`data:image/gif;base64,${OTHER}`)
  })

  test("prompts a child session with a system prompt and fewer tools", async () => {
    const body = { system: "Be brief.", tools: { bash: false }, parts: [{ type: "text", text: "Work" }] }
    const child = "(await client.session.create({ body: { parentID: id } })).data.id"
    const code = `(await client.session.prompt({ path: { id: ${child} }, body: ${JSON.stringify(body)} })).data.info`
    const answer = ({ system, tools }) => ({
      text: "Done",
      usage: { output: system.includes("Be brief.") && !tools.bash ? 7 : 1 },
    })
    expect(await inPlugin(code, [answer])).toMatchObject({
      tokens: { output: 7 },
      time: { completed: expect.any(Number) },
    })
  })

  test("learns of edits, titles, finished replies and who answered", async () => {
    const filePath = opencode.path("a.txt")
    const { sessionID } = await opencode.prompt("Edit", [
      { tool: "edit", args: { filePath, oldString: "one", newString: "b\nc" } },
    ])
    const seen = (expression) => inPlugin(`events.some(({ type, properties: { sessionID, info } }) => ${expression})`)
    expect(
      await inPlugin("events.map(({ properties }) => properties.part?.state?.metadata?.filediff).findLast(Boolean)"),
    ).toMatchObject({ file: filePath, additions: 2, deletions: 1 })
    expect(await seen(`sessionID === "${sessionID}" && info?.time.completed`)).toBe(true)
    await waitFor(() => seen('type === "session.updated" && info.title === "Scripted session"'), "a title")
    const first = `(await client.session.messages({ path: { id: "${sessionID}" } })).data.find(({ parts }) => parts[0].text === "Edit").info`
    expect(await inPlugin(first)).toMatchObject({ agent: "build", model: { modelID: "m1" } })
  })

  onlyOn2("is named for what it cannot have, and only a possible guard stops its session", async () => {
    const harmless = await opencode.prompt("Go", [{ tool: "run", args: { code: "client.tui.openThemes()" } }, "On"])
    expect(harmless).toMatchObject({ text: "On", error: undefined })
    const guard = await opencode.prompt("Go", [
      { tool: "run", args: { code: "client.session.revert({ path: { id } })" } },
    ])
    expect(guard.error).toContain("Plugin mine called POST /session/:id/revert")
    expect(guard.requests).toHaveLength(1)
    expect((await opencode.prompt("Another session")).error).toBeUndefined()

    for (const command of [["list"], ["doctor", "--quick"]]) {
      const { stdout } = await perks(opencode, ...command)
      expect(stdout).toContain("Plugin mine does not get the call POST /tui/open-themes on OpenCode 2.\n")
      expect(stdout).toContain("Plugin mine does not get its change of the setting snapshot")
      expect(stdout).toContain("Plugin mine does not get a command for each of its skills on OpenCode 2.")
      expect(stdout).toContain("Plugin mine does not get any option of its agents that OpenCode does not know")
      expect(stdout).toContain("its own spelling of tools such as ast.search, offered as ast_search, on OpenCode 2.")
      expect(stdout).toContain("/revert on OpenCode 2. It may be a guard")
    }
  })
})

test("a plugin refuses a permission by replying to its prompt", async () => {
  const source = `export const No = async ({ client }) => ({
    async event({ event: { type, properties } }) {
      if (type !== "permission.asked") return
      const path = { id: properties.sessionID, permissionID: properties.id }
      await client.postSessionIdPermissionsPermissionId({ path, body: { response: "reject" } })
    },
  })`
  await using opencode = await startOpenCode({
    plugins: [CHECKOUT],
    config: { permission: { bash: "ask" } },
    files: { ".tfcode/plugins/no.js": source },
  })
  await opencode.prompt("Go", [{ tool: "bash", args: { command: "touch made" } }])
  expect((await opencode.event("permission.replied")).properties.reply).toBe("reject")
  expect(await Bun.file(opencode.path("made")).exists()).toBe(false)
})

onlyOn2("hooks that OpenCode 2 lacks still keep requests from being made", async () => {
  const source = `export const Strict = async () => ({
    provider: { id: "mock", models: async ({ models: { m2, ...rest } }) => rest },
    "experimental.provider.small_model": async (_, output) => { output.model = { id: "local" } },
    "experimental.compaction.autocontinue": async (_, output) => { output.enabled = false },
  })`
  await using opencode = await startOpenCode({ plugins: [CHECKOUT], files: { ".tfcode/plugins/strict.js": source } })
  const refused = await opencode.prompt("Go", [], { model: { providerID: "mock", modelID: "m2" } })
  expect(refused.error).toContain("Plugin strict does not allow the model m2")

  const full = { tool: "bash", args: { command: "true" }, usage: { input: 999_000 } }
  opencode.model.otherwise = "## Objective\nA summary"
  const compacted = await opencode.prompt("Go", [full])
  expect(compacted.error).toContain("Plugin strict does not let the agent go on after a compaction")
  expect((await opencode.prompt("Go on", ["On"], { sessionID: compacted.sessionID })).text).toBe("On")
  expect(opencode.model.requests.filter(({ kind }) => kind === "title")).toEqual([])
})
