import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { text as readBody } from "node:stream/consumers"
import { createSandbox, listen } from "@agent-perks/testkit"
import { placeholdersIn, startGuard } from "../guard.fixture.ts"
import { githubToken, password } from "../samples.fixture.ts"

setDefaultTimeout(120_000)

const echo = await listen(async (request, response) => {
  response.end(JSON.stringify({ headers: request.headers, body: await readBody(request) }))
})
const sandbox = await createSandbox()
const guard = await startGuard(sandbox)
afterAll(() => Promise.all([echo.close(), sandbox.dispose()]))

const token = githubToken()
const URL = `${echo.url}/v1/messages`
const post = async (body, headers, url = URL) =>
  (await fetch(url, { method: "POST", headers, body: JSON.stringify(body) })).json()
const chat = (...texts) => ({ model: "m", messages: texts.map((content) => ({ role: "user", content })), stream: true })

// `kept` looks like a secret, and stands wherever a provider must get back what it gave.
const bodies = (secret, kept) => ({
  "OpenAI-compatible": {
    messages: [
      {
        role: "assistant",
        reasoning_content: secret,
        reasoning_details: [{ type: "reasoning.text", text: kept, signature: kept }],
        tool_calls: [{ id: kept, function: { arguments: JSON.stringify({ id: secret, [secret]: 1 }) } }],
      },
      {
        role: "tool",
        tool_call_id: kept,
        content: [
          { type: "image_url", image_url: { url: `data:image/png;base64,${kept}` } },
          { type: "file", file: { file_data: `data:text/csv;base64,${btoa(secret)}` } },
        ],
      },
    ],
    tools: [
      {
        function: { description: secret, parameters: { properties: { id: { description: secret, enum: [secret] } } } },
      },
    ],
  },
  OpenAI: {
    instructions: secret,
    prompt_cache_key: kept,
    input: [
      { type: "reasoning", id: kept, encrypted_content: kept, summary: [{ text: kept }] },
      { type: "function_call_output", call_id: kept, output: secret },
    ],
  },
  Anthropic: {
    system: [{ type: "text", text: secret }],
    messages: [
      {
        content: [
          { type: "thinking", thinking: kept, signature: kept },
          { type: "redacted_thinking", data: kept },
          { type: "tool_use", id: kept, input: { signature: secret } },
          { type: "document", source: { type: "text", data: secret } },
          { type: "image", source: { type: "base64", media_type: "image/png", data: kept } },
        ],
      },
    ],
  },
  Google: {
    systemInstruction: { parts: [{ text: secret }] },
    contents: [
      {
        parts: [
          { text: secret, thoughtSignature: kept },
          { functionCall: { args: { name: secret } } },
          { functionResponse: { response: { data: secret } } },
          { inlineData: { mimeType: "text/plain", data: btoa(secret) } },
          { inlineData: { mimeType: "application/pdf", data: kept } },
        ],
      },
    ],
  },
  Bedrock: {
    messages: [
      {
        content: [
          { reasoningContent: { reasoningText: { text: kept, signature: kept } } },
          { toolUse: { toolUseId: kept, input: { a: secret } } },
          { document: { format: "txt", source: { bytes: btoa(secret) } } },
        ],
      },
    ],
  },
})

test.each(Object.keys(bodies("", "")))(
  "a body in the form of %s loses its secrets and nothing else",
  async (provider) => {
    const [kept, key] = [githubToken(), await guard.hide(token)]
    const arrived = await post(bodies(token, kept)[provider], await guard.sessionHeader())
    expect(JSON.parse(arrived.body)).toEqual(bodies(key, kept)[provider])
    expect(Object.keys(arrived.headers)).not.toContain("x-perks-request")
  },
)

test("bytes and Request objects are checked too", async () => {
  const init = {
    method: "POST",
    headers: await guard.sessionHeader(),
    body: new TextEncoder().encode(JSON.stringify(chat(token))),
  }
  for (const response of [await fetch(URL, init), await fetch(new Request(URL, init))])
    expect(placeholdersIn((await response.json()).body)).toHaveLength(1)
})

