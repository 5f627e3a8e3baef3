import { describe, expect, setDefaultTimeout, test } from "bun:test"
import { statSync } from "node:fs"
import { join } from "node:path"
import { createSandbox, serve, waitFor } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { ToothFairyAI } from "./index.ts"
import { post, setUp, standIn } from "./stand-in.fixture.ts"

setDefaultTimeout(120_000)

const KEY = "tf-secret-key"
const good = { key: KEY, workspaceId: "w&1", region: "eu" }

const toothFairy = () =>
  standIn(({ path, headers, query }) => {
    if (path.endsWith("/moved")) return [307, {}, { location: "/elsewhere" }]
    if (!path.endsWith("/chat/list")) return [200]
    const right = path === "/eu./chat/list" && headers["x-api-key"] === KEY && query.workspaceid === "w&1"
    return right ? [200, []] : [403, { message: `Bad key ${headers["x-api-key"]}` }]
  })

async function open(options) {
  const server = await toothFairy()
  const address = `${server.url}/{region}`
  return setUp(ToothFairyAI, server, { toothfairyai: { apiUrl: address, modelUrl: address } }, options)
}

describe("the login", () => {
  test("checks key, workspace and region, and trims what was pasted", async () => {
    await using plugin = await open()
    expect(await plugin.logIn({ ...good, key: ` ${KEY}\r\n` })).toEqual({
      type: "success",
      key: KEY,
      metadata: { workspaceId: "w&1", region: "eu" },
    })
  })

  test("takes empty answers from the environment", async () => {
    await using plugin = await open({ env: { TF_API_KEY: KEY, TF_WORKSPACE_ID: "w&1" } })
    expect((await plugin.logIn({ key: "", region: "eu" })).key).toBe(KEY)
  })

  test.each([
    [{ key: "wrong-secret" }, "refused it (HTTP 403)"],
    [{ workspaceId: "other" }, "refused it (HTTP 403)"],
    [{ region: "us" }, "refused it (HTTP 403)"],
    [{ region: "mars" }, "one of au, us, eu"],
    [{ key: "" }, "TF_API_KEY is not set"],
    [{ workspaceId: "" }, "TF_WORKSPACE_ID is not set"],
    [{ key: "secret\nx: y" }, "line break"],
  ])("fails for %j, without quoting the key", async (change, reason) => {
    await using plugin = await open()
    const outcome = await plugin.logIn({ ...good, ...change })
    expect(outcome).toEqual({ type: "failed", reason: expect.stringContaining(reason) })
    expect(outcome.reason).not.toContain("secret")
  })

  test("says when the service cannot be reached", async () => {
    await using plugin = await open()
    await plugin.server.close()
    expect((await plugin.logIn(good)).reason).toContain("cannot reach 127.0.0.1")
  })

  test("refuses an address that would carry the key in the clear", async () => {
    await using plugin = await setUp(ToothFairyAI, await toothFairy(), { toothfairyai: { apiUrl: "http://a.invalid" } })
    await expect(plugin.begin(good)).rejects.toThrow(/tfcode.json:\d+.*auth.toothfairyai.apiUrl: expected an https/)
  })
})

