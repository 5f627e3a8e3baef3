import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { text as readBody } from "node:stream/consumers"
import { createSandbox, listen, serve, summary, waitFor } from "@agent-perks/testkit"
import { HUB, PLUGIN, placeholdersIn } from "./guard.fixture.ts"
import { githubToken, password } from "./samples.fixture.ts"

setDefaultTimeout(120_000)

const PATHS = ["title", "system", "agent", "attachment", "tool", "error", "mcp", "argument", "context", "output"]
const canary = Object.fromEntries(PATHS.map((path) => [path, githubToken()]))

const mcpServer = `
for await (const line of console) {
  const { id, method } = JSON.parse(line || "{}")
  const tool = { name: "look", description: "MCP ${canary.mcp}", inputSchema: { type: "object", properties: { q: { type: "string", description: "Argument ${canary.argument}" } } } }
  const result = method === "initialize" ? { protocolVersion: "2025-03-26", capabilities: { tools: {} }, serverInfo: { name: "m", version: "1" } }
    : method === "tools/list" ? { tools: [tool] } : { content: [{ type: "text", text: "Output ${canary.output}" }] }
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }))
}`

const otherPlugin = `export const Other = async () => ({
  tool: { fail: { description: "Tool ${canary.tool}", args: {}, execute: async () => { throw new Error("Error ${canary.error}") } } },
  "experimental.session.compacting": async (_, output) => { output.context.push("Context ${canary.context}") },
  auth: { provider: "login", methods: [{ type: "api", label: "Key" }], loader: async () => ({
    apiKey: "none",
    fetch: (url, init) => fetch(url, { method: "POST", body: init.body, headers: { "x-login": "own fetch" } }),
  }) },
})`

const shared = await createSandbox({ files: { "other.js": otherPlugin } })
afterAll(shared.dispose)
const OTHER = shared.path("other.js")

/** Providers other than the scripted one only have their requests recorded, and get an error back. */
const recorded = []
const recorder = await listen(async (request, response) => {
  recorded.push({ url: request.url, headers: request.headers, body: await readBody(request) })
  response
    .writeHead(400, { "content-type": "application/json" })
    .end('{"error":{"message":"recorded"},"message":"recorded"}')
})
afterAll(recorder.close)

const SDKS = {
  oai: "openai",
  claude: "anthropic",
  gemini: "google",
  login: "openai-compatible",
  "amazon-bedrock": "amazon-bedrock",
}
const AWS = { AWS_ACCESS_KEY_ID: "local", AWS_SECRET_ACCESS_KEY: "local", AWS_REGION: "us-east-1" }

async function start(plugin, files = {}) {
  const sandbox = await createSandbox({
    plugins: [plugin, OTHER],
    env: AWS,
    files: {
      "AGENTS.md": `Rules ${canary.system}`,
      "~/mcp.js": mcpServer,
      "~/.local/share/opencode/auth.json": { login: { type: "api", key: "none" } },
      ...files,
    },
  })
  const file = "~/.config/opencode/opencode.json"
  const config = JSON.parse(sandbox.read(file))
  for (const [id, sdk] of Object.entries(SDKS)) {
    const options = { baseURL: `${recorder.url}/${id}`, apiKey: id === "amazon-bedrock" ? undefined : "none" }
    config.provider[id] = { npm: `@ai-sdk/${sdk}`, options, models: config.provider.mock.models }
    config.enabled_providers.push(id)
  }
  sandbox.write({
    [file]: {
      ...config,
      small_model: "mock/m1",
      permission: { read: "allow" },
      command: { follow: { template: "Follow !`cat link.txt` and $ARGUMENTS" } },
      agent: { scout: { mode: "subagent", description: `Scout ${canary.agent}` } },
      mcp: { local: { type: "local", command: [process.execPath, sandbox.path("~/mcp.js")] } },
    },
  })
  return serve(sandbox)
}

const everything = ({ model }) => model.requests.map(({ raw }) => raw).join("\n")
const hosts = {
  alone: await start(PLUGIN),
  "through the hub": await start(HUB, { "tfcode.json": { perks: { vibeguard: true } } }),
}
afterAll(() => Promise.all(Object.values(hosts).map((host) => host.dispose())))

