import { describe, expect, setDefaultTimeout, test } from "bun:test"
import { listen } from "@agent-perks/testkit"
import { open } from "./issuer.fixture.ts"

setDefaultTimeout(120_000)

const callbackOf = ({ url }) => new URL(url).searchParams.get("redirect_uri")
const success = { type: "success", access: "access-secret-1", refresh: "refresh-secret-1", accountId: "account-1" }

describe("in a browser", () => {
  test("completes with PKCE, and then frees the port", async () => {
    await using plugin = await open()
    const begun = await plugin.begin()
    expect(await (await fetch(begun.url)).text()).toContain("The login was received")
    const login = await begun.callback()
    expect(login).toMatchObject(success)
    expect(login.expires).toBeGreaterThan(Date.now() + 3_000_000)
    expect(plugin.server.requests[0].query).toMatchObject({
      response_type: "code",
      client_id: "our-app",
      scope: "openid profile email offline_access",
      code_challenge_method: "S256",
      redirect_uri: expect.stringMatching(/^http:\/\/localhost:\d+\/auth\/callback$/),
    })
    await expect(fetch(callbackOf(begun))).rejects.toThrow()
  })

  test("a stray callback neither ends the login nor is echoed", async () => {
    await using plugin = await open()
    const begun = await plugin.begin()
    for (const stray of ["", "?code=theirs&state=wrong", "?error=<script>", "/../../favicon.ico"]) {
      const response = await fetch(callbackOf(begun) + stray)
      expect([response.status, await response.text()]).toEqual([400, "This is not the login that is under way."])
    }
    await fetch(begun.url)
    expect(await begun.callback()).toMatchObject(success)
  })

  test("a denial fails it, and the page contains no text from the server", async () => {
    await using plugin = await open()
    plugin.issuer.deny = true
    const begun = await plugin.begin()
    expect(await (await fetch(begun.url)).text()).toMatch(/^The login was not granted[^<]*$/)
    expect((await begun.callback()).reason).toBe("The Codex login failed: access was denied")
  })

  test("a newer login replaces an older one", async () => {
    await using plugin = await open()
    const [older, newer] = [await plugin.begin(), await plugin.begin()]
    expect((await older.callback()).reason).toContain("a newer login")
    await fetch(newer.url)
    expect(await newer.callback()).toMatchObject(success)
  })

  test("takes the next port when one is busy, and says when all are", async () => {
    const other = await listen(async () => {})
    const busy = Number(new URL(other.url).port)
    await using second = await open({ settings: { callbackPorts: [busy, 0] } })
    second.onDispose(other.close)
    expect(callbackOf(await second.begin())).not.toContain(`:${busy}/`)
    await using none = await open({ settings: { callbackPorts: [busy] } })
    await expect(none.begin()).rejects.toThrow(`cannot listen on port ${busy}`)
  })
})

describe("with a device code", () => {
  test("treats 403 and 404 as pending", async () => {
    await using plugin = await open()
    plugin.issuer.polls = [[403], [404], [500], "approve"]
    const begun = await plugin.begin({}, 1)
    expect(begun).toMatchObject({ url: `${plugin.server.url}/codex/device`, instructions: "Enter code: WXYZ-9876" })
    expect(await begun.callback()).toMatchObject(success)
  })

  test.each([
    [[403, { error: "access_denied" }], "access was denied"],
    [[400, { error: "expired_token" }], "the code expired"],
    [[410], "HTTP 410"],
  ])("ends on %j", async (answer, reason) => {
    await using plugin = await open()
    plugin.issuer.polls = [answer]
    expect((await plugin.logIn({}, 1)).reason).toContain(reason)
  })

  test.each([
    [{ chatgpt_account_id: "top" }, "top"],
    [{ organizations: [{ id: "first" }, { id: "second" }] }, "first"],
    [{}, undefined],
  ])("finds the account in %j", async (claims, account) => {
    await using plugin = await open()
    Object.assign(plugin.issuer, { claims, polls: ["approve"] })
    const login = await plugin.logIn({}, 1)
    expect([login.type, login.accountId]).toEqual(["success", account])
  })
})

test.each([0, 1])("method %d times out if the user never logs in", async (method) => {
  await using plugin = await open({ auth: { loginTimeoutSeconds: 0.2 } })
  const { reason } = await plugin.logIn({}, method).catch((error) => ({ reason: error.message }))
  expect(reason).toContain("not finished within 0.2 s")
})
