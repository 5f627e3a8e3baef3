import { isObject, type JsonObject } from "@agent-perks/system"
import { checkDepth, mapItems, type Rewrite, rewriteBase64, rewriteData, rewriteUrl } from "./data.ts"

/** The keys whose values the provider needs unchanged. Every other string is checked, in any provider's format. */
const PROTOCOL =
  /^(?:id|role|type|name|model|project|format|status|required|propertyOrdering|include|\$ref|\$schema|\$id|anthropic_\w+|prompt_?[cC]ache_?[kK]ey|encrypted_\w+|reasoning_opaque|file_?[uU]ri|cachedContent|media_type|mime_?[tT]ype)$|_ids?$|I[dD]$|[sS]ignature$/
const isProtocol = new Map<string, boolean>()

/** The keys whose objects hold a tool's arguments or result, where `PROTOCOL` does not apply. */
const TOOL_DATA = new Set(["input", "args", "arguments", "response", "json"])
const SIGNATURE_KEYS = ["signature", "encrypted_content", "thoughtSignature"]

function isSignedReasoning(node: JsonObject, key: string): boolean {
  const { type } = node
  if (type === "redacted_thinking" || type === "reasoning.encrypted" || typeof node.redactedContent === "string")
    return true
  const reasoning =
    type === undefined ? node.thought === true || key === "reasoningText" : /^(?:thinking|reasoning)/.test(String(type))
  return reasoning && SIGNATURE_KEYS.some((name) => node[name] && typeof node[name] === "string")
}

function rewriteJsonText(text: string, rewrite: Rewrite): string {
  let value: unknown
  try {
    value = JSON.parse(text)
  } catch {
    // The arguments of a tool call that was cut short are sent back as they are, so they may not be valid JSON.
    return rewrite(text)
  }
  const next = rewriteData(value, rewrite)
  return next === value ? text : JSON.stringify(next)
}

function rewriteString(text: string, key: string, parent: JsonObject, rewrite: Rewrite): string {
  if (!isProtocol.has(key) && isProtocol.size < 10_000) isProtocol.set(key, PROTOCOL.test(key))
  if (isProtocol.get(key) ?? PROTOCOL.test(key)) return text
  if (key === "arguments") return rewriteJsonText(text, rewrite)
  if (key === "reasoning_text" && parent.reasoning_opaque) return text
  if (
    (key === "data" && parent.type !== "text") ||
    key === "bytes" ||
    (key === "result" && parent.type === "image_generation_call")
  )
    return rewriteBase64(text, String(parent.media_type ?? parent.mimeType ?? parent.mime_type), rewrite)
  return text.startsWith("data:") ? rewriteUrl(text, rewrite) : rewrite(text)
}

/** Bedrock gives a document's type as a file extension in `format`, one level above `source.bytes`. */
function rewriteDocument(node: JsonObject, rewrite: Rewrite): JsonObject {
  const { source, format } = node
  if (!isObject(source) || typeof source.bytes !== "string" || !/^(?:txt|md|csv|html)$/.test(String(format)))
    return node
  const bytes = rewriteBase64(source.bytes, "text/plain", rewrite)
  return bytes === source.bytes ? node : { ...node, source: { ...source, bytes } }
}

/**
 * Rewrites the text in a model request or a JSON Schema, but not ids, signatures or binary data. An object in which nothing
 * changes is returned as it is, so callers can compare with `===`.
 */
export function rewriteBody(body: unknown, rewrite: Rewrite): unknown {
  function visit(value: unknown, key: string, parent: JsonObject, depth: number): unknown {
    if (typeof value === "string") return rewriteString(value, key, parent, rewrite)
    checkDepth(depth)
    if (Array.isArray(value)) return mapItems(value, (item) => visit(item, key, parent, depth + 1))
    if (!isObject(value) || isSignedReasoning(value, key)) return value
    let result = key === "document" ? rewriteDocument(value, rewrite) : value
    const mayHaveToolData = key !== "properties" && depth > 0
    for (const name in value) {
      const item = result[name]
      const next =
        mayHaveToolData && TOOL_DATA.has(name) && isObject(item)
          ? rewriteData(item, rewrite)
          : visit(item, name, value, depth + 1)
      if (next !== item) result = { ...result, [name]: next }
    }
    return result
  }
  return visit(body, "", {}, 0)
}