test("a model request stripped of its headers is checked, and other requests are not", async () => {
  expect((await post(chat(token), {})).body).not.toContain(token)
  expect((await post(chat(token), {}, `${echo.url}/login`)).body).toContain(token)
  expect((await post({ text: token }, {})).body).toContain(token)
  expect((await post(chat(token), { "x-opencode-session-id": "in an unguarded directory" })).body).toContain(token)
})

test("a beginning that was clean is checked again once a secret in it is learnt", async () => {
  const secret = password()
  const history = [secret, "b", "c", "d", "e", "f"]
  const headers = await guard.sessionHeader("long")
  for (const more of [[], ["g"]])
    expect((await post(chat(...history, ...more), headers)).body).toBe(JSON.stringify(chat(...history, ...more)))
  expect((await post(chat(...history, "g", "81.2.69.3"), headers)).body).not.toContain("81.2.69.3")
  await guard.hide(`PASSWORD=${secret}`, "long")
  expect((await post(chat(...history, "g", "h"), headers)).body).not.toContain(secret)
})

test("a signed request passes untouched when clean, and is refused when not", async () => {
  const headers = { ...(await guard.sessionHeader()), authorization: "AWS4-HMAC-SHA256 Credential=x" }
  expect((await post(chat("hello"), headers)).headers).toMatchObject(headers)
  expect((await post(chat(token), headers)).message).toContain("it is signed")
})

test("a gateway's list of requests, with our header inside, is checked, and an unknown wrapping is refused", async () => {
  const own = { authorization: `Bearer ${token}` }
  const step = { provider: "openai", headers: { ...own, ...(await guard.sessionHeader()) }, query: chat(token) }
  const expected = { provider: "openai", headers: own, query: chat(await guard.hide(token)) }
  expect(JSON.parse((await post([step, step], {}, `${echo.url}/gateway`)).body)).toEqual([expected, expected])
  for (const body of [{ step }, [{ ...step, query: token }]])
    expect((await post(body, {}, `${echo.url}/gateway`)).message).toContain("a form that Perks does not know")
})

test("a tool's schema is checked even if its properties are named as those of signed reasoning", async () => {
  const schema = (text) => ({
    properties: { text: { description: text }, signature: { type: "string" }, redactedContent: { description: text } },
    examples: [{ text, signature: "none" }],
  })
  const { body } = await post({ tools: [{ input_schema: schema(token) }] }, await guard.sessionHeader())
  expect(JSON.parse(body).tools[0].input_schema).toEqual(schema(await guard.hide(token)))
})

test("a body that cannot be checked is refused without being quoted", async () => {
  const { message } = await (
    await fetch(URL, { method: "POST", headers: await guard.sessionHeader(), body: token })
  ).json()
  expect(message).toBe("VibeGuard stopped this request: its body is not a JSON object, so it cannot be checked")
})

test("a second directory and a second copy of the module share one wrapper, each with its own settings", async () => {
  const wrapper = globalThis.fetch
  await using other = await createSandbox()
  const second = await startGuard(other, { patterns: { keywords: ["falcon"] } })
  const copy = (await import("../../../../internal/opencode/src/patches/model-requests.ts?copy")).addWatcher({
    name: "Copy",
    check: async () => '"from the copy"',
  })
  expect(globalThis.fetch).toBe(wrapper)
  expect((await post(chat("falcon"), { "x-perks-request": `s1 primary ${copy.id}` })).body).toBe('"from the copy"')
  copy.remove()

  const sessionHeader = await second.sessionHeader()
  expect((await post(chat("falcon"), sessionHeader)).body).not.toContain("falcon")
  await second.dispose()
  expect((await post(chat("falcon"), sessionHeader)).message).toContain("reloaded or closed")
  expect((await post(chat(`falcon ${token}`), await guard.sessionHeader())).body).toContain("falcon __VG_")
})
