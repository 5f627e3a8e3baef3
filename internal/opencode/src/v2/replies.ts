// OpenCode 2 has no hook for a finished reply. So `experimental.text.complete` is applied to the provider's own stream.

import { dig, isObject, type JsonObject, type KeyPath } from "@agent-perks/system"
import type { TextHook } from "../types.ts"
import type { Bridge } from "./bridge.ts"
import { framingOf, type StreamEvent } from "./framing.ts"

/** The object in one event of a stream that holds a piece of the reply, and the key under which it does. */
function textIn(data: unknown): [container: JsonObject, key: string] | undefined {
  const at = (path: KeyPath, key: string): [JsonObject, string] | undefined => {
    const container = dig(data, path)
    return isObject(container) && container[key] && typeof container[key] === "string" && !container.thought
      ? [container, key]
      : undefined
  }
  const type = dig(data, ["type"])
  if (type === "response.output_text.delta") return at([], "delta")
  if (type === "content_block_delta" || dig(data, ["contentBlockIndex"]) !== undefined) return at(["delta"], "text")
  return at(["choices", 0, "delta"], "content") ?? at(["candidates", 0, "content", "parts", 0], "text")
}

/** Whether an event only keeps the connection open, and so does not end the text before it. */
function isFiller(data: unknown): boolean {
  const choice = dig(data, ["choices", 0])
  if (!isObject(choice)) return dig(data, ["type"]) === "ping"
  return !choice.finish_reason && !dig(choice, ["delta", "tool_calls"])
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    // Chat completions end with `[DONE]`.
    return undefined
  }
}

/** How much of a growing text can be shown already, if only what follows `marker` may still change. */
function settledLength(text: string, marker: string, from: number): number {
  const found = text.indexOf(marker, from)
  return found >= 0 ? found : Math.max(from, text.length - marker.length + 1)
}

/**
 * Passes each text in a stream of events through `complete`. Text streams on as far as `marker`, and the rest
 * follows when the text has ended. An empty marker holds all of it back.
 */
export function rewriteStream(
  complete: (text: string) => Promise<string>,
  marker: string,
): TransformStream<StreamEvent, StreamEvent> {
  let text = ""
  let sent = 0
  const changes = new Map<string, string>()
  /** The newest event with text is kept back, because it may be the last, which has to carry all that remains. */
  let held: ((piece: string) => StreamEvent) | undefined

  async function finish(): Promise<StreamEvent[]> {
    if (!held) return []
    const changed = await complete(text)
    if (changed !== text) changes.set(text, changed)
    const last = held(changed.slice(sent))
    ;[text, sent, held] = ["", 0, undefined]
    return [last]
  }

  async function pass({ event, data }: StreamEvent): Promise<StreamEvent[]> {
    const json = parseJson(data)
    const [container, key = ""] = textIn(json) ?? []
    if (!container) {
      const last = isFiller(json) ? [] : await finish()
      // OpenAI's Responses format repeats each whole text in later events, and OpenCode stores that copy.
      const repeated = (name: string, value: string): string => (name === "text" && changes.get(value)) || value
      return [...last, { event, data: json && changes.size > 0 ? JSON.stringify(json, repeated) : data }]
    }
    const from = sent
    sent = settledLength(text, marker, from)
    const earlier = held ? [held(text.slice(from, sent))] : []
    text += container[key]
    held = (piece) => {
      container[key] = piece
      return { event, data: JSON.stringify(json) }
    }
    return earlier
  }

  return new TransformStream({
    async transform(event, output) {
      for (const passed of await pass(event)) output.enqueue(passed)
    },
    async flush(output) {
      for (const last of await finish()) output.enqueue(last)
    },
  })
}

export async function bridgeReplies(bridge: Bridge): Promise<void> {
  await bridge.ctx.session.hook("http.response", (event) => {
    const { sessionID, kind, response } = event
    const hooks = bridge.plugins.flatMap((plugin): TextHook[] | TextHook => plugin["experimental.text.complete"] ?? [])
    const framing = framingOf(response.headers.get("content-type") ?? "")
    if (hooks.length === 0 || kind !== "primary" || !framing || !response.body) return

    async function complete(own: string): Promise<string> {
      const ids = { sessionID, messageID: "", partID: "" }
      const { text } = await bridge.trigger("experimental.text.complete", ids, { text: own })
      // The plugin that reads a marker, such as the runner's, may be behind another adapter.
      if (text !== own)
        for (const { translator } of bridge.shared.adapters) translator.noteRewrite(sessionID, own, text)
      return text
    }
    const rewrite = rewriteStream(complete, (hooks.length === 1 && hooks[0]?.changesFrom) || "")
    const body = framing.encode(framing.decode(response.body).pipeThrough(rewrite))
    event.response = new Response(body, response)
  })
}
