import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { createSandbox, waitFor } from "@agent-perks/testkit"
import { createHost } from "../embed.ts"
import { BIN } from "../hub.fixture.ts"

setDefaultTimeout(120_000)

const guard = {
  name: "guard",
  tools: { hi: { description: "Greets", handler: { type: "response", text: "hi" } } },
  hooks: { "tool.execute.before": [{ match: { tool: "bash" }, action: { type: "block", message: "no" } }] },
}

async function open(files) {
  const sandbox = await createSandbox({ files })
  const host = await createHost({ directory: sandbox.directory, env: sandbox.env, onLog() {} })
  sandbox.onDispose(host.dispose)
  async function send(method, path, data) {
    const body = typeof data === "string" ? data : JSON.stringify(data)
    const response = await host.fetch(new Request(`http://localhost${path}`, { method, body }))
    return { status: response.status, body: await response.json() }
  }
  return { ...sandbox, host, send }
}

test.each([
  ["/plugin/builtin", "/plugin"],
  ["/builtin", "/builtin"],
])("%s lists perks, and %s switches them", async (list, prefix) => {
  await using api = await open({ "tfcode.json": {}, "~/managed/tfcode.json": { perks: { email: false } } })
  const enabled = async () => (await api.send("GET", list)).body.filter((perk) => perk.enabled).map(({ name }) => name)
  expect(await api.send("POST", `${prefix}/goal/enable`)).toMatchObject({ status: 200, body: { enabled: true } })
  expect(await enabled()).toEqual(["goal"])
  await api.send("POST", `${prefix}/goal/disable`)
  expect(await api.send("POST", `${prefix}/email/enable`)).toMatchObject({ status: 409, body: { enabled: false } })
  expect(await enabled()).toEqual([])
  expect((await api.send("POST", `${prefix}/nothing/enable`)).status).toBe(404)
  expect((await api.send("GET", `${prefix}/goal/enable`)).status).toBe(404)
})

test("with the perk off, every manifest route answers 403", async () => {
  await using api = await open({ ".tfcode/plugin/guard/plugin.json": guard })
  for (const route of ["GET ", "GET /guard", "PUT /guard", "DELETE /guard", "POST /guard/test"]) {
    const [method, path] = route.split(" ")
    expect((await api.send(method, `/plugin/agent${path}`)).status).toBe(403)
  }
})

test("a manifest is put, read, tested and deleted, and the host follows", async () => {
  await using api = await open({ "tfcode.json": { perks: { plugins: true } } })
  const bash = () =>
    api.host.trigger("tool.execute.before", { tool: "bash", sessionID: "s", callID: "c" }, { args: {} })
  expect((await api.send("PUT", "/plugin/agent/guard", guard)).status).toBe(201)
  await expect(bash()).rejects.toThrow("no")
  expect(api.host.tools).toContainKey("hi")
  expect((await api.send("PUT", "/plugin/agent/guard", { manifest: guard, files: { "scripts/a": "" } })).status).toBe(
    200,
  )
  expect(await api.send("PUT", "/plugin/agent/guard", { name: "other" })).toMatchObject({
    status: 400,
    body: { error: expect.stringContaining('must be "guard"') },
  })
  expect((await api.send("GET", "/plugin/agent")).body).toMatchObject([{ name: "guard", status: "enabled" }])
  expect((await api.send("GET", "/plugin/agent/guard")).body).toMatchObject({ manifest: guard, files: ["scripts/a"] })
  const sample = { hook: "tool.execute.before", facts: { tool: "bash" } }
  expect((await api.send("POST", "/plugin/agent/guard/test", sample)).body).toMatchObject({ blocked: "no" })
  expect((await api.send("POST", "/plugin/agent/guard/test", "{")).status).toBe(400)
  expect((await api.send("DELETE", "/plugin/agent/guard")).status).toBe(200)
  expect((await api.send("GET", "/plugin/agent/guard")).status).toBe(404)
  await bash()
})

test("names cannot leave the manifest folder, and bodies are bounded", async () => {
  await using api = await open({ "tfcode.json": { perks: { plugins: true } } })
  for (const name of ["..%2Fout", "%2E%2E%2F%2E%2E", "..%5Cout", "a%00", "%"])
    for (const method of ["PUT", "DELETE"])
      expect((await api.send(method, `/plugin/agent/${name}`, { name: "out" })).status).toBe(400)
  expect((await api.send("PUT", "/plugin/agent/big", " ".repeat(3e6))).status).toBe(413)
  expect(existsSync(api.path(".tfcode"))).toBe(false)
})

test("perks serve takes only its token, starts no plugin, and ends on a signal", async () => {
  const tracing = 'require("node:fs").writeFileSync("started", "")'
  await using sandbox = await createSandbox({
    files: {
      ".tfcode/plugins/a.js": tracing,
      "~/.tinyagi/plugins/a/index.js": tracing,
      "tfcode.json": { perks: { tinyagi: true } },
    },
  })
  const server = sandbox.spawn([process.execPath, BIN, "serve", "--port", "0"], { env: { PERKS_TOKEN: "open-sesame" } })
  const [url] = await waitFor(() => /http:\/\/127\.0\.0\.1:\d+/.exec(server.output.stdout))
  const status = async (authorization) => (await fetch(`${url}/builtin`, { headers: { authorization } })).status
  expect(await Promise.all(["", "Bearer", "Bearer wrong", "Bearer open-sesame"].map(status))).toEqual([
    401, 401, 401, 200,
  ])
  const { exitCode, stdout } = await server.kill("SIGTERM")
  expect([exitCode, stdout.includes("open-sesame"), existsSync(sandbox.path("started"))]).toEqual([0, false, false])
})
