import { expect, test } from "bun:test"
import * as fc from "fast-check"
import { RequestMeter } from "./meter.ts"
import { costOf, usageIn } from "./reply-cost.ts"

const RATES = { input: 1e6, output: 10e6, cache: { read: 0.5e6, write: 2e6 } }

// These events follow the providers' documented formats. Each reply has 10 tokens of new input, 4 from the cache, and 3 of output.
test.each([
  [
    "chat completions",
    [
      { usage: null },
      { usage: { prompt_tokens: 14, completion_tokens: 3, prompt_tokens_details: { cached_tokens: 4 } } },
    ],
    42,
  ],
  [
    "Responses",
    [{ response: { usage: { input_tokens: 14, output_tokens: 3, input_tokens_details: { cached_tokens: 4 } } } }],
    42,
  ],
  [
    "Gemini",
    [
      {
        usageMetadata: {
          promptTokenCount: 14,
          cachedContentTokenCount: 4,
          candidatesTokenCount: 1,
          thoughtsTokenCount: 2,
        },
      },
    ],
    42,
  ],
  ["Bedrock", [{ usage: { inputTokens: 10, outputTokens: 3, cacheReadInputTokens: 2, cacheWriteInputTokens: 2 } }], 45],
  [
    "Anthropic",
    [
      {
        message: {
          usage: { input_tokens: 10, cache_read_input_tokens: 2, cache_creation_input_tokens: 2, output_tokens: 1 },
        },
      },
      { usage: { input_tokens: null, output_tokens: 3 } },
    ],
    45,
  ],
])("a reply in the format of %s is priced", (_, events, cost) => {
  const usage = Object.assign({}, ...events.map((event) => usageIn(JSON.stringify(event))))
  expect(costOf(usage, RATES)).toEqual({ cost, tokens: 17 })
})

test("a large context has its own rates, however OpenCode lists them", () => {
  const tier = { input: 2e6, tier: { size: 200_000 } }
  for (const prices of [[RATES, tier], { ...RATES, tiers: [tier] }, { ...RATES, experimentalOver200K: { input: 2e6 } }])
    expect([200_000, 200_001].map((size) => costOf({ input_tokens: size }, prices).cost)).toEqual([200_000, 400_002])
})

test("each reply is charged once: by OpenCode's figure if one comes, however late, and otherwise by its stream", async () => {
  const reply = fc.record({
    streamed: fc.nat(9),
    reported: fc.nat(9),
    fate: fc.constantFrom("reported", "cut off", "generate", "compaction"),
  })
  const property = fc.asyncProperty(fc.array(reply, { maxLength: 6 }), fc.boolean(), async (replies, isLate) => {
    let charged = 0
    const meter = new RequestMeter(({ cost }) => (charged += cost))
    const late = []
    for (const { streamed, reported, fate } of replies) {
      const body = `data: {"usage":{"prompt_tokens":${streamed}}}\n\n`
      const kind = ["generate", "compaction"].includes(fate) ? fate : "primary"
      // A reply is cut off only once the events of the earlier ones have come.
      if (fate === "cut off") for (const event of late.splice(0)) meter.onEvent(event)
      meter.onRequest({ sessionID: "s", model: { cost: RATES }, kind })
      expect(await (await meter.follow({ sessionID: "s", kind }, Promise.resolve(new Response(body)))).text()).toBe(
        body,
      )
      await Bun.sleep(1)
      const tokens = { input: reported, output: 0, reasoning: 0, cache: { read: 0, write: 0 } }
      const part = { type: "step-finish", sessionID: "s", cost: reported, tokens }
      if (fate === "reported") late.push({ type: "message.part.updated", properties: { part } })
      if (fate === "compaction")
        late.push({ type: "perks.side-call", properties: { sessionID: "s", cost: reported, tokens: 0 } })
      if (!isLate) for (const event of late.splice(0)) meter.onEvent(event)
    }
    for (const event of late) meter.onEvent(event)
    const owed = replies.map(({ streamed, reported, fate }) => (/reported|compaction/.test(fate) ? reported : streamed))
    expect([charged, meter.expectedBesides("other")]).toEqual([owed.reduce((sum, each) => sum + each, 0), 0])
  })
  await fc.assert(property, { seed: 1, numRuns: 60 })
})