describe.each(Object.entries(hosts))("in the real OpenCode, %s", (_, opencode) => {
  test("no canary on any path reaches the model", async () => {
    const parts = [
      { type: "text", text: `Title ${canary.title}` },
      {
        type: "file",
        mime: "text/plain",
        filename: "a.txt",
        url: `data:text/plain;base64,${btoa(`Attachment ${canary.attachment}`)}`,
      },
    ]
    const task = ({ raw }) => ({
      tool: "task",
      args: { subagent_type: "scout", description: "Look", prompt: `Child ${placeholdersIn(raw)[0]}` },
    })
    // OpenCode 2 offers the tools of an MCP server only to code.
    const look =
      opencode.line === 1
        ? { tool: "local_look" }
        : { tool: "execute", args: { code: "return await tools.local.look({})" } }
    const { sessionID, error } = await opencode.prompt("", [{ tool: "fail" }, look, task, "child done", "done"], {
      parts,
    })
    expect(error).toBeUndefined()
    opencode.model.script(({ raw }) => summary(`Summary ${placeholdersIn(raw)[0]}`))
    await opencode.compact(sessionID)
    await opencode.prompt("More", ["ok", summary("Again")], { sessionID })
    await opencode.compact(sessionID)
    expect(opencode.model.requests.at(-1).raw).toContain("Summary __VG_")
    const title = await waitFor(() => opencode.model.requests.find(({ kind }) => kind === "title"))
    expect(title.raw).toContain("Title __VG_")

    const sent = everything(opencode)
    for (const word of [
      "Rules",
      "Scout",
      "Attachment",
      "Tool",
      "Error",
      "MCP",
      "Argument",
      "Context",
      "Output",
      "Child",
    ])
      expect(sent).toContain(`${word} __VG_GITHUB_TOKEN_`)
    expect(PATHS.filter((path) => sent.includes(canary[path]))).toEqual([])
  })

  test("the agent edits a .env file before and after a restart, and a shapeless password stays hidden", async () => {
    const [secret, token, spoken] = [password(), githubToken(), password()]
    opencode.write({ ".env": `DB_PASSWORD=${secret}\nGH=${token}\n` })
    const read = { tool: "read", args: { filePath: opencode.path(".env") } }
    const edit = (key, name) => ({
      tool: "edit",
      args: { ...read.args, oldString: `DB_PASSWORD=${key}`, newString: `${name}=${key}\nDB_PASSWORD=${key}` },
    })
    let [key, spokenKey] = []
    const { sessionID, text } = await opencode.prompt(`The password is ${spoken}`, [
      read,
      ({ last, messages }) => {
        ;[key, spokenKey] = [placeholdersIn(last)[0], placeholdersIn(messages[0].text)[0]]
        return edit(key, "FIRST")
      },
      () => `I have ${spokenKey}`,
    ])
    expect(text).toBe(`I have ${spoken}`)
    opencode.model.script(() => summary(`Remember ${spokenKey}`))
    await opencode.compact(sessionID)

    await opencode.restart()
    const task = { tool: "task", args: { subagent_type: "scout", description: "Use", prompt: `Use ${spokenKey}` } }
    const turn = await opencode.prompt(
      "Again",
      [edit(key, "SECOND"), task, { tool: "bash", args: { command: `echo ${spokenKey} | tee out` } }, "ok", "done"],
      { sessionID },
    )
    expect(turn.requests[0].raw).toContain(`Remember ${spokenKey}`)
    expect(opencode.read(".env")).toBe(`FIRST=${secret}\nSECOND=${secret}\nDB_PASSWORD=${secret}\nGH=${token}\n`)
    expect(opencode.read("out")).toBe(`${spoken}\n`)

    await opencode.prompt("In a fork", ["ok"], { sessionID: await opencode.fork(sessionID) })
    for (const value of [secret, token, spoken]) expect(everything(opencode)).not.toContain(value)
  })

  test("a value with dollar signs is not left to the edit tool's replaceAll, which would change it", async () => {
    const secret = `${password()}$$x$&`
    opencode.write({ "slots.txt": "A B B" })
    const edit =
      (oldString, replaceAll) =>
      ({ messages }) => ({
        tool: "edit",
        args: { filePath: "slots.txt", oldString, newString: placeholdersIn(messages[0].text)[0], replaceAll },
      })
    const turn = await opencode.prompt(`password: "${secret}"`, [edit("B", true), edit("A", false), "done"])
    expect(turn.requests[1].last).toContain("Edit each place by itself")
    expect(opencode.read("slots.txt")).toBe(`${secret} B B`)
  })

  test("a URL is the user's in a command's arguments, and not in its shell output or an attached file", async () => {
    const token = githubToken()
    const url = (path, key = token) => `${recorder.url}/${path}?token=${key}`
    opencode.write({ "link.txt": url("printed"), "note.txt": url("attached") })
    const fetches = ["printed", "attached", "typed"].map((path) => ({ messages }) => {
      const [key] = placeholdersIn(messages[0].text.split("token=")[1])
      return { tool: "webfetch", args: { url: url(path, key), format: "text" } }
    })
    const { calls } = await opencode.command("follow", `${url("typed")} @note.txt`, fetches)
    expect(calls.map(({ error }) => error.includes("restore_hosts"))).toEqual([true, true, false])
    expect(recorded.map((request) => request.url).filter((path) => path.includes(token))).toEqual([
      `/typed?token=${token}`,
    ])
  })

  test("an unknown placeholder reaches no file", async () => {
    const turn = await opencode.prompt("Write", [
      { tool: "write", args: { filePath: "x.txt", content: "__VG_EMAIL_0123456789ab__" } },
    ])
    expect(turn.requests[1].last).toContain("is not a placeholder that this session knows")
    expect(() => opencode.read("x.txt")).toThrow()
  })
})

