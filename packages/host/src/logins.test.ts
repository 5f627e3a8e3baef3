import { expect, setDefaultTimeout, test } from "bun:test"
import { createSandbox, listen } from "@agent-perks/testkit"
import { createHost } from "./embed.ts"
import { hostInOpenCode } from "./hub.fixture.ts"

setDefaultTimeout(120_000)

const open = (sandbox, options) => createHost({ directory: sandbox.directory, env: sandbox.env, ...options })
const names = ({ plugins }) => plugins.map(({ name }) => name)

test("the auth plugins load first whatever the config says, and inside OpenCode leave its own logins alone", async () => {
  await using sandbox = await createSandbox({
    files: {
      "tfcode.json": { perks: { codex: false }, plugin: ["@agent-perks/plugin-auth"] },
      ".tfcode/plugins/a.js": "export default async () => ({})",
    },
  })
  expect(names(await open(sandbox))).toEqual(["toothfairyai", "copilot", "codex", "a"])
  expect(names(await hostInOpenCode(sandbox))).toEqual(["toothfairyai", "a"])
})

test("an embedding program logs in, and a later one sends a request with that login", async () => {
  const keys = []
  const server = await listen(async ({ headers }, response) => {
    keys.push(headers["x-api-key"])
    response.writeHead(headers["x-api-key"] === "right" ? 200 : 401).end()
  })
  const auth = { toothfairyai: { apiUrl: server.url, modelUrl: server.url } }
  await using sandbox = await createSandbox({ files: { "tfcode.json": { auth } } })
  sandbox.onDispose(server.close)
  const first = await open(sandbox)
  const logIn = async (key) => (await first.auth.login("toothfairyai", { answers: { key, workspaceId: "w" } })).finish()

  await expect(logIn("wrong")).rejects.toThrow("Check the key")
  await expect(first.auth.options("toothfairyai")).rejects.toThrow("There is no login")
  await expect(first.auth.login("opena")).rejects.toThrow('did you mean "openai"')
  await logIn("right")

  const later = await open(sandbox)
  const { fetch, baseURL } = await later.auth.options("toothfairyai")
  expect((await fetch(baseURL)).status).toBe(200)
  await later.auth.logout("toothfairyai")
  await expect(fetch(baseURL)).rejects.toThrow("Log in again")
  expect(keys).toEqual(["wrong", "right", "right"])
})

test("a plain API key goes to the program's own store", async () => {
  await using sandbox = await createSandbox()
  const kept = new Map()
  const logins = { get: async (name) => kept.get(name), set: async (name, login) => void kept.set(name, login) }
  const { auth } = await open(sandbox, { logins })
  await (await auth.login("openai", { method: 2, answers: { key: "k" } })).finish()
  expect(kept.get("openai")).toMatchObject({ type: "api", key: "k" })
  expect(await auth.options("openai")).toEqual({ apiKey: "k" })
})

test("with nothing on, the hub's host imports no zod, OAuth library or message layer", async () => {
  await using sandbox = await createSandbox({
    files: {
      "main.ts": `
        await (await import(${JSON.stringify(import.meta.resolve("./hub.fixture.ts"))})).hostInOpenCode({ directory: ".", env: process.env })
        console.log(Object.keys(require.cache).join("\\n"))`,
    },
  })
  const { stdout } = await sandbox.spawn([process.execPath, "main.ts"]).exited
  expect(stdout).toContain("plugin-auth/src/index.ts")
  expect(stdout).not.toMatch(/\/zod\/|oauth4webapi|src\/messages\/(?!declaration)/)
})
