import { expect, test } from "bun:test"
import * as fc from "fast-check"
import { framingOf } from "./framing.ts"
import { rewriteStream } from "./replies.ts"

const FORMATS = {
  "chat completions": [
    (content) => ({ choices: [{ delta: { content } }] }),
    { choices: [{ delta: {}, finish_reason: "stop" }] },
  ],
  Anthropic: [(text) => ({ type: "content_block_delta", delta: { text } }), { type: "content_block_stop" }],
  Responses: [(delta) => ({ type: "response.output_text.delta", delta }), { type: "response.completed" }],
  Gemini: [(text) => ({ candidates: [{ content: { parts: [{ text }] } }] }), { usageMetadata: {} }],
}
const restore = async (text) => text.replaceAll("__VG_1__", 'a "secret"\n')
const textOf = (event) =>
  event.choices?.[0].delta.content ??
  event.delta?.text ??
  event.delta ??
  event.candidates?.[0].content.parts[0].text ??
  ""

async function rewrite(events, marker, chunkSize = 1000) {
  const raw = events.map((event) => `event: x\r\ndata: ${JSON.stringify(event)}\r\n\r\n`).join("")
  const chunks = raw.match(new RegExp(`.{1,${chunkSize}}`, "gs"))
  const stream = new ReadableStream({
    pull: (source) => (chunks.length > 0 ? source.enqueue(Buffer.from(chunks.shift())) : source.close()),
  })
  const { decode, encode } = framingOf("text/event-stream")
  const output = await new Response(encode(decode(stream).pipeThrough(rewriteStream(restore, marker)))).text()
  return [...output.matchAll(/^event: x\ndata: (.*)$/gm)].map(([, data]) => JSON.parse(data))
}

test.each(Object.keys(FORMATS))("a reply in the %s format is rewritten, however it is cut up", async (format) => {
  const [piece, end] = FORMATS[format]
  const pieces = fc.array(fc.constantFrom("a", " é", "_", "__V", "G_1", "__", "__VG_1__", "\n"), {
    minLength: 1,
    maxLength: 12,
  })
  await fc.assert(
    fc.asyncProperty(
      pieces,
      fc.constantFrom("", "__VG_"),
      fc.integer({ min: 1, max: 90 }),
      async (texts, marker, size) => {
        const events = await rewrite([...texts.map(piece), end], marker, size)
        expect(events.map(textOf).join("")).toBe(await restore(texts.join("")))
        expect([events.length, events.at(-1)]).toEqual([texts.length + 1, end])
      },
    ),
    { seed: 1, numRuns: 150 },
  )
})

test("text before the marker streams on, and a ping does not end a text", async () => {
  const [piece, end] = FORMATS.Anthropic
  const events = await rewrite([piece("Here it is: "), piece("__VG"), { type: "ping" }, piece("_1__"), end], "__VG_")
  expect(events.map(textOf).filter(Boolean)).toEqual(["Here it ", "is: ", 'a "secret"\n'])
})