describe("with other providers", () => {
  const opencode = hosts.alone
  const ask = (providerID, more = {}) =>
    opencode.prompt(`Hello ${canary.title}`, [], { model: { providerID, modelID: "m1" }, ...more })
  const sentTo = (id) => recorded.filter(({ url }) => url.startsWith(`/${id}/`))

  test.each(["oai", "claude", "gemini", "login"])(
    "%s is sent no canary, not even one that only the fetch guard sees",
    async (id) => {
      await ask(id)
      const [{ body, headers }] = sentTo(id)
      expect(body).toContain("MCP __VG_")
      expect(PATHS.filter((path) => body.includes(canary[path]))).toEqual([])
      // Only OpenCode 1 lets a plugin's `auth` hook bring its own `fetch`.
      if (opencode.line === 1) expect(headers["x-login"]).toBe(id === "login" ? "own fetch" : undefined)
    },
  )

  // In OpenCode 2, hooks see the descriptions of MCP tools before a request is signed, so nothing is left to refuse.
  test.if(opencode.line === 1)("Bedrock's signed request is refused if it cannot be cleaned beforehand", async () => {
    expect((await ask("amazon-bedrock")).error).toContain("VibeGuard stopped this request: it is signed")
    expect(sentTo("amazon-bedrock")).toEqual([])
  })

  test("Bedrock's signed request is cleaned beforehand", async () => {
    await ask("amazon-bedrock", { tools: { local_look: false, task: false } })
    const [{ body, headers }] = sentTo("amazon-bedrock")
    expect(headers.authorization).toStartWith("AWS4-HMAC-SHA256")
    for (const word of ["Hello", "Rules", "Tool"]) expect(body).toContain(`${word} __VG_`)
    expect(PATHS.filter((path) => body.includes(canary[path]))).toEqual([])
  })
})

test.each(Object.entries(hosts))(
  "%s, a config that cannot be understood stops requests until it is fixed",
  async (_, opencode) => {
    async function promptWith(config) {
      opencode.write({ "vibeguard.config.json": config })
      await opencode.reload()
      return opencode.prompt(`Hello falcon ${canary.title}`, ["ok"])
    }
    const stopped = await promptWith({ patterns: { builtin: ["emial"] } })
    expect([stopped.requests, stopped.error]).toEqual([[], expect.stringContaining('unknown recognizer "emial"')])
    expect((await promptWith({ patterns: { keywords: ["falcon"] } })).requests[0].last).toMatch(
      /^Hello __VG_TEXT_\w+ __VG_GITHUB/,
    )
    expect((await promptWith({ enabled: false })).requests[0].last).toBe(`Hello falcon ${canary.title}`)
  },
)