describe("requests", () => {
  const login = { type: "api", key: KEY, metadata: { workspaceId: "w&1", region: "us" } }

  test("carry the key and the workspace, and follow no redirect", async () => {
    await using plugin = await open()
    await plugin.logins.set("toothfairyai", login)
    const { fetch, baseURL } = await plugin.options()
    await fetch(new Request(`${baseURL}/chat`, post({ a: 1 }, { Authorization: "Bearer sdk" })))
    await fetch(`${baseURL}/models`)
    expect((await fetch(`${baseURL}/moved`)).status).toBe(307)
    expect(plugin.server.requests).toMatchObject([
      { path: "/us./chat", fields: { a: 1, workspaceid: "w&1" }, headers: { "x-api-key": KEY } },
      { path: "/us./models", query: { workspaceid: "w&1" } },
      { path: "/us./moved" },
    ])
    expect(plugin.server.requests[0].headers.authorization).toBeUndefined()
  })

  test("do not go to the old region after a login to another", async () => {
    await using plugin = await open()
    await plugin.logins.set("toothfairyai", login)
    const { fetch, baseURL } = await plugin.options()
    await plugin.logins.set("toothfairyai", { ...login, metadata: { workspaceId: "w2", region: "eu" } })
    await expect(fetch(baseURL, post({}))).rejects.toThrow("another region")
    expect(plugin.server.requests).toEqual([])
  })

  test("keep any body as it was, apart from the workspace", async () => {
    await using plugin = await open()
    await plugin.logins.set("toothfairyai", login)
    const { fetch, baseURL } = await plugin.options()
    const keepsBody = fc.asyncProperty(fc.jsonValue(), async (messages) => {
      await fetch(baseURL, post({ messages }))
      expect(JSON.stringify(plugin.server.requests.at(-1).fields)).toBe(
        JSON.stringify({ messages, workspaceid: "w&1" }),
      )
    })
    await fc.assert(keepsBody, { seed: 1, numRuns: 50 })
  })

  test("the store is private, and a damaged one is reported without its text", async () => {
    await using plugin = await open()
    await plugin.logins.set("toothfairyai", login)
    const file = "~/.local/state/tfcode/logins.json"
    expect(statSync(plugin.path(file)).mode & 0o777).toBe(0o600)
    plugin.write({ [file]: '{"version": 1, "logins": secret}' })
    expect(await plugin.logins.get("toothfairyai")).toBeUndefined()
    expect(plugin.logged).toEqual([expect.stringMatching(/^Cannot read (?!.*secret)/)])
  })
})

test("a config that does not name the provider is left alone, so that OpenCode's default model stays", async () => {
  await using plugin = await open()
  const config = {}
  await plugin.hooks.config(config)
  expect(config).toEqual({})
})

async function logInToVersion1(opencode, inputs) {
  expect(Object.keys(await opencode.api("GET", "/provider/auth"))).toEqual(["toothfairyai"])
  await opencode.api("POST", "/provider/toothfairyai/oauth/authorize", { method: 0, inputs })
  return opencode.api("POST", "/provider/toothfairyai/oauth/callback", { method: 0 }).catch(() => false)
}

async function logInToVersion2(opencode, answer) {
  const here = `?location[directory]=${encodeURIComponent(opencode.directory)}`
  const route = "/api/integration/toothfairyai/connect/oauth"
  const { data } = await opencode.api("POST", route + here, { methodID: "plugin-0", answer })
  const status = async () => (await opencode.api("GET", `${route}/${data.attemptID}${here}`)).data.status
  await waitFor(async () => (await status()) !== "pending", "the login to end")
  return (await status()) === "complete"
}

test.each([
  ["listed alone", "index.ts"],
  ["through the hub", "../../host/src/index.ts"],
])("%s, the real OpenCode logs in and sends a model request with the credentials", async (_, entry) => {
  const server = await toothFairy()
  await using sandbox = await createSandbox({
    plugins: [join(import.meta.dirname, entry)],
    config: { enabled_providers: ["mock", "toothfairyai"] },
  })
  sandbox.onDispose(server.close)
  const auth = { toothfairyai: { apiUrl: `${server.url}/{region}`, modelUrl: `${sandbox.model.url}/v1` } }
  const configure = (more) => sandbox.write({ "opencode.json": { ...more } })
  sandbox.write({ "tfcode.json": { auth } })
  configure()
  const opencode = await serve(sandbox)
  const logIn = (answers) => (sandbox.line === 1 ? logInToVersion1 : logInToVersion2)(opencode, answers)

  expect(await logIn({ ...good, key: `${KEY}-mistyped` })).toBe(false)
  expect(await logIn(good)).toBe(true)
  expect(opencode.warnings()).toContain("The ToothFairyAI login failed: 127.0.0.1")

  // Logged in with no model declared, the other providers still work.
  await opencode.reload()
  expect((await opencode.prompt("hello", ["Hi"])).text).toBe("Hi")

  configure({ provider: { toothfairyai: { models: { sorcerer: {} } } } })
  await opencode.reload()
  const turn = await opencode.prompt("hello", ["Hi"], { model: { providerID: "toothfairyai", modelID: "sorcerer" } })
  expect([turn.error, turn.text]).toEqual([undefined, "Hi"])
  expect(turn.requests).toMatchObject([
    { headers: { "x-api-key": KEY }, body: { model: "sorcerer", workspaceid: "w&1" } },
  ])

  expect(opencode.log()).toContain("ToothFairyAI login failed")
  expect(opencode.log() + opencode.server.output.stderr).not.toContain(KEY)
})
