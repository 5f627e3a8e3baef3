import { describe, expect, setDefaultTimeout, test } from "bun:test"
import { post, setUp, standIn } from "../stand-in.fixture.ts"
import { domainOf } from "./account.ts"
import { Copilot } from "./copilot.ts"

setDefaultTimeout(120_000)

const TOKEN = "gho_secret"
const granted = [200, { access_token: TOKEN, token_type: "bearer", scope: "read:user" }]
// GitHub sends its errors with status 200.
const error = (code, more) => [200, { error: code, error_description: `about ${TOKEN}`, ...more }]

async function open(polls = [], { device, settings, auth, ...options } = {}) {
  const server = await standIn(({ path, fields, headers }) => {
    if (!path.includes("/login/")) return [200]
    if (headers.accept !== "application/json") return [406]
    if (fields.client_id !== "our-app") return error("incorrect_client_credentials")
    if (path.endsWith("/login/device/code") && fields.scope === "read:user") {
      const codes = { device_code: "device-secret", user_code: "ABCD-1234", verification_uri: `${server.url}/device` }
      return [200, { ...codes, expires_in: 900, interval: 0.01, ...device }]
    }
    const proper =
      fields.grant_type === "urn:ietf:params:oauth:grant-type:device_code" && fields.device_code === "device-secret"
    return proper ? (polls.shift() ?? error("authorization_pending")) : error("unsupported_grant_type")
  })
  const copilot = {
    clientId: "our-app",
    loginUrl: `${server.url}/{domain}`,
    apiUrl: `${server.url}/api`,
    enterpriseApiUrl: `${server.url}/api/{domain}`,
    ...settings,
  }
  return setUp(Copilot, server, { copilot, ...auth }, options)
}

describe("the device flow", () => {
  test("shows the code, and waits through pending answers and an outage", async () => {
    await using plugin = await open([error("authorization_pending"), [502], granted])
    const begun = await plugin.begin()
    expect(begun).toMatchObject({ url: `${plugin.server.url}/device`, instructions: "Enter code: ABCD-1234" })
    expect(await begun.callback()).toEqual({ type: "success", access: TOKEN, refresh: TOKEN, expires: 0 })
    expect(plugin.server.to("/github.com/login/oauth/access_token")).toHaveLength(3)
  })

  test("an Enterprise login, and its requests, go to that domain", async () => {
    await using plugin = await open([granted])
    const login = await plugin.logIn({
      deploymentType: "enterprise",
      enterpriseUrl: " https://Corp.ghe.invalid/orgs/a ",
    })
    expect(login.enterpriseUrl).toBe("corp.ghe.invalid")
    expect(plugin.server.requests[0].path).toBe("/corp.ghe.invalid/login/device/code")
    await plugin.logins.set("github-copilot", { ...login, type: "oauth" })
    expect((await plugin.options()).baseURL).toBe(`${plugin.server.url}/api/corp.ghe.invalid`)
  })

  test.each(["", "a b", "user@host", "$&"])("%j is not a domain", (typed) => expect(domainOf(typed)).toBeUndefined())

  test("slow_down holds for every later poll", async () => {
    await using plugin = await open([error("slow_down", { interval: 0.2 }), error("authorization_pending"), granted])
    await plugin.logIn()
    const [, second, third] = plugin.server.to("access_token")
    // A busy machine can only lengthen the gap.
    expect(third.at - second.at).toBeGreaterThan(150)
  })

  test("slow_down with no interval adds five seconds, which outlasts a short-lived code", async () => {
    await using plugin = await open([error("slow_down"), granted], { device: { expires_in: 0.5 } })
    expect((await plugin.logIn()).reason).toContain("the code expired")
  })

  test.each([
    ["a denial", [error("access_denied")], {}, "access was denied"],
    ["an expired code", [error("expired_token")], {}, "the code expired"],
    ["a server that never says so", [], { device: { expires_in: 0.1 } }, "the code expired"],
    ["an error that echoes a token", [error(TOKEN)], {}, "unexpected response (HTTP 200)"],
  ])("ends on %s", async (_, polls, options, reason) => {
    await using plugin = await open(polls, options)
    const outcome = await plugin.logIn()
    expect(outcome).toEqual({ type: "failed", reason: expect.stringContaining(reason) })
    expect(outcome.reason + plugin.logged).not.toContain("secret")
  })

  test("ends at our own deadline", async () => {
    await using plugin = await open([], { auth: { loginTimeoutSeconds: 0.2 } })
    expect((await plugin.logIn().catch((error) => ({ reason: error.message }))).reason).toContain("within 0.2 s")
  })

  test("needs a client id, and names a wrong one", async () => {
    await using none = await open([], { settings: { clientId: undefined } })
    await expect(none.begin()).rejects.toThrow("auth.copilot.clientId")
    expect(none.server.requests).toEqual([])
    await using wrong = await open([], { settings: { clientId: "theirs" } })
    await expect(wrong.begin()).rejects.toThrow("the client id is not known there")
  })
})

describe("requests", () => {
  const user = (content) => ({ role: "user", content })

  test.each([
    [{ messages: [user("hi")] }, "user", undefined],
    [{ messages: [user("hi"), { role: "tool", content: "done" }] }, "agent", undefined],
    [{ messages: [user([{ type: "image_url" }])] }, "user", "true"],
    [{ input: [user([{ type: "input_image" }]), { type: "function_call_output" }] }, "agent", "true"],
    [{ messages: [user([{ type: "tool_result", content: [{ type: "image" }] }])] }, "agent", "true"],
    [{ messages: [user([{ type: "tool_result" }, { type: "text" }])] }, "user", undefined],
  ])("%j comes from the %s", async (body, initiator, vision) => {
    await using plugin = await open()
    await plugin.logins.set("github-copilot", { type: "oauth", access: TOKEN, refresh: TOKEN, expires: 0 })
    const { fetch, baseURL } = await plugin.options()
    await fetch(`${baseURL}/chat/completions`, post(body, { "x-api-key": "sdk", authorization: "Bearer sdk" }))
    const [{ headers, fields }] = plugin.server.requests
    expect(fields).toEqual(body)
    expect(headers).toMatchObject({
      authorization: `Bearer ${TOKEN}`,
      "user-agent": "agent-perks",
      "openai-intent": "conversation-edits",
      "x-initiator": initiator,
    })
    expect([headers["copilot-vision-request"], headers["x-api-key"]]).toEqual([vision, undefined])
  })

  test.each([
    ["build", undefined, undefined],
    ["compaction", undefined, "agent"],
    ["explore", "parent", "agent"],
  ])("agent %s with parent %p is marked %p", async (agent, parentID, initiator) => {
    await using plugin = await open([], { parentID })
    const output = { headers: {} }
    await plugin.hooks["chat.headers"]({ agent, sessionID: "s", model: { providerID: "github-copilot" } }, output)
    expect(output.headers["x-initiator"]).toBe(initiator)
  })
})
