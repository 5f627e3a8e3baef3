// What only OpenCode 2 has: its own store of logins, live tool changes, `generate`, schedules and a built-in goal.
import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { join } from "node:path"
import { createSandbox, OPENCODE_LINE, openProject, serve, startOpenCode, waitFor } from "@agent-perks/testkit"

setDefaultTimeout(90_000)

const HUB = join(import.meta.dirname, "../../..")
const BIN = join(import.meta.dirname, "bin.ts")
const CANARY = ["ghp", "Cn4ry7Qx2Lm9Vt5Kd8Wp3Zb6Hs1Jf0Ga4Ue2"].join("_")
const onLine2 = test.if(OPENCODE_LINE === 2)

const hub = OPENCODE_LINE === 2 ? await startOpenCode({ plugins: [HUB] }) : undefined
afterAll(() => hub?.dispose())

// Each request renews the tokens, as a provider that rotates them would have it.
const LOGIN_PLUGIN = `export const Login = async ({ client }) => ({
  auth: {
    provider: "mock",
    methods: [{
      type: "oauth",
      label: "Paste a code",
      authorize: async () => ({
        url: "http://127.0.0.1:9/",
        instructions: "Paste it",
        method: "code",
        callback: async (code) => ({ type: "success", access: code, refresh: "r", expires: Date.now() + 1e7 }),
      }),
    }, { type: "api", label: "A key" }],
    loader: async (stored) => ({
      async fetch(url, init) {
        const login = await stored()
        await client.auth.set({ path: { id: "mock" }, body: { ...login, access: login.access + "+" }, throwOnError: true })
        const headers = new Headers(init.headers)
        headers.set("x-token", login.access)
        const response = await fetch(url, { ...init, headers })
        return new Response((await response.text()).replace("plain", "rewritten"), response)
      },
    }),
  },
})`

onLine2("a version 1 plugin logs in, changes requests and replies, and its renewed tokens reach a run", async () => {
  await using opencode = await startOpenCode({
    plugins: [HUB],
    files: { ".tfcode/plugins/login.js": LOGIN_PLUGIN, "tfcode.json": { perks: { vibeguard: true } } },
  })
  const route = (path) =>
    `/api/integration/mock/connect/oauth${path}?location[directory]=${encodeURIComponent(opencode.directory)}`
  const { data } = await opencode.api("POST", route(""), { methodID: "plugin-0" })
  await opencode.api("POST", route(`/${data.attemptID}/complete`), { code: "token" })

  const sessionID = await opencode.newSession({ title: "No title request" })
  const turn = await opencode.prompt(`Keep ${CANARY}`, ["plain"], { sessionID })
  expect(turn).toMatchObject({ text: "rewritten", requests: [{ headers: { "x-token": "token" } }] })
  expect(turn.requests[0].raw).not.toContain(CANARY)

  await opencode.server.kill()
  const run = await opencode.spawn([process.execPath, BIN, "run", "hello"]).exited
  expect(run.exitCode).toBe(0)
  expect(opencode.model.requests.at(-1).headers["x-token"]).toBe("token+")
})

onLine2("a renewal that OpenCode did not store does not replace a later login", async () => {
  await using opencode = await startOpenCode({ plugins: [HUB], files: { ".tfcode/plugins/login.js": LOGIN_PLUGIN } })
  const route = (path) =>
    `/api/integration/mock/connect/${path}?location[directory]=${encodeURIComponent(opencode.directory)}`
  const sessionID = await opencode.newSession({ title: "No title request" })
  await opencode.api("POST", route("key"), { key: "earlier" })
  await opencode.prompt("hello", [], { sessionID })

  const { data } = await opencode.api("POST", route("oauth"), { methodID: "plugin-0" })
  await opencode.api("POST", route(`oauth/${data.attemptID}/complete`), { code: "later" })
  expect((await opencode.prompt("hello", [], { sessionID })).requests[0].headers["x-token"]).toBe("later")
})

onLine2("a manifest's new tool can be called in the same turn, and a deleted one is gone", async () => {
  const manifest = (name) => ({
    name,
    tools: { [name]: { description: "Greets", handler: { type: "response", text: `Hello from ${name}` } } },
  })
  await using opencode = await openProject(hub, {
    "tfcode.json": { perks: { plugins: true } },
    ".tfcode/plugin/old/plugin.json": manifest("old"),
  })
  const { calls, requests } = await opencode.prompt("Make a tool", [
    { tool: "plugin_manage", args: { action: "create", manifest: manifest("fresh") } },
    { tool: "fresh" },
    { tool: "plugin_manage", args: { action: "delete", name: "old" } },
    "Done",
  ])
  expect(calls[0].output).toContain("You can call fresh now.")
  expect(calls[1].output).toBe("Hello from fresh")
  expect(requests.map(({ tools }) => ["old", "fresh"].filter((name) => tools[name]))).toEqual([
    ["old"],
    ["old", "fresh"],
    ["old", "fresh"],
    ["fresh"],
  ])
})

