// OpenCode 2 has its own client for each provider's format, and would use a WebSocket for OpenAI's.
import { expect, setDefaultTimeout, test } from "bun:test"
import { createHash, createHmac } from "node:crypto"
import { join } from "node:path"
import { text as readBody } from "node:stream/consumers"
import { listen, OPENCODE_LINE, startOpenCode } from "@agent-perks/testkit"

setDefaultTimeout(60_000)

const CANARY = ["ghp", "Cn4ry7Qx2Lm9Vt5Kd8Wp3Zb6Hs1Jf0Ga4Ue2"].join("_")
const usage = { input_tokens: 1, output_tokens: 1 }

function responses(pieces) {
  const text = pieces.join("")
  const at = { item_id: "msg_1", output_index: 0, content_index: 0 }
  const item = {
    type: "message",
    id: "msg_1",
    role: "assistant",
    content: [{ type: "output_text", text, annotations: [] }],
  }
  return [
    { type: "response.created", response: { id: "resp_1" } },
    { type: "response.output_item.added", output_index: 0, item: { ...item, content: [] } },
    ...pieces.map((delta) => ({ type: "response.output_text.delta", ...at, delta })),
    { type: "response.output_text.done", ...at, text },
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: { id: "resp_1", status: "completed", output: [item], usage } },
  ]
}

const anthropic = (pieces) => [
  { type: "message_start", message: { id: "msg_1", role: "assistant", content: [], usage } },
  { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
  ...pieces.map((text) => ({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } })),
  { type: "content_block_stop", index: 0 },
  { type: "message_delta", delta: { stop_reason: "end_turn" }, usage },
  { type: "message_stop" },
]

const gemini = (pieces) =>
  pieces.map((text, index) => ({
    candidates: [
      { content: { role: "model", parts: [{ text }] }, ...(index === pieces.length - 1 && { finishReason: "STOP" }) },
    ],
  }))

test.if(OPENCODE_LINE === 2).each([
  ["openai", responses],
  ["anthropic", anthropic],
  ["google", gemini],
])("with %s, a secret is hidden in the request and restored in the reply", async (id, format) => {
  const seen = []
  const provider = await listen(async (request, response) => {
    const body = await readBody(request)
    seen.push({ method: request.method, leaks: body.includes(CANARY) })
    const events = format(`It is ${/__VG_\w+__/.exec(body)?.[0]}.`.match(/.{1,7}/g))
    response.writeHead(200, { "content-type": "text/event-stream" })
    response.end(
      events.map((event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`).join(""),
    )
  })
  const settings = {
    npm: `@ai-sdk/${id}`,
    options: { baseURL: `${provider.url}/v1`, apiKey: "none" },
    models: { m: {} },
  }
  await using opencode = await startOpenCode({
    plugins: [join(import.meta.dirname, "../../..")],
    config: { model: `${id}/m`, small_model: `${id}/m`, enabled_providers: [id], provider: { [id]: settings } },
    files: { "tfcode.json": { perks: { vibeguard: true } } },
  })
  opencode.onDispose(provider.close)
  expect(await opencode.prompt(`My token is ${CANARY}`)).toMatchObject({ error: undefined, text: `It is ${CANARY}.` })
  expect(seen).toEqual(seen.map(() => ({ method: "POST", leaks: false })))
})

/** One frame of AWS's event stream: a prelude, headers that are strings, and JSON, with two checksums. */
function frame(type, payload) {
  const header = (name, value) => [name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]
  const headers = [...header(":event-type", type), ...header(":message-type", "event")]
  const body = Buffer.from(JSON.stringify(payload))
  const word = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex")
  const checked = (bytes) => Buffer.concat([bytes, word(Bun.hash.crc32(bytes))])
  const prelude = checked(Buffer.concat([word(16 + headers.length + body.length), word(headers.length)]))
  return checked(Buffer.concat([prelude, Buffer.from(headers), body]))
}

/** Signs a request again from what arrived, as AWS does to check it. */
function signatureOf({ method, url, headers }, body, secret) {
  const [, scope, names] = /Credential=\w+\/(\S+), ?SignedHeaders=([^,]+)/.exec(headers.authorization)
  const sha256 = (text) => createHash("sha256").update(text).digest("hex")
  const lines = names.split(";").map((name) => `${name}:${headers[name]}\n`)
  const canonical = [method, url, "", lines.join(""), names, sha256(body)].join("\n")
  const text = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, sha256(canonical)].join("\n")
  const sign = (key, part) => createHmac("sha256", key).update(part).digest()
  return [...scope.split("/"), text].reduce(sign, `AWS4${secret}`).toString("hex")
}

test("with signed Bedrock, a secret is hidden, the signature holds, and the reply is restored", async () => {
  const seen = []
  const provider = await listen(async (request, response) => {
    const body = await readBody(request)
    const signed = request.headers.authorization.endsWith(signatureOf(request, body, "made-up"))
    seen.push({ signed, leaks: body.includes(CANARY) })
    const pieces = `It is ${/__VG_\w+__/.exec(body.slice(body.indexOf("My token")))?.[0]}.`.match(/.{1,7}/g)
    const bytes = Buffer.concat([
      frame("messageStart", { role: "assistant" }),
      ...pieces.map((text) => frame("contentBlockDelta", { contentBlockIndex: 0, delta: { text } })),
      frame("contentBlockStop", { contentBlockIndex: 0 }),
      frame("messageStop", { stopReason: "end_turn" }),
      frame("metadata", { usage: { inputTokens: 1, outputTokens: 1, totalTokens: 2 } }),
    ])
    response.writeHead(200, { "content-type": "application/vnd.amazon.eventstream" })
    response.write(bytes.subarray(0, 100))
    response.end(bytes.subarray(100))
  })
  const id = "amazon-bedrock"
  const settings = { npm: `@ai-sdk/${id}`, options: { baseURL: provider.url, region: "us-east-1" }, models: { m: {} } }
  await using opencode = await startOpenCode({
    plugins: [join(import.meta.dirname, "../../..")],
    config: { model: `${id}/m`, small_model: `${id}/m`, enabled_providers: [id], provider: { [id]: settings } },
    files: { "tfcode.json": { perks: { vibeguard: true } } },
    env: { AWS_ACCESS_KEY_ID: "AKIAMADEUP", AWS_SECRET_ACCESS_KEY: "made-up" },
  })
  opencode.onDispose(provider.close)
  expect(await opencode.prompt(`My token is ${CANARY}`)).toMatchObject({ error: undefined, text: `It is ${CANARY}.` })
  expect(seen).toEqual(seen.map(() => ({ signed: true, leaks: false })))
})
