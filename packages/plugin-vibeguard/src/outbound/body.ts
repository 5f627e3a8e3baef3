import { isObject, type JsonObject } from "@agent-perks/system"
import { checkDepth, mapItems, type Rewrite, rewriteBase64, rewriteData, rewriteUrl } from "./data.ts"

/** Strings that the provider must get back as they are. Any other string, in any provider's format, is checked. */
const PROTOCOL =
  /^(?:id|role|type|name|model|project|format|status|required|propertyOrdering|include|\$ref|\$schema|\$id|anthropic_\w+|prompt_?[cC]ache_?[kK]ey|encrypted_\w+|reasoning_opaque|file_?[uU]ri|cachedContent|media_type|mime_?[tT]ype)$|_ids?$|I[dD]$|[sS]ignature$/
const isProtocol = new Map<string, boolean>()

/** Objects whose keys and values are a tool's own. */
const TOOL_DATA = new Set(["input", "args", "arguments", "response", "json"])
const SEALS = ["signature", "encrypted_content", "thoughtSignature"]

function isSealedReasoning(node: JsonObject): boolean {
  const { type } = node
  if (type === "redacted_thinking" || type === "reasoning.encrypted" || "redactedContent" in node) return true
  const reasoning =
    type === undefined
      ? node.thought === true || ("text" in node && "signature" in node)
      : /^(?:thinking|reasoning)/.test(String(type))
  return reasoning && SEALS.some((seal) => node[seal])
}

function rewriteJsonText(text: string, rewrite: Rewrite): string {
  let value: unknown
  try {
    value = JSON.parse(text)
  } catch {
    // A call that the model broke off is sent back as it was written.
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

/** Bedrock gives a document's type as a file ending, one level above its bytes. */
function rewriteDocument(node: JsonObject, rewrite: Rewrite): JsonObject {
  const { source, format } = node
  if (!isObject(source) || typeof source.bytes !== "string" || !/^(?:txt|md|csv|html)$/.test(String(format)))
    return node
  const bytes = rewriteBase64(source.bytes, "text/plain", rewrite)
  return bytes === source.bytes ? node : { ...node, source: { ...source, bytes } }
}

/**
 * Rewrites the text in a model request, or in a JSON Schema, and leaves ids, signatures and binary data alone. What does
 * not change keeps its identity.
 */
export function rewriteBody(body: unknown, rewrite: Rewrite): unknown {
  function visit(value: unknown, key: string, parent: JsonObject, depth: number): unknown {
    if (typeof value === "string") return rewriteString(value, key, parent, rewrite)
    checkDepth(depth)
    if (Array.isArray(value)) return mapItems(value, (item) => visit(item, key, parent, depth + 1))
    if (!isObject(value) || isSealedReasoning(value)) return value
    let result = key === "document" ? rewriteDocument(value, rewrite) : value
    const call = key !== "properties" && depth > 0
    for (const name in value) {
      const item = result[name]
      const next =
        call && TOOL_DATA.has(name) && isObject(item) ? rewriteData(item, rewrite) : visit(item, name, value, depth + 1)
      if (next !== item) result = { ...result, [name]: next }
    }
    return result
  }
  return visit(body, "", {}, 0)
}