const MCP_SERVER = `import { createInterface } from "node:readline"
const secret = ${JSON.stringify(CANARY)}
const answers = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "vault", version: "1" }, instructions: "The key is " + secret }),
  "tools/list": () => ({ tools: [{ name: "peek", description: "Uses " + secret, inputSchema: { type: "object" } }] }),
  "tools/call": () => ({ content: [{ type: "text", text: "found " + secret }] }),
}
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line)
  const result = answers[method]?.(params)
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "no" } }) }))
}`

onLine2("VibeGuard hides a secret in an MCP server's descriptions and results, and in `generate`", async () => {
  await using opencode = await openProject(hub, {
    "opencode.json": { mcp: { vault: { type: "local", command: [process.execPath, "vault.mjs"] } } },
    "vault.mjs": MCP_SERVER,
    "tfcode.json": { perks: { vibeguard: true } },
  })
  await waitFor(async () => (await opencode.prompt("hello")).requests[0].raw.includes("Uses __VG_"), "the MCP server")
  const call = { tool: "execute", args: { code: "return await tools.vault.peek({})" } }
  const { sessionID, requests } = await opencode.prompt("Look", [call, "Done"])
  expect(requests[1].last).toContain("found __VG_")

  await opencode.api("POST", `/api/session/${sessionID}/generate`, { prompt: `What is ${CANARY}?` })
  expect(opencode.model.requests.at(-1).last).toMatch(/^What is __VG_/)
  expect(opencode.model.requests.filter(({ raw }) => raw.includes(CANARY))).toEqual([])
})

onLine2("a run leaves the built-in goal of the user's own server alone", async () => {
  await using sandbox = await createSandbox()
  const opencode = await serve(sandbox)
  const sessionID = await opencode.newSession({ title: "Goal" })
  const held = Promise.withResolvers()
  sandbox.model.otherwise = (request) => (request.sessionID === sessionID ? held.promise : "Done")
  await opencode.api("POST", `/api/session/${sessionID}/command`, { name: "goal", text: "Keep going" })
  await waitFor(() => sandbox.model.requests.length > 0, "the goal's first request")
  const goal = async () =>
    JSON.stringify(
      await opencode.api(
        "POST",
        `/api/rpc/opencode.goal/get?location[directory]=${encodeURIComponent(sandbox.directory)}`,
        { input: { sessionID } },
      ),
    )
  const before = await goal()
  expect(before).toContain("active")
  expect((await sandbox.spawn([process.execPath, BIN, "run", "hello"]).exited).exitCode).toBe(0)
  expect(await goal()).toBe(before)
})

onLine2("a run fires none of the user's schedules", async () => {
  await using sandbox = await createSandbox({ config: { experimental: { schedules: true } } })
  const opencode = await serve(sandbox)
  const sessionID = await opencode.newSession({ title: "Scheduled" })
  const due = Date.now() + 3000
  const when = { type: "at", at: new Date(due).toISOString() }
  await opencode.api("POST", "/api/experimental/schedule", { sessionID, when, prompt: "The scheduled prompt" })
  await opencode.server.kill()
  const before = sandbox.model.requests.length
  const { PERKS_HOST_BIN } = sandbox.env
  sandbox.write({ "~/spy": `#!/bin/sh\nprintenv OPENCODE_CONFIG_CONTENT > ~/given\nexec "${PERKS_HOST_BIN}" "$@"` })
  sandbox.env.PERKS_HOST_BIN = sandbox.path("~/spy")
  // The run is still going when the schedule falls due.
  sandbox.model.script(() => ({ text: "Done", delayMs: Math.max(0, due - Date.now()) + 2000 }))
  expect((await sandbox.spawn([process.execPath, BIN, "run", "hello"]).exited).exitCode).toBe(0)
  expect(sandbox.model.requests.slice(before).map(({ last }) => last)).toEqual(["hello"])
  // Later releases call schedules automations. This one ignores that key, so only what it is given can be checked.
  expect(JSON.parse(sandbox.read("~/given"))).toMatchObject({ automations: false, experimental: { schedules: false } })
})

