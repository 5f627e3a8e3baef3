// What a reply has cost, by the provider's own stream. OpenCode works the same figure out, but tells it only after the reply's tools.

import { dig, isObject, type JsonObject } from "@agent-perks/system"
import type { Price } from "./agents.ts"
import type { Spending } from "./events.ts"

interface Rates extends Price {
  cache?: { read?: number; write?: number }
  /** Set if these rates apply only above a size of context. */
  tier?: { size: number }
}

/** OpenCode 1 gives a model's usual rates with the others inside them, and OpenCode 2 gives a list. */
export type Prices = (Rates & { tiers?: Rates[]; experimentalOver200K?: Rates }) | Rates[]

function ratesFor(prices: Prices, context: number): Rates {
  const { tiers = [], experimentalOver200K: large } = Array.isArray(prices) ? {} : prices
  const all: Rates[] = [prices, tiers.length === 0 && large ? { ...large, tier: { size: 200_000 } } : tiers].flat()
  const above = ({ tier }: Rates): number => tier?.size ?? -1
  return all.filter((rates) => context > above(rates)).sort((a, b) => above(b) - above(a))[0] ?? {}
}

/** The counts in one event of chat completions, OpenAI Responses, Anthropic, Gemini or Bedrock. Later ones replace earlier ones. */
export function usageIn(data: string): JsonObject | undefined {
  if (!data.includes('"usage')) return undefined
  const event = JSON.parse(data)
  const usage = event.usage ?? event.usageMetadata ?? event.message?.usage ?? event.response?.usage
  return isObject(usage) ? Object.fromEntries(Object.entries(usage).filter(([, count]) => count !== null)) : undefined
}

export function costOf(usage: JsonObject, prices: Prices = []): Spending {
  const count = (...names: string[]): number =>
    names.map((name) => dig(usage, name.split("."))).find((found) => typeof found === "number") ?? 0
  // OpenAI and Gemini count cached tokens as part of the input, and Anthropic and Bedrock count them apart.
  const cached = count(
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "cachedContentTokenCount",
  )
  const input = Math.max(0, count("prompt_tokens", "input_tokens", "promptTokenCount", "inputTokens") - cached)
  const read = cached || count("cache_read_input_tokens", "cacheReadInputTokens")
  const write = count("cache_creation_input_tokens", "cacheWriteInputTokens")
  const output =
    count("completion_tokens", "output_tokens", "candidatesTokenCount", "outputTokens") + count("thoughtsTokenCount")
  const { input: perInput = 0, output: perOutput = 0, cache } = ratesFor(prices, input + read + write)
  const millionths = input * perInput + output * perOutput + read * (cache?.read ?? 0) + write * (cache?.write ?? 0)
  return { cost: millionths / 1e6, tokens: input + read + write + output }
}
