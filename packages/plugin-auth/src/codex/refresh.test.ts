import { expect, setDefaultTimeout, test } from "bun:test"
import { OPENCODE_LINE, serve, waitFor } from "@agent-perks/testkit"
import { post } from "../stand-in.fixture.ts"
import { open } from "./issuer.fixture.ts"

setDefaultTimeout(120_000)

const HOUR = 3_600_000
const ask = async (plugin) =>
  (await plugin.options()).fetch(`${plugin.server.url}/v1/responses`, post({ input: "hi", max_output_tokens: 9 }))

test("a request goes to the Codex address with the account, and with no output limit", async () => {
  await using plugin = await open()
  await plugin.loggedIn(HOUR)
  expect((await ask(plugin)).status).toBe(200)
  expect(plugin.server.requests).toMatchObject([
    { path: "/responses", headers: { "chatgpt-account-id": "account-0", originator: "agent-perks" } },
  ])
  expect(plugin.server.requests[0].fields).toEqual({ input: "hi" })
})

test("a token with a minute left is refreshed first, once for ten requests", async () => {
  await using plugin = await open()
  await plugin.loggedIn(60_000)
  await Promise.all(Array.from({ length: 10 }, () => ask(plugin)))
  expect(plugin.server.to("/oauth/token")).toHaveLength(1)
  expect(plugin.server.to("/responses").map(({ headers }) => headers.authorization)).toEqual(
    Array(10).fill("Bearer access-secret-1"),
  )
  expect(await plugin.logins.get("openai")).toMatchObject({ refresh: "refresh-secret-1", accountId: "account-1" })
})

test("two processes that both find the token expired spend the refresh token once", async () => {
  await using plugin = await open()
  await plugin.loggedIn(-1)
  plugin.write({
    "ask.ts": `
      import { Codex } from ${JSON.stringify(import.meta.resolve("./codex.ts"))}
      import { post, startPlugin } from ${JSON.stringify(import.meta.resolve("../stand-in.fixture.ts"))}
      const { hooks, logins } = await startPlugin(Codex, process.cwd(), process.env)
      let requesting = false
      const { fetch } = await hooks.auth.loader(async () => {
        const login = await logins.get("openai")
        if (requesting) console.log("read", login.refresh)
        return login
      })
      requesting = true
      console.log("status", (await fetch("${plugin.server.url}/v1/responses", post({}))).status)`,
  })
  const both = [1, 2].map(() => plugin.spawn([process.execPath, "ask.ts"]))
  // The first refresh is held up until both have read the old token.
  plugin.issuer.beforeRefresh = () =>
    waitFor(() => both.every(({ output }) => output.stdout.includes("read refresh-secret-0")))
  for (const { exited } of both) expect((await exited).stdout).toContain("status 200")
  expect(plugin.server.to("/oauth/token")).toHaveLength(1)
})

test.each([
  ["logout", undefined],
  ["new login", { type: "oauth", access: "other", refresh: "other", expires: 0 }],
])("a %s during a refresh is not undone", async (_, login) => {
  await using plugin = await open()
  await plugin.loggedIn(-1)
  plugin.issuer.beforeRefresh = () => plugin.logins.set("openai", login)
  await ask(plugin)
  expect(await plugin.logins.get("openai")).toEqual(login)
})

test("a token that is rejected before its time is refreshed, and the request repeated", async () => {
  await using plugin = await open()
  await plugin.loggedIn(HOUR, { access: "revoked" })
  expect((await ask(plugin)).status).toBe(200)
  expect(plugin.server.requests.map(({ path }) => path)).toEqual(["/responses", "/oauth/token", "/responses"])
})

test("an early refresh that fails does not fail the request", async () => {
  await using plugin = await open()
  await plugin.loggedIn(200_000)
  plugin.issuer.down = true
  expect((await ask(plugin)).status).toBe(200)
  expect(await waitFor(() => plugin.logged[0])).toContain("could not be refreshed")
})

test("a spent refresh token asks for a new login, and is not quoted", async () => {
  await using plugin = await open()
  await plugin.loggedIn(-1, { refresh: "spent-secret" })
  const error = await ask(plugin).catch((thrown) => thrown)
  expect(error.message).toContain("Log in again")
  expect(JSON.stringify([error.message, error.cause, { ...error }, plugin.logged])).not.toContain("secret")
})

test("tokens that cannot be saved are kept, and saved later", async () => {
  await using plugin = await open()
  await plugin.loggedIn(-1)
  const { set } = plugin.logins
  plugin.logins.set = () => Promise.reject(new Error("disk full"))
  expect((await ask(plugin)).status).toBe(200)
  plugin.logins.set = set
  expect((await ask(plugin)).status).toBe(200)
  expect(plugin.server.to("/oauth/token")).toHaveLength(1)
  expect((await plugin.logins.get("openai")).refresh).toBe("refresh-secret-1")
})

// Only OpenCode 1 keeps logins in `auth.json`. On OpenCode 2, the built-in OpenAI login would renew these tokens at the real
// issuer, so `opencode-2.test.ts` in the hub's package tests the storing of renewed tokens with another provider.
test.if(OPENCODE_LINE === 1)("in the real OpenCode, a refresh is saved to its store", async () => {
  await using plugin = await open()
  const { auth } = JSON.parse(plugin.read("tfcode.json"))
  const store = "~/.local/share/opencode/auth.json"
  const options = { baseURL: `${plugin.server.url}/v1` }
  plugin.write({
    "tfcode.json": { auth: { codex: { ...auth.codex, apiUrl: `${plugin.model.url}/responses` } } },
    [store]: { openai: { type: "oauth", access: "old", refresh: "refresh-secret-0", expires: 1 } },
    "opencode.json": {
      plugin: [import.meta.resolve("./codex.ts")],
      enabled_providers: ["openai"],
      provider: { openai: { npm: "@ai-sdk/openai", options, models: { m: {} } } },
    },
  })
  // The scripted model does not speak the responses API, and this test needs only the request.
  plugin.model.otherwise = { error: { status: 400 } }
  const opencode = await serve(plugin)
  const turn = await opencode.prompt("hello", [], { model: { providerID: "openai", modelID: "m" } })
  expect(turn.requests.at(-1).headers).toMatchObject({
    authorization: "Bearer access-secret-1",
    "session-id": turn.sessionID,
  })
  expect(JSON.parse(plugin.read(store)).openai).toMatchObject({ refresh: "refresh-secret-1", accountId: "account-1" })
  expect(plugin.server.to("/oauth/token")).toHaveLength(1)
})