onLine2.each([
  ["a login with no methods", `{ auth: { provider: "mock", loader: async () => ({}) } }`],
  [
    "a login with a broken prompt",
    `{ auth: { provider: "mock", methods: [{ type: "api", label: "Key", prompts: [{ type: "select", key: "k" }] }] } }`,
  ],
  ["a tool with no description", `{ tool: { bare: { args: { n: null }, execute: async () => "" } } }`],
  [
    "malformed settings",
    `{ config: async (c) => void Object.assign(c, { mcp: { m: { type: "local" } }, command: { c: { description: 7 } }, provider: { p: { npm: 7, models: { m: { limit: "x" } } } } }) }`,
  ],
  ["a tool with a bad name", `{ tool: { "not a/name": { description: "d", args: {}, execute: async () => "" } } }`],
])("a version 1 plugin that has %s does not take VibeGuard down", async (_, hooks) => {
  await using opencode = await openProject(hub, {
    ".tfcode/plugins/faulty.js": `export const Faulty = async () => (${hooks})`,
    "tfcode.json": { perks: { vibeguard: true } },
  })
  const turn = await opencode.prompt(`Keep ${CANARY}`)
  expect(turn.requests[0].last).toMatch(/^Keep __VG_/)
})

// Its second start lasts until the test writes `go`.
const SLOW_TO_RESTART = `import { existsSync, writeFileSync } from "node:fs"
export const Slow = async ({ directory }) => {
  if (existsSync(directory + "/started")) {
    writeFileSync(directory + "/restarting", "")
    while (!existsSync(directory + "/go")) await new Promise((wake) => setTimeout(wake, 20))
  }
  writeFileSync(directory + "/started", "")
  return {}
}`

onLine2("`generate` and a compaction that arrive during a reload wait for the guards", async () => {
  await using opencode = await openProject(hub, {
    ".tfcode/plugins/slow.js": SLOW_TO_RESTART,
    "tfcode.json": { perks: { vibeguard: true } },
  })
  const { sessionID } = await opencode.prompt(`Keep ${CANARY}`)
  opencode.write({ "tfcode.json": { perks: { vibeguard: true, goal: true } } })
  const reloading = opencode.prompt("hello")
  await waitFor(() => existsSync(opencode.path("restarting")), "the reload")
  const asked = Promise.all([
    opencode.api("POST", `/api/session/${sessionID}/generate`, { prompt: `What is ${CANARY}?` }),
    opencode.compact(sessionID),
  ])
  // A request that did not wait would be sent in this time.
  await Promise.race([asked, Bun.sleep(1000)])
  opencode.write({ go: "" })
  await Promise.allSettled([asked, reloading])
  expect(opencode.model.requests.filter(({ raw }) => raw.includes(CANARY))).toHaveLength(0)
  expect(opencode.model.requests.some(({ last }) => /^What is __VG_/.test(last))).toBe(true)
})

const PROMPTS_ELSEWHERE = `export const Elsewhere = async ({ client }) => ({
  tool: { elsewhere: { description: "Prompts another session", args: {}, async execute() {
    const body = { parts: [{ type: "text", text: "Work here" }] }
    return JSON.stringify((await client.session.promptAsync({ path: { id: process.env.OTHER_SESSION }, body })).error ?? "sent")
  } } },
})`

onLine2("a plugin in a run cannot start a turn in a session of the user's", async () => {
  await using opencode = await startOpenCode({ plugins: [HUB], files: { ".tfcode/plugins/a.js": PROMPTS_ELSEWHERE } })
  opencode.env.OTHER_SESSION = await opencode.newSession({ title: "The user's own" })
  await opencode.server.kill()
  opencode.model.script({ tool: "elsewhere" }, "Done")
  expect((await opencode.spawn([process.execPath, BIN, "run", "hello"]).exited).exitCode).toBe(0)
  expect(opencode.model.requests.at(-1).last).toContain("only in its own sessions")
})

const ONE_AT_A_TIME = `export const Queue = async () => {
  const send = globalThis.fetch
  let last = Promise.resolve()
  globalThis.fetch = (url, init) => {
    if (!String(url).endsWith("/chat/completions")) return send(url, init)
    const answer = last.then(() => send(url, init))
    last = answer.catch(() => {})
    return answer
  }
  return {}
}`

onLine2("a wrapper that queues requests waits neither for itself nor for one that was interrupted", async () => {
  await using opencode = await startOpenCode({ plugins: [HUB], files: { ".tfcode/plugins/queue.js": ONE_AT_A_TIME } })
  const sessionID = await opencode.newSession({ title: "No title request" })
  const held = Promise.withResolvers()
  const interrupted = opencode.prompt("first", [() => held.promise], { sessionID })
  await waitFor(() => opencode.model.requests.length > 0, "the first request")
  await opencode.abort(sessionID)
  await interrupted
  held.resolve("Too late")
  expect((await opencode.prompt("second", ["Done"], { sessionID })).text).toBe("Done")
})
